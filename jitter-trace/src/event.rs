//! The events of a rank.
//!
//! Operations are numbered from 0 in order of their start. A later event refers to an operation by
//! its *age*: the number of operations that have started since.

use serde::{Deserialize, Serialize};

use crate::decision_kind::DecisionKind;
use crate::extended_event::{ByteRange, FileAccess, PayloadHash, WindowAccess, WindowSync};
use crate::ids::{CommunicatorIndex, Rank, SiteId, Tag, ThreadId};

/// An any or some call records at most this many [`Event::Candidate`]s.
pub const MAX_CANDIDATES: usize = 16;

/// When a send can complete. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// Immediately, or when its receive matches: the MPI decides.
    Standard = 0,
    /// When its receive matches.
    Synchronous = 1,
    /// Immediately.
    Buffered = 2,
    /// It is a standard send that jitter made wait for its receive.
    MadeSynchronous = 3,
}

/// The direction of a collective's data dependencies. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectiveFlow {
    /// Every member's result depends on every member.
    All = 0,
    /// Every member's result depends on the root.
    FromRoot = 1,
    /// The root's result depends on every member.
    ToRoot = 2,
    /// The dependencies vary with the arguments.
    Unknown = 3,
}

/// The consecutive polls of one decision kind that missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PollMisses {
    /// The number of misses.
    pub count: u32,
    /// The site of the first miss that jitter caused, or else of the first miss.
    pub site: SiteId,
    /// Whether jitter caused any of them.
    pub denied: bool,
}

/// An action of a rank. Its encoding takes at most [`MAX_EVENT_BYTES`](crate::MAX_EVENT_BYTES).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Event {
    /// An outcome that depends on order. In a full trace it follows the `Matched` or the
    /// `Candidate`s that it refers to.
    Decision {
        kind: DecisionKind,
        /// The index among the rank's decisions of `kind`.
        index: u64,
        site: SiteId,
        /// A source rank or an array index.
        pick: u32,
        /// The polls that missed before it.
        misses: PollMisses,
        /// Whether the next `Decision` is another pick of this one.
        has_more_picks: bool,
        /// Whether the config allows perturbing it.
        in_scope: bool,
    },
    /// Starts a send operation.
    Send {
        site: SiteId,
        communicator: CommunicatorIndex,
        destination: Rank,
        tag: Tag,
        mode: SendMode,
    },
    /// Starts a receive operation, or with `is_probe` a probe that leaves its message queued.
    Post {
        site: SiteId,
        communicator: CommunicatorIndex,
        source: Option<Rank>,
        tag: Option<Tag>,
        is_probe: bool,
    },
    /// Starts a collective operation.
    Collective {
        site: SiteId,
        communicator: CommunicatorIndex,
        flow: CollectiveFlow,
        is_root: bool,
    },
    /// A receive or probe has matched a message with this envelope.
    Matched { age: u64, source: Rank, tag: Tag },
    /// The program observes that an operation is complete.
    Completed { age: u64 },
    /// The program observes that an operation was cancelled.
    Cancelled { age: u64 },
    /// An operation's request was at `array_index` in the array of an any or some call.
    Candidate { age: u64, array_index: u32 },
    /// The following events belong to `thread`. A trace begins in thread 0.
    ThreadSwitch { thread: ThreadId },
    /// Starts a one-sided communication operation.
    WindowAccess(WindowAccess),
    /// Starts a one-sided synchronization operation.
    WindowSync(WindowSync),
    /// Starts a file system operation.
    FileAccess(FileAccess),
    /// Memory that an operation accesses.
    ByteRange(ByteRange),
    /// A digest of the data that an operation sends.
    PayloadHash(PayloadHash),
}

impl Event {
    /// Whether the event starts an operation, and so increments the age of all earlier ones.
    #[inline]
    pub fn starts_operation(&self) -> bool {
        matches!(
            self,
            Self::Send { .. }
                | Self::Post { .. }
                | Self::Collective { .. }
                | Self::WindowAccess(_)
                | Self::WindowSync(_)
                | Self::FileAccess(_)
        )
    }
}
