//! The wrappers that have outputs to write: tests, probes, and "any" and "some" calls.

use jitter_core::backend::{CompletionForm, Selection, SelectionForm};
use jitter_core::calls::{self, CallError, CallResult, ProbeKind, SelectionArguments};
use jitter_mpi_sys::{Call, Caller, ErrorCode, RawCall, UNDEFINED, get_abi, parameter};

use super::arguments::{get_envelope, get_flag, get_requests, get_statuses};
use crate::backend::{NativeCaller, NativeMpi};
use crate::guard::Guard;

type SelectFunction =
    fn(&mut Guard, NativeCaller, SelectionArguments<NativeMpi>) -> CallResult<Selection>;

pub fn test_requests(guard: &mut Guard, call: &RawCall, form: CompletionForm) -> CallResult {
    let (requests, flag, statuses) = (get_requests(call)?, get_flag(call)?, get_statuses(call)?);
    let (is_complete, result) =
        calls::test_requests(guard, NativeCaller(call.caller()), form, requests, statuses)?;
    flag.set(is_complete.into());
    Ok(result?)
}

pub fn probe_nonblocking(guard: &mut Guard, call: &RawCall, kind: ProbeKind) -> CallResult {
    let (flag, status) = (get_flag(call)?, get_statuses(call)?);
    flag.set(calls::iprobe(guard, call, kind, get_envelope(call), status)?.into());
    Ok(())
}

#[allow(unsafe_code)]
#[inline(always)]
pub fn select_requests(
    guard: &mut Guard,
    call: &RawCall,
    form: SelectionForm,
    select: SelectFunction,
) -> CallResult {
    let (requests, statuses) = (get_requests(call)?, get_statuses(call)?);
    let mut indices = call.get_indices().ok_or(CallError::Declined)?;
    let flag = call.find(parameter::flag).map(|_| get_flag(call)).transpose()?;
    let count_output = match form {
        SelectionForm::Any => call.get_output(parameter::index),
        SelectionForm::Some => call.get_output(parameter::completed_count),
    };
    let count_output = count_output.ok_or(CallError::Declined)?;
    // SAFETY: this is an output of the call, and no other reference to it is used meanwhile.
    let indices = unsafe { indices.as_mut() };
    let arguments = SelectionArguments { form, requests, indices, statuses };
    let selection = select(guard, NativeCaller(call.caller()), arguments)?;
    match (form, selection.completed_count) {
        (SelectionForm::Any, Some(1)) => {}
        (SelectionForm::Some, Some(count)) => count_output.set(count as i32),
        _ => count_output.set(UNDEFINED),
    }
    if let Some(flag) = flag {
        flag.set((selection != Selection::PENDING).into());
    }
    Ok(selection.result?)
}

/// `MPI_Request_get_status`.
pub fn get_status(guard: &mut Guard, call: &RawCall) -> CallResult {
    let (request, flag, status) =
        (call.get(parameter::request), get_flag(call)?, get_statuses(call)?);
    let result = calls::get_status(guard, NativeCaller(call.caller()), request, status)?;
    flag.set(result.is_some().into());
    Ok(result.unwrap_or(Ok(()))?)
}

/// `MPIX_Request_is_complete`, which returns its flag where other functions return an error code.
pub fn is_request_complete(guard: &mut Guard, call: &RawCall) -> CallResult {
    const TRUE: ErrorCode = ErrorCode::new(1).unwrap();
    let request = call.get(parameter::request);
    if !guard.is_tracked(request) {
        return Err(CallError::Declined);
    }
    let caller = NativeCaller(Caller { call: Call::Request_get_status, ..call.caller() });
    calls::get_status(guard, caller, request, None)?.map_or(Ok(()), |_| Err(TRUE.into()))
}

/// `MPI_Type_free`.
pub fn free_datatype(guard: &mut Guard, call: &RawCall) -> CallResult {
    let slot = call.get_handle_slot(parameter::datatype_slot).ok_or(CallError::Declined)?;
    calls::free_datatype(guard, slot.get(0))?;
    slot.set(0, get_abi().datatype_null);
    Ok(())
}
