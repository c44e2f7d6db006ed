//! The fast path of sends, receives and waits.

use jitter_core::backend::{CompletionForm, Direction, RequestArray};
use jitter_core::fast_path::{self, is_recorded_wildcard};
use jitter_mpi_sys::{Call, MpiResult, RawCall};

use crate::backend::{NativeCaller, NativeMpi};
use crate::guard::acquire_state;
use crate::wrappers::arguments::{
    get_envelope, get_message, get_requests, get_send_receive, get_statuses,
};
use crate::wrappers::dispatch_from_fast_path;

#[inline(always)]
fn get_completion_form(call: &RawCall) -> CompletionForm {
    if call.function() == Call::Wait { CompletionForm::Single } else { CompletionForm::All }
}

#[inline(always)]
pub fn record_recv(call: &RawCall) -> MpiResult {
    if is_recorded_wildcard::<NativeMpi>(get_envelope(call))
        && let Ok(status) = get_statuses(call)
        && let Some(mut guard) = acquire_state()
        && let Some(result) = fast_path::record_recv(
            &mut guard,
            NativeCaller(call.caller()),
            &get_message(call),
            status,
        )
    {
        return result;
    }
    call.forward()
}

#[inline(always)]
pub fn record_sendrecv(call: &RawCall) -> MpiResult {
    match is_recorded_wildcard::<NativeMpi>(get_send_receive(call).from.envelope) {
        true => dispatch_from_fast_path(call.to_register_arguments()),
        false => call.forward(),
    }
}

#[inline(always)]
pub fn record_irecv(call: &RawCall) -> MpiResult {
    call.forward()?;
    if is_recorded_wildcard::<NativeMpi>(get_envelope(call))
        && let Ok(request) = get_requests(call)
        && let Some(mut guard) = acquire_state()
    {
        fast_path::record_irecv(
            &mut guard,
            NativeCaller(call.caller()),
            &get_message(call),
            request.get(0),
        );
    }
    Ok(())
}

#[inline(always)]
pub fn record_wait(call: &RawCall) -> MpiResult {
    let Some(mut guard) = acquire_state().filter(|guard| guard.has_requests()) else {
        return call.forward();
    };
    if let Ok(requests) = get_requests(call)
        && let Ok(statuses) = get_statuses(call)
        && let Some(result) =
            fast_path::record_wait(&mut guard, get_completion_form(call), requests, statuses)
    {
        return result;
    }
    drop(guard);
    dispatch_from_fast_path(call.to_register_arguments())
}

/// `MPI_Send`, `MPI_Recv` and `MPI_Sendrecv`.
#[inline(always)]
pub fn sample_blocking_transfer(call: &RawCall) -> MpiResult {
    let (to, from, status) = match call.function() {
        Call::Send => (Some(get_message(call)), None, Ok(None)),
        Call::Recv => (None, Some(get_message(call)), get_statuses(call)),
        _ => (Some(get_message(call)), Some(get_send_receive(call).from), get_statuses(call)),
    };
    let caller = NativeCaller(call.caller());
    if let Ok(status) = status
        && let Some(mut guard) = acquire_state()
        && let Some(result) =
            fast_path::try_blocking_transfer(&mut guard, caller, to.as_ref(), from.as_ref(), status)
    {
        return result;
    }
    dispatch_from_fast_path(call.to_register_arguments())
}

/// `MPI_Isend` and `MPI_Irecv`.
#[inline(always)]
pub fn sample_start(call: &RawCall) -> MpiResult {
    let direction =
        if call.function() == Call::Isend { Direction::Send } else { Direction::Receive };
    let caller = NativeCaller(call.caller());
    if let Ok(request) = get_requests(call)
        && let Some(mut guard) = acquire_state()
        && let Some(result) =
            fast_path::try_start_transfer(&mut guard, caller, direction, &get_message(call))
    {
        request.set(0, result?);
        return Ok(());
    }
    dispatch_from_fast_path(call.to_register_arguments())
}

#[inline(always)]
pub fn sample_wait(call: &RawCall) -> MpiResult {
    if let Ok(requests) = get_requests(call)
        && let Ok(statuses) = get_statuses(call)
        && let Some(mut guard) = acquire_state()
        && let Some(result) =
            fast_path::try_wait(&mut guard, get_completion_form(call), requests, statuses)
    {
        return result;
    }
    dispatch_from_fast_path(call.to_register_arguments())
}
