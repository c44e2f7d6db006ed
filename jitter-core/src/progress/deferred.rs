//! Posts deferred receives.

use jitter_trace::HeaderField;

use crate::backend::{MpiBackend, Origin};
use crate::matching::ReadyReceive;
use crate::recording::record_match;
use crate::requests::RequestState;
use crate::scheduler::PollContext;
use crate::state::StateGuard;

/// Rule 3: polls every deferred receive, and posts those that are ready.
#[inline]
pub fn serve_deferred<B: MpiBackend>(guard: &mut impl StateGuard<B>, context: &mut PollContext) {
    while !guard.matcher.is_empty() {
        let state = &mut **guard;
        let ready =
            state.matcher.take_ready(&mut state.scheduler, &mut state.communicators, context);
        let Some(ready) = ready else {
            // The communicator is revoked, or a peer has failed. The MPI's own receive reports that.
            if std::mem::take(&mut state.communicators.has_probe_failed) {
                post_all_deferred(guard);
            }
            return;
        };
        post_receive(guard, ready);
        guard.detector.publish_progress();
    }
}

/// Posts every deferred receive as the program wrote it, in order.
pub fn post_all_deferred<B: MpiBackend>(guard: &mut impl StateGuard<B>) {
    loop {
        let state = &mut **guard;
        let Some(ready) = state.matcher.flush_oldest(&state.scheduler) else { return };
        state.header.add(HeaderField::UncontrolledCount, ready.pattern.source.is_none().into());
        post_receive(guard, ready);
    }
}

fn post_receive<B: MpiBackend>(guard: &mut impl StateGuard<B>, ready: ReadyReceive<B::Request>) {
    let Some(mut request) = guard.requests.remove(ready.request) else { return };
    if let Some(message) = ready.message {
        record_match(guard, &mut request.operation, message);
    }
    let transfer = &request.operation.transfer;
    let from = transfer.communicator.to_arguments(ready.pattern).unwrap_or(transfer.to_arguments());
    let buffer = &transfer.buffer;
    let result = guard.allow_callbacks(|| B::irecv(Origin::Program, buffer, from));
    request.state = RequestState::Proxied {
        native: result.unwrap_or_else(|_| B::create_complete_request()),
        snapshot: None,
        post_error: result.err(),
    };
    guard.requests.insert(ready.request, request);
    guard.requests.generation += 1;
}
