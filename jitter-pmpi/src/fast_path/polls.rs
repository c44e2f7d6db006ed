//! The fast path of tests and nonblocking probes. Inside the poll window a poll goes straight to
//! the MPI, and only a success takes the rank's state.
#![allow(unsafe_code)]

use std::ptr::{from_ref, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use jitter_core::backend::{MpiBackend, RawEnvelope, RequestArray, SelectionForm};
use jitter_core::fast_path::{report_iprobe, report_selection, report_test};
use jitter_mpi_sys::{
    Call, Caller, Communicator, MpiResult, RawCall, RawStatus, RegisterArguments, Request,
    UNDEFINED, get_abi, parameter,
};
use jitter_trace::{DecisionKind, RankHeader};
use smallvec::SmallVec;

use crate::backend::{NativeCaller, NativeMpi, NativeStatuses};
use crate::call_class::CallClass;
use crate::guard::acquire_state;
use crate::lock::POLL_WINDOW;
use crate::wrappers::arguments::{get_envelope, get_flag, get_requests, get_statuses};
use crate::wrappers::dispatch_from_fast_path;

/// Up to this many requests are copied without an allocation.
const MAX_INLINE_REQUESTS: usize = 64;

static HEADER: AtomicPtr<RankHeader> = AtomicPtr::new(null_mut());

/// Must precede the first call of a wrapper.
pub fn set_header(header: &'static RankHeader) {
    HEADER.store(from_ref(header).cast_mut(), Relaxed);
}

#[inline(always)]
fn get_header() -> &'static RankHeader {
    // SAFETY: see `set_header`.
    unsafe { &*HEADER.load(Relaxed) }
}

/// The four tests. Most have one request, for which the compiler can remove every loop.
#[inline(always)]
pub fn test_requests(call: &RawCall) -> MpiResult {
    match call.find(parameter::request_count) {
        None | Some(1) => {
            test_with_storage(call, &mut [Request::default()], &mut [RawStatus::default()])
        }
        Some(_) => test_many_requests(call.to_register_arguments()),
    }
}

#[inline(never)]
fn test_many_requests(arguments: RegisterArguments) -> MpiResult {
    let call = &arguments.load_stack_arguments();
    let (true, Ok(length)) = (POLL_WINDOW.is_open(), call.get(parameter::request_count).try_into())
    else {
        return dispatch_from_fast_path(arguments);
    };
    let needs_statuses = call.function() != Call::Testany && matches!(get_statuses(call), Ok(None));
    let mut handles = SmallVec::<_, MAX_INLINE_REQUESTS>::new();
    let mut statuses = SmallVec::<_, MAX_INLINE_REQUESTS>::new();
    handles.resize(length, Request::default());
    statuses.resize(if needs_statuses { length } else { 1 }, RawStatus::default());
    test_with_storage(call, &mut handles, &mut statuses)
}

/// `handles` gets a copy of the requests, which the MPI sets to null as it completes them.
#[inline(always)]
fn test_with_storage(
    call: &RawCall,
    handles: &mut [Request],
    storage: &mut [RawStatus],
) -> MpiResult {
    let is_selection = matches!(call.function(), Call::Testany | Call::Testsome);
    let kind = if is_selection { DecisionKind::Any } else { DecisionKind::Poll };
    let answer = match call.function() {
        Call::Testsome => call.get_output(parameter::completed_count),
        _ => call.get_output(parameter::flag),
    };
    if POLL_WINDOW.admits_poll(get_header(), kind)
        && let (Some(answer), Ok(requests), Ok(statuses)) =
            (answer, get_requests(call), get_statuses(call))
        && (!is_selection || call.get_indices().is_some())
    {
        let statuses = NativeMpi::view_statuses(statuses, storage);
        for (index, handle) in handles.iter_mut().enumerate() {
            *handle = requests.get(index);
        }
        // After an error, this shows whether the MPI has reported a request.
        match call.function() {
            Call::Testany => {
                call.get_output(parameter::index).into_iter().for_each(|index| index.set(UNDEFINED))
            }
            Call::Testsome => answer.set(UNDEFINED),
            _ => {}
        }
        // SAFETY: there is a status for each one that the call reports, and they outlive it.
        let result = unsafe { call.with(parameter::statuses, statuses.0.as_ptr()) }.forward();
        if result.is_ok() && answer.get() == 0 {
            get_header().increment_misses(kind);
            return Ok(());
        }
        return report_test_success(call.to_register_arguments(), handles, statuses, result);
    }
    test_outside_window(call.to_register_arguments())
}

