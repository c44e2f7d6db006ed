//! Persistent requests (MPI 4.1, 3.9).

use jitter_trace::HeaderFlag;

use super::native::require_tracking;
use super::outcome::{CallError, CallResult};
use super::receive::{OpenReceive, ReceiveKind, Restart};
use super::send::{OpenSend, admit_send, to_native_mode};
use super::transfer::{MessageArguments, require_observable, validate_transfer};
use crate::admission::{LocatedCall, begin_call};
use crate::backend::{Direction, MpiBackend, MpiResult, Origin, RequestArray, SendMode};
use crate::recorder::OperationIndex;
use crate::requests::{Operation, RequestState, Role, TrackedRequest};
use crate::state::StateGuard;

/// Creates a persistent send in `mode`, or with `None` a persistent receive.
fn create_persistent<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    mode: Option<SendMode>,
    arguments: &MessageArguments<B>,
) -> CallResult<B::Request> {
    let direction = if mode.is_some() { Direction::Send } else { Direction::Receive };
    let transfer = validate_transfer(guard, direction, arguments)?;
    let site = begin_call(guard, caller).site.id;
    let MessageArguments { buffer, envelope } = *arguments;
    let handle = guard.allow_callbacks(|| match mode {
        Some(mode) => B::send_init(to_native_mode(mode), &buffer, envelope),
        None => B::recv_init(Origin::Program, &buffer, envelope),
    })?;
    let role = mode.map_or(Role::new_receive(None), Role::new_send);
    let operation = Operation { role, transfer, site, index: OperationIndex::default() };
    let mut request = TrackedRequest::new(operation, RequestState::Inactive);
    request.is_persistent = true;
    if guard.is_polling {
        guard.requests.pin_datatype(&mut request);
    }
    guard.requests.insert(handle, request);
    Ok(handle)
}

/// `MPI_Send_init` in each mode.
pub fn send_init<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    mode: SendMode,
    to: &MessageArguments<B>,
    request: B::Requests<'_>,
) -> CallResult {
    require_tracking(guard)?;
    request.set(0, create_persistent(guard, caller, Some(mode), to)?);
    Ok(())
}

/// `MPI_Recv_init`.
pub fn recv_init<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    from: &MessageArguments<B>,
    request: B::Requests<'_>,
) -> CallResult {
    require_tracking(guard)?;
    require_observable(guard, from.envelope.peer)?;
    request.set(0, create_persistent(guard, caller, None, from)?);
    Ok(())
}

/// `MPI_Start` and `MPI_Startall`.
pub fn start_requests<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    requests: B::Requests<'_>,
) -> CallResult {
    if !requests.iter().any(|handle| guard.requests.get(handle).is_some()) {
        return Err(CallError::Declined);
    }
    let call = begin_call(guard, caller);
    for index in 0..requests.len() {
        // Open MPI may return another request, if it is still busy with that of a buffered send.
        requests.set(index, start_request(guard, call, requests.get(index))?);
    }
    Ok(())
}

fn start_request<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: LocatedCall<B>,
    mut handle: B::Request,
) -> MpiResult<B::Request> {
    let is_inactive = guard.requests.get(handle).is_some_and(|request| !request.is_active());
    let inactive = if is_inactive { guard.requests.remove(handle) } else { None };
    let Some(inactive) = inactive else { return B::start_request(&mut handle).map(|()| handle) };
    let transfer = inactive.operation.transfer.clone();
    // The request outlives its communicator, but the layer can no longer use that handle.
    if transfer.communicator.get_live_handle().is_none() {
        guard.count_uncontrolled(HeaderFlag::ExternalCommunicator);
        guard.requests.unpin_datatype(&inactive);
        return B::start_request(&mut handle).map(|()| handle);
    }
    let restart = Restart { handle, pins_datatype: inactive.pins_datatype };
    let started = if let Role::Send { mode, .. } = inactive.operation.role {
        let point = admit_send(guard, call, transfer.to_arguments());
        OpenSend::new(guard, transfer, mode, call.site.id, point).restart(guard, restart)
    } else {
        OpenReceive::new(guard, call, transfer, ReceiveKind::Nonblocking)
            .start_nonblocking(guard, Some(restart))
    };
    started.inspect_err(|_| guard.requests.insert(handle, inactive))
}
