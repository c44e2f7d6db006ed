//! The calls that end a request or its datatype early (MPI 4.1, 3.7.3, 3.8.4 and 5.1.9; rule 5).

use jitter_trace::HeaderFlag;

use super::outcome::{CallError, CallResult};
use crate::admission::begin_call;
use crate::backend::{MpiBackend, Origin, RequestArray};
use crate::completion::release_synchronous_send;
use crate::fault::Fault;
use crate::progress::{await_forced_sources, flush_deferred};
use crate::recording::record_detached;
use crate::requests::RequestState;
use crate::state::{RankState, StateGuard};

/// `MPI_Request_free`. By rule 13, the request's buffer is never read again.
pub fn free_request<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    slot: B::Requests<'_>,
) -> CallResult {
    let handle = slot.get(0);
    if matches!(
        guard.requests.get(handle).ok_or(CallError::Declined)?.state,
        RequestState::Deferred
    ) {
        let site = begin_call(guard, caller).site;
        flush_deferred(guard, site.id);
    }
    release_synchronous_send(guard, handle);
    let request = guard.requests.remove(handle).ok_or(CallError::Declined)?;
    if request.is_active() && !request.is_revealed() {
        record_detached(guard, &request.operation);
    }
    let result = match request.state {
        RequestState::Proxied { native, .. } if request.is_persistent => {
            _ = B::free_request(Origin::Program, native);
            B::free_request(Origin::Program, handle)
        }
        RequestState::Proxied { native, .. } => {
            _ = B::free_request(Origin::Layer, handle);
            slot.set(0, B::request_null());
            B::free_request(Origin::Program, native)
        }
        _ => B::free_request(Origin::Program, handle),
    };
    guard.requests.unpin_datatype(&request);
    result?;
    slot.set(0, B::request_null());
    Ok(())
}

/// `MPI_Cancel`.
pub fn cancel_request<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    handle: B::Request,
) -> CallResult {
    let site = begin_call(guard, caller).site;
    await_forced_sources(guard, site.id, |deferred| deferred == handle);
    guard.header.set_flag(HeaderFlag::Cancel);
    // Not every MPI can cancel a send, and without the layer this one would be complete.
    release_synchronous_send(guard, handle);
    let mut request = guard.requests.remove(handle).ok_or(CallError::Declined)?;
    request.is_cancel_requested = true;
    let result = match request.state {
        RequestState::Deferred => {
            guard.matcher.cancel_receive(handle);
            let native = B::create_cancelled_request(guard.own_handles.private_communicator);
            request.state = RequestState::new_proxied(native);
            guard.requests.generation += 1;
            Ok(())
        }
        // A deferred receive is posted for a message that has arrived, so it is too late.
        RequestState::Proxied { .. } if request.operation.is_matched_receive() => Ok(()),
        RequestState::Proxied { native, .. } => B::cancel_request(native),
        RequestState::Native | RequestState::Inactive => B::cancel_request(handle),
    };
    guard.requests.insert(handle, request);
    Ok(result?)
}

/// `MPI_Type_free`. On success the datatype is freed later, and the caller clears the handle.
pub fn free_datatype<B: MpiBackend>(state: &mut RankState<B>, datatype: B::Datatype) -> CallResult {
    let is_postponed =
        !Fault::FreeDatatypeEarly.is_injected() && state.requests.try_postpone_free(datatype);
    is_postponed.ok_or(CallError::Declined)
}