fn are_all_null(mut handles: impl Iterator<Item = Request>) -> bool {
    handles.all(|handle| handle == get_abi().request_null)
}

/// A test of nothing but nulls succeeds and is not recorded, so it need not close the window.
#[cold]
#[inline(never)]
fn test_outside_window(arguments: RegisterArguments) -> MpiResult {
    let call = &arguments.load_stack_arguments();
    if POLL_WINDOW.is_open()
        && get_requests(call).is_ok_and(|requests| are_all_null(requests.iter()))
    {
        return call.forward();
    }
    dispatch_from_fast_path(arguments)
}

#[cold]
#[inline(never)]
fn report_test_success(
    arguments: RegisterArguments,
    handles: &[Request],
    statuses: NativeStatuses,
    result: MpiResult,
) -> MpiResult {
    let call = &arguments.load_stack_arguments();
    if are_all_null(handles.iter().copied()) {
        return result;
    }
    let (Ok(requests), Some(mut guard)) = (get_requests(call), acquire_state()) else {
        return result;
    };
    let caller = NativeCaller(call.caller());
    match CallClass::from_call(call.function()) {
        CallClass::Test(form) => {
            report_test(&mut guard, caller, form, (requests, handles), statuses, result)
        }
        CallClass::TestSelection(form) if let Some(indices) = call.get_indices() => {
            // SAFETY: this is an output of the call, which has returned.
            let indices = unsafe { indices.as_ref() };
            let completed_count = match form {
                SelectionForm::Any => usize::from(indices[0] >= 0),
                SelectionForm::Some => call
                    .get_output(parameter::completed_count)
                    .map_or(0, |count| count.get().max(0) as usize),
            };
            let indices = &indices[..completed_count];
            report_selection(
                &mut guard,
                caller,
                form,
                (requests, handles),
                indices,
                statuses,
                result,
            )
        }
        _ => result,
    }
}

/// `MPI_Iprobe` and `MPI_Improbe`.
#[inline(always)]
pub fn probe_nonblocking(call: &RawCall) -> MpiResult {
    let from = get_envelope(call);
    let kind =
        if from.peer == get_abi().any_source { DecisionKind::Probe } else { DecisionKind::Poll };
    let mut storage = [RawStatus::default()];
    if POLL_WINDOW.admits_poll(get_header(), kind)
        && let (Ok(flag), Ok(status)) = (get_flag(call), get_statuses(call))
    {
        let status = NativeMpi::view_statuses(status, &mut storage);
        // SAFETY: the call has one status, and this one outlives it.
        unsafe { call.with(parameter::statuses, status.0.as_ptr()) }.forward()?;
        match flag.get() {
            0 => get_header().increment_misses(kind),
            _ => report_probe_success(call.caller(), from, status),
        }
        return Ok(());
    }
    dispatch_from_fast_path(call.to_register_arguments())
}

#[cold]
#[inline(never)]
fn report_probe_success(caller: Caller, from: RawEnvelope<Communicator>, status: NativeStatuses) {
    if let CallClass::Iprobe(kind) = CallClass::from_call(caller.call)
        && let Some(mut guard) = acquire_state()
    {
        report_iprobe(&mut guard, NativeCaller(caller), kind, from, status);
    }
}
