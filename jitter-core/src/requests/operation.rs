//! One send, receive, probe or collective, from its start until the completion hook.

use std::rc::Rc;

use jitter_trace::{Pattern, SiteId};

use crate::backend::{Direction, MpiBackend, RawEnvelope, SendMode};
use crate::communicators::Communicator;
use crate::quiescence::CollectiveId;
use crate::recorder::OperationIndex;

/// A larger capacity counts as this, so that sums cannot overflow.
const MAX_RECEIVE_BYTES: u64 = 1 << 40;

/// The arguments of one direction of a point-to-point call, on a communicator that is not foreign.
#[derive(Clone)]
pub struct Transfer<B: MpiBackend> {
    pub buffer: B::Buffer,
    pub communicator: Rc<Communicator<B>>,
    /// As the program gave them.
    pub peer: i32,
    pub tag: i32,
}

impl<B: MpiBackend> Transfer<B> {
    #[inline(always)]
    pub fn to_arguments(&self) -> RawEnvelope<B::Communicator> {
        RawEnvelope { peer: self.peer, tag: self.tag, communicator: self.communicator.handle }
    }

    /// For a send, the source of the pattern is the destination.
    #[inline]
    pub fn to_pattern(&self) -> Pattern {
        let source = self.communicator.to_world_rank(self.peer);
        Pattern { communicator: self.communicator.id, source, tag: self.tag.try_into().ok() }
    }
}

/// The decision of a wildcard receive or blocking probe, until it is recorded.
#[derive(Clone, Copy)]
pub struct MatchDecision {
    pub index: u64,
    /// Whether the settings ask for it to be held.
    pub is_in_scope: bool,
}

#[derive(Clone, Copy)]
pub enum Role {
    Send {
        mode: SendMode,
        /// The hash of the buffer at the start, until it is checked.
        buffer_hash: Option<u64>,
    },
    Receive {
        decision: Option<MatchDecision>,
        /// Whether its message has been recorded.
        is_matched: bool,
        /// Whether it is a probe that leaves its message queued.
        is_probe: bool,
    },
    Collective(CollectiveId),
}

impl Role {
    #[inline(always)]
    pub const fn new_send(mode: SendMode) -> Self {
        Self::Send { mode, buffer_hash: None }
    }

    #[inline(always)]
    pub const fn new_receive(decision: Option<MatchDecision>) -> Self {
        Self::Receive { decision, is_matched: false, is_probe: false }
    }
}

pub struct Operation<B: MpiBackend> {
    pub role: Role,
    /// That of a collective has no buffer, and wildcards for its envelope.
    pub transfer: Transfer<B>,
    pub site: SiteId,
    pub index: OperationIndex,
}

impl<B: MpiBackend> Operation<B> {
    /// A collective counts as a send.
    #[inline]
    pub fn get_direction(&self) -> Direction {
        match self.role {
            Role::Receive { .. } => Direction::Receive,
            Role::Send { .. } | Role::Collective(_) => Direction::Send,
        }
    }

    pub fn is_matched_receive(&self) -> bool {
        matches!(self.role, Role::Receive { is_matched: true, .. })
    }

    /// The capacity of a receive's buffer, or 0 for any other operation.
    #[inline]
    pub fn measure_receive_bytes(&self) -> u64 {
        match self.get_direction() {
            Direction::Receive => B::get_byte_count(&self.transfer.buffer).min(MAX_RECEIVE_BYTES),
            Direction::Send => 0,
        }
    }
}
