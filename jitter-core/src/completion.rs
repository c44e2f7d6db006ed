//! The completion hook, and the transitions that end a request.

use jitter_trace::{CANCELLED_PICK, Event, HeaderField, Nanos, SiteId};

use crate::backend::{Diagnostic, MpiBackend, MpiResult, Origin, StatusArray};
use crate::fault::Fault;
use crate::recording::{record_cancellation, record_detached, record_match, record_match_decision};
use crate::requests::{DetachedKind, Operation, RequestState, Role, TrackedRequest, Visibility};
use crate::state::RankState;

/// The completion hook: the program learns, in its call at `site`, that `operation` is complete.
///
/// Blocking calls, tracked requests and the fast path all come here. `status` is needed only for
/// a receive whose message is not yet known.
#[inline(always)]
pub fn complete_operation<B: MpiBackend>(
    state: &mut RankState<B>,
    operation: &mut Operation<B>,
    status: Option<B::Statuses<'_>>,
    site: SiteId,
) {
    match operation.role {
        Role::Receive { is_matched: false, .. }
            if let Some(status) = status
                && let Some(message) =
                    operation.transfer.communicator.to_envelope(status.get_source_and_tag()) =>
        {
            record_match(state, operation, message);
        }
        Role::Send { buffer_hash: Some(hash), .. } => {
            check_send_buffer(state, operation.transfer.buffer, hash, operation.site, site);
        }
        _ => {}
    }
    state.recorder.write_operation_event(operation.index, |age| Event::Completed { age });
}

/// Reports a send buffer that no longer has `hash`, once for each site.
#[inline(never)]
fn check_send_buffer<B: MpiBackend>(
    state: &mut RankState<B>,
    buffer: B::Buffer,
    hash: u64,
    send_site: SiteId,
    completion_site: SiteId,
) {
    let max_bytes = state.config().send.check_bytes;
    if let Some(fault) = B::find_buffer_fault(&buffer, hash, max_bytes, &mut state.packing_scratch)
        && state.reported_sites.insert(send_site)
    {
        state.report_diagnostic(Diagnostic::SendBufferFault { fault, send_site, completion_site });
        state.header.add(HeaderField::CheckFailureCount, 1);
    }
}

/// Runs the completion hook for `request`, unless it is inactive, cancelled, or already reported.
#[inline]
pub fn reveal_completion<B: MpiBackend>(
    state: &mut RankState<B>,
    request: &mut TrackedRequest<B>,
    status: B::Statuses<'_>,
    site: SiteId,
) {
    if !request.is_active() || request.visibility == Visibility::Reported {
        return;
    }
    request.visibility = Visibility::Reported;
    let operation = &mut request.operation;
    if !(request.is_cancel_requested && status.is_cancelled()) {
        return complete_operation(state, operation, Some(status), site);
    }
    record_cancellation(state, operation.index);
    if let Role::Receive { decision: Some(decision), .. } = operation.role {
        record_match_decision(state, decision, operation.site, CANCELLED_PICK);
    }
}

/// Ends the request that the program holds as `handle`. The MPI has completed its native request
/// with `status`, and has left `native` in its place.
///
/// Returns the new value of the program's handle, and the error of a receive that was not posted.
#[inline]
pub fn finish_request<B: MpiBackend>(
    state: &mut RankState<B>,
    handle: B::Request,
    native: B::Request,
    status: B::Statuses<'_>,
    site: SiteId,
) -> (B::Request, MpiResult) {
    if !state.detached.matched_receives.is_empty() {
        state.detached.matched_receives.remove(&handle);
    }
    if handle == B::request_null() || state.requests.is_empty() {
        return (native, Ok(()));
    }
    let Some(mut request) = state.requests.remove(handle) else { return (native, Ok(())) };
    reveal_completion(state, &mut request, status, site);
    let result = match request.state {
        RequestState::Proxied { post_error: Some(code), .. } => Err(code),
        _ => Ok(()),
    };
    // Open MPI frees a persistent request that has failed.
    if request.is_persistent && (request.is_proxy() || native == handle) {
        request.deactivate();
        state.requests.insert(handle, request);
        return (handle, result);
    }
    if request.is_proxy() {
        _ = B::free_request(Origin::Layer, handle);
    }
    state.requests.unpin_datatype(&request);
    (B::request_null(), result)
}

/// Whether the active request `handle` is known to be complete. The request does not change, and
/// by rule 8 no error handler is invoked.
pub fn peek_request<B: MpiBackend>(state: &mut RankState<B>, handle: B::Request) -> bool {
    let Some(request) = state.requests.get(handle) else { return false };
    let Some(native) = request.get_native(handle) else { return false };
    if request.completion_order.is_some() {
        return true;
    }
    if !state.can_peek() {
        return false;
    }
    let must_mute = state.handler_changes.any
        && B::get_quirks().get_status_raises_errors
        && !Fault::UnmutedPeek.is_injected();
    let is_complete = if must_mute {
        let own_communicator = request.operation.transfer.communicator.get_live_handle();
        let communicators = [Some(B::comm_world()), Some(B::comm_self()), own_communicator];
        B::with_muted_handlers(communicators, || B::is_request_complete(native))
    } else {
        B::is_request_complete(native)
    };
    if is_complete {
        state.requests.mark_complete(handle);
    }
    is_complete
}

/// Makes `handle` complete at once, if it is a send that the layer has made synchronous.
pub fn release_synchronous_send<B: MpiBackend>(state: &mut RankState<B>, handle: B::Request) {
    let Some(mut request) = state.requests.remove(handle) else { return };
    if let RequestState::Proxied { native, snapshot, .. } = &mut request.state
        && let Some(snapshot) = snapshot.take()
    {
        state.detached.add_request(*native, DetachedKind::Send(snapshot.bytes));
        record_detached(state, &request.operation);
        *native = B::create_complete_request();
        state.requests.generation += 1;
    }
    state.requests.insert(handle, request);
}

/// Releases those sends that started before `time`, and returns whether any was still pending.
pub fn release_sends_before<B: MpiBackend>(state: &mut RankState<B>, time: Nanos) -> bool {
    let mut was_any_pending = false;
    for handle in state.requests.list_snapshots_before(time) {
        was_any_pending |= !peek_request(state, handle);
        release_synchronous_send(state, handle);
    }
    was_any_pending
}
