//! One send, receive or nonblocking collective of the program.

use jitter_core::backend::SendMode;
use jitter_trace::Nanos;

use crate::types::{Envelope, OperationId, accepts_message};

/// A time that is not known yet, or never comes.
pub const NEVER: Nanos = Nanos::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Send(SendMode),
    BlockingReceive,
    NonblockingReceive,
    Collective,
}

/// An operation as the program has started it. The payload of a send is its [`OperationId`].
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub rank: usize,
    pub role: Role,
    pub envelope: Envelope,
    pub start_time: Nanos,
    /// Whether the MPI has been given it.
    pub is_posted: bool,
    /// Whether the call that started it returned before that.
    pub was_deferred: bool,
    /// Whether it can no longer be matched, because its cancellation has succeeded or must succeed.
    pub is_cancelled: bool,
    /// Whether the program has freed its request, or has learned that it is complete.
    pub is_released: bool,
    /// Whether the layer has hashed its buffer.
    pub is_hashed: bool,
    /// The other end of its message.
    pub partner: Option<OperationId>,
    pub arrival_time: Nanos,
    /// When it is complete in the MPI.
    pub completion_time: Nanos,
}

impl Operation {
    /// The envelope of a send, as its destination sees it.
    pub fn to_message(self) -> Envelope {
        Envelope { peer: self.rank as i32, ..self.envelope }
    }

    pub fn is_receive(&self) -> bool {
        matches!(self.role, Role::BlockingReceive | Role::NonblockingReceive)
    }

    pub fn is_open_receive(&self) -> bool {
        self.is_receive() && self.partner.is_none() && !self.is_cancelled
    }

    pub fn is_deferred(&self) -> bool {
        self.role == Role::NonblockingReceive && self.is_open_receive() && !self.is_posted
    }

    pub fn is_open_send(&self) -> bool {
        matches!(self.role, Role::Send(_)) && self.partner.is_none()
    }

    /// Whether it is an unmatched send that `pattern` on `rank` accepts.
    pub fn is_candidate_for(&self, rank: usize, pattern: Envelope) -> bool {
        self.is_open_send()
            && self.envelope.peer == rank as i32
            && accepts_message(pattern, self.to_message())
    }
}
