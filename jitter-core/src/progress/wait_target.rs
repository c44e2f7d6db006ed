//! What a thread is waiting for.

use jitter_trace::{BlockedCall, Pattern, Perturbation, SiteId, WaitState};

use crate::backend::Direction;
use crate::quiescence::CollectiveId;

/// `R` is a request handle.
#[derive(Clone, Copy)]
pub struct WaitTarget<'a, R> {
    pub site: SiteId,
    /// The program's requests.
    pub requests: &'a [R],
    pub collective: Option<CollectiveId>,
    /// A message that has no tracked request.
    pub message: Option<(Direction, Pattern)>,
    /// The send of an `MPI_Sendrecv` that waits for its receive.
    pub pending_send: Option<&'a Pattern>,
    /// The perturbation without which the call would not wait.
    pub cause: Option<Perturbation>,
}

impl<R> WaitTarget<'_, R> {
    #[inline]
    pub fn new(site: SiteId) -> Self {
        Self {
            site,
            requests: &[],
            collective: None,
            message: None,
            pending_send: None,
            cause: None,
        }
    }

    /// A wait for one message. For a send, the source of `pattern` is the destination.
    #[inline]
    pub fn for_message(site: SiteId, direction: Direction, pattern: Pattern) -> Self {
        Self { message: Some((direction, pattern)), ..Self::new(site) }
    }

    /// The description for the trace's header.
    #[inline]
    pub fn to_blocked_call(&self, state: WaitState) -> BlockedCall {
        BlockedCall {
            state,
            site: self.site,
            peer: self.message.map(|(_, pattern)| pattern.source.into()),
            tag: self.message.and_then(|(_, pattern)| pattern.tag),
            is_send: matches!(self.message, Some((Direction::Send, _))),
            cause: self.cause,
        }
    }
}
