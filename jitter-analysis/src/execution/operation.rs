//! Operations, and the steps at which they start and complete.

use jitter_trace::{CollectiveFlow, Rank, SendMode, SiteId, Tag};
use nonmax::NonMaxU32;

use super::ids::{CollectiveIndex, OperationId, OperationIndex, StepIndex};

/// The kind of an [`Operation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationKind {
    /// A send.
    Send(SendMode),
    /// A receive, or a matched probe.
    Receive,
    /// A probe that leaves its message queued.
    Probe,
    /// One member's part of a collective call.
    Collective {
        /// The direction of its data dependencies.
        flow: CollectiveFlow,
        /// Whether this member is the root.
        is_root: bool,
    },
    /// An operation that was cancelled, or that the MPI rejected.
    Cancelled,
}

/// A communicator of one execution and a tag or `MPI_ANY_TAG`, packed into one word to hash
/// quickly.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ChannelKey(u64);

/// A send, receive, probe or collective.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    /// The kind.
    pub kind: OperationKind,
    /// The call site on its rank.
    pub site: SiteId,
    /// The step at which it starts.
    pub start: StepIndex,
    /// The step at which the program observes its completion, if it does.
    pub completion: Option<StepIndex>,
    is_any_source: bool,
    is_any_tag: bool,
    /// An index into the rank's communicators, until `Execution::new` maps it to the job's.
    pub(super) communicator: u32,
    peer: Option<NonMaxU32>,
    tag: Option<NonMaxU32>,
    /// The partner's `OperationIndex`, or for a collective its `CollectiveIndex`.
    pub(super) link: Option<NonMaxU32>,
    /// For a send, the last probe that matched it. For a probe, the previous probe of that send.
    pub(super) previous_probe: Option<OperationIndex>,
}

// Operations dominate the memory of an execution.
const _: () = assert!(size_of::<Operation>() == 36);

impl Operation {
    /// An operation that is not yet complete or paired. `None` is a wildcard.
    #[inline]
    pub(super) fn new(
        kind: OperationKind,
        site: SiteId,
        start: StepIndex,
        communicator: u32,
        peer: Option<Rank>,
        tag: Option<Tag>,
    ) -> Self {
        Self {
            kind,
            site,
            start,
            completion: None,
            is_any_source: peer.is_none(),
            is_any_tag: tag.is_none(),
            communicator,
            peer: peer.and_then(|rank| NonMaxU32::new(rank.0)),
            tag: tag.and_then(NonMaxU32::new),
            link: None,
            previous_probe: None,
        }
    }

    /// Records the envelope of the message that a receive or probe matched.
    #[inline]
    pub(super) fn set_match(&mut self, source: Rank, tag: Tag) {
        self.peer = NonMaxU32::new(source.0);
        self.tag = NonMaxU32::new(tag);
    }

    /// This receive or probe, as it would be had it matched `send`, which has `tag`.
    pub(crate) fn with_match(mut self, send: OperationId, tag: Option<Tag>) -> Self {
        self.peer = NonMaxU32::new(send.rank.0);
        self.tag = tag.and_then(NonMaxU32::new);
        self.link = Some(send.index.0);
        self
    }

    /// The key of its communicator and `tag`.
    #[inline]
    pub(crate) fn get_channel_key(&self, tag: Option<Tag>) -> ChannelKey {
        ChannelKey(u64::from(self.communicator) << 32 | u64::from(tag.unwrap_or(Tag::MAX)))
    }

    /// The other end of its message. `None` for a collective, and for an unmatched wildcard.
    #[inline]
    pub fn peer(&self) -> Option<Rank> {
        self.peer.map(|rank| Rank(rank.get()))
    }

    /// The tag of its message. `None` for a collective, and for an unmatched wildcard.
    #[inline]
    pub fn tag(&self) -> Option<Tag> {
        self.tag.map(|tag| tag.get())
    }

    /// The source that a receive or probe was posted with, or `None` for `MPI_ANY_SOURCE`.
    #[inline]
    pub fn posted_source(&self) -> Option<Rank> {
        self.peer().filter(|_| !self.is_any_source)
    }

    /// The tag that a receive or probe was posted with, or `None` for `MPI_ANY_TAG`.
    #[inline]
    pub fn posted_tag(&self) -> Option<Tag> {
        self.tag().filter(|_| !self.is_any_tag)
    }

    /// For a send, the receive that took its message. For a receive or probe, the matched send.
    #[inline]
    pub fn partner(&self) -> Option<OperationId> {
        Some(OperationId { rank: self.peer()?, index: OperationIndex(self.link?) })
    }

    /// The collective call that it is a part of.
    #[inline]
    pub fn collective(&self) -> Option<CollectiveIndex> {
        match self.kind {
            OperationKind::Collective { .. } => self.link.map(CollectiveIndex),
            _ => None,
        }
    }

    /// Whether it is a send.
    #[inline]
    pub fn is_send(&self) -> bool {
        matches!(self.kind, OperationKind::Send(_))
    }

    /// Whether it is a receive or a probe.
    #[inline]
    pub fn is_receive_or_probe(&self) -> bool {
        matches!(self.kind, OperationKind::Receive | OperationKind::Probe)
    }

    /// Whether it is a receive or probe with `MPI_ANY_SOURCE`.
    #[inline]
    pub fn is_wildcard(&self) -> bool {
        self.is_receive_or_probe() && self.is_any_source
    }

    /// Whether it is the root's part of a collective call.
    #[inline]
    pub fn is_root(&self) -> bool {
        matches!(self.kind, OperationKind::Collective { is_root: true, .. })
    }
}

/// The start or the completion of an operation, packed into one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step(u32);

impl Step {
    /// A rank may have this many operations, so that each step has a [`StepIndex`].
    pub(super) const MAX_OPERATION_COUNT: usize = (u32::MAX / 2) as usize;

    #[inline]
    pub(super) fn from_start(operation: OperationIndex) -> Self {
        Self(operation.get() << 1)
    }

    #[inline]
    pub(super) fn from_completion(operation: OperationIndex) -> Self {
        Self(operation.get() << 1 | 1)
    }

    /// The operation that starts or completes.
    #[inline]
    pub fn operation(self) -> OperationIndex {
        OperationIndex::new((self.0 >> 1) as usize)
    }

    /// Whether this is the completion.
    #[inline]
    pub fn is_completion(self) -> bool {
        self.0 & 1 == 1
    }
}
