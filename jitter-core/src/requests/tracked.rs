//! The state machine of a request.
//!
//! ```text
//! Inactive ──start──▶ Deferred ──post or cancel──▶ Proxied ──complete──▶ Inactive, or removed
//!     └─────start──▶ Native or Proxied ───────────────────────complete──▶ Inactive, or removed
//! ```
//!
//! Only a persistent request is ever inactive. Every completion runs
//! `completion::complete_operation` exactly once.

use jitter_trace::Nanos;

use super::operation::{Operation, Role};
use crate::backend::{ErrorCode, MpiBackend};

/// The data of a send that the layer has made synchronous. Because a copy is sent, the layer can
/// complete the program's request at any time.
pub struct SendSnapshot {
    pub bytes: Vec<u8>,
    pub start_time: Nanos,
}

/// How the program's handle relates to a native request `R`.
pub enum RequestState<R> {
    /// The handle is a persistent request that is not started.
    Inactive,
    /// The handle is a proxy for a receive that is not posted.
    Deferred,
    /// The handle is the native request.
    Native,
    /// The handle is a proxy for `native`.
    Proxied {
        native: R,
        snapshot: Option<Box<SendSnapshot>>,
        /// The error with which a deferred receive could not be posted. Its completion returns it.
        post_error: Option<ErrorCode>,
    },
}

impl<R> RequestState<R> {
    pub fn new_proxied(native: R) -> Self {
        Self::Proxied { native, snapshot: None, post_error: None }
    }
}

/// What the program may know of a request's completion. By rule 6, this never decreases.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    Hidden,
    /// A call that the layer does not control may have shown it.
    Possible,
    /// It has been shown, and the completion hook has run.
    Reported,
}

pub struct TrackedRequest<B: MpiBackend> {
    pub operation: Operation<B>,
    pub state: RequestState<B::Request>,
    pub visibility: Visibility,
    /// Once a peek has found it complete, its position among the requests found so.
    pub completion_order: Option<u64>,
    /// The capacity of a receive, if deadlock proofs need it.
    pub receive_bytes: u64,
    pub is_persistent: bool,
    pub is_cancel_requested: bool,
    /// Whether it keeps its datatype from being freed.
    pub pins_datatype: bool,
}

impl<B: MpiBackend> TrackedRequest<B> {
    /// Boxed, because a request is removed from its table and reinserted for each transition.
    #[inline]
    pub fn new(operation: Operation<B>, state: RequestState<B::Request>) -> Box<Self> {
        Box::new(Self {
            operation,
            state,
            visibility: Visibility::Hidden,
            completion_order: None,
            receive_bytes: 0,
            is_persistent: false,
            is_cancel_requested: false,
            pins_datatype: false,
        })
    }

    /// Returns a persistent request to the state before its start.
    pub fn deactivate(&mut self) {
        self.operation.role = match self.operation.role {
            Role::Send { mode, .. } => Role::new_send(mode),
            _ => Role::new_receive(None),
        };
        self.state = RequestState::Inactive;
        self.visibility = Visibility::Hidden;
        self.completion_order = None;
        self.receive_bytes = 0;
        self.is_cancel_requested = false;
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        !matches!(self.state, RequestState::Inactive)
    }

    /// Whether the program's handle is a proxy.
    #[inline]
    pub fn is_proxy(&self) -> bool {
        matches!(self.state, RequestState::Deferred | RequestState::Proxied { .. })
    }

    #[inline]
    pub fn is_revealed(&self) -> bool {
        self.visibility > Visibility::Hidden
    }

    /// The active native request, given that the program holds `handle`.
    #[inline]
    pub fn get_native(&self, handle: B::Request) -> Option<B::Request> {
        match self.state {
            RequestState::Inactive | RequestState::Deferred => None,
            RequestState::Native => Some(handle),
            RequestState::Proxied { native, .. } => Some(native),
        }
    }

    #[inline]
    pub fn get_snapshot(&self) -> Option<&SendSnapshot> {
        match &self.state {
            RequestState::Proxied { snapshot, .. } => snapshot.as_deref(),
            _ => None,
        }
    }
}
