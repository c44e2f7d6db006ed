//! Selects the wrapper of a call.

use jitter_core::backend::RequestArray;
use jitter_core::calls::{self, CallError, CallResult};
use jitter_core::collectives::run_blocking_in_callback;
use jitter_core::{begin_call, fallback};
use jitter_mpi_sys::{MpiResult, RawCall, RegisterArguments, get_abi, parameter};

use super::arguments::{get_envelope, get_message, get_requests, get_send_receive, get_statuses};
use super::{collectives, requests};
use crate::backend::NativeCaller;
use crate::call_class::CallClass;
use crate::guard::{self, Guard, JOB};
use crate::{finalize, imports, loader, paths, pnmpi};

/// Handles any call but those that initialize MPI.
pub fn dispatch_call(call: &RawCall) -> MpiResult {
    let class = CallClass::from_call(call.function());
    let Some(mut guard) = guard::acquire_state() else {
        return dispatch_without_state(class, call);
    };
    calls::prepare_call(&mut guard);
    if let Some(function_name) = imports::get_unknown_import() {
        fallback::observe_unknown_import(&mut guard, function_name);
    }
    let result = run_wrapper(&mut guard, class, call);
    calls::resolve_call(&mut guard, call, result)
}

/// [`dispatch_call`] for a call that the fast path has not handled.
#[cold]
#[inline(never)]
pub fn dispatch_from_fast_path(arguments: RegisterArguments) -> MpiResult {
    dispatch_call(&arguments.load_stack_arguments())
}

/// A call before `MPI_Init`, after `MPI_Finalize`, or from a callback inside another call.
#[cold]
fn dispatch_without_state(class: CallClass, call: &RawCall) -> MpiResult {
    loader::ensure_mpi_loaded();
    match class {
        CallClass::Pcontrol if pnmpi::is_module() => Ok(()),
        CallClass::Collective(shape)
            if let Some(job) = JOB.get()
                && guard::is_active() =>
        {
            run_blocking_in_callback::<_, Guard>(
                job,
                call,
                collectives::get_collective_arguments(call, shape),
            )
        }
        _ => call.forward(),
    }
}

#[inline(always)]
fn run_wrapper(guard: &mut Guard, class: CallClass, call: &RawCall) -> CallResult {
    let caller = NativeCaller(call.caller());
    match class {
        CallClass::Init | CallClass::SessionInit => unreachable!("`exports` handles these"),
        CallClass::Finalize => {
            Ok(jitter_core::finalize::finalize(guard, call, finalize::get_finalize_order())?)
        }
        CallClass::Abort => Ok(calls::abort(guard, call)?),
        CallClass::Pcontrol => {
            calls::set_profiling_level(guard, call.get(parameter::level));
            // PnMPI calls each module itself.
            pnmpi::is_module().ok_or(CallError::Declined)
        }

        CallClass::Send(mode) => calls::send(guard, caller, mode, &get_message(call)),
        CallClass::Isend(mode) => {
            calls::isend(guard, caller, mode, &get_message(call), get_requests(call)?)
        }
        CallClass::SendInit(mode) => {
            calls::send_init(guard, caller, mode, &get_message(call), get_requests(call)?)
        }
        CallClass::Pready => calls::pready(guard, caller),
        CallClass::Recv => calls::recv(guard, call, &get_message(call), get_statuses(call)?),
        CallClass::Irecv => calls::irecv(guard, caller, &get_message(call), get_requests(call)?),
        CallClass::RecvInit => {
            calls::recv_init(guard, caller, &get_message(call), get_requests(call)?)
        }
        CallClass::Imrecv => calls::imrecv(guard, call, get_requests(call)?),
        CallClass::Sendrecv => {
            calls::sendrecv(guard, call, &get_send_receive(call), get_statuses(call)?)
        }
        CallClass::Isendrecv => {
            calls::isendrecv(guard, call, &get_send_receive(call), get_requests(call)?)
        }
        CallClass::Probe(kind) => {
            calls::probe(guard, call, kind, get_envelope(call), get_statuses(call)?)
        }
        CallClass::Iprobe(kind) => requests::probe_nonblocking(guard, call, kind),

        CallClass::Start => calls::start_requests(guard, caller, get_requests(call)?),
        CallClass::Wait(form) => {
            calls::wait_for_requests(guard, caller, form, get_requests(call)?, get_statuses(call)?)
        }
        CallClass::Test(form) => requests::test_requests(guard, call, form),
        CallClass::WaitSelection(form) => {
            requests::select_requests(guard, call, form, calls::wait_for_selection)
        }
        CallClass::TestSelection(form) => {
            requests::select_requests(guard, call, form, calls::test_selection)
        }
        CallClass::GetStatus => requests::get_status(guard, call),
        CallClass::GetStatuses => Ok(calls::get_statuses(guard, call, get_requests(call)?)?),
        CallClass::IsComplete => requests::is_request_complete(guard, call),
        CallClass::RequestFree => calls::free_request(guard, caller, get_requests(call)?),
        CallClass::Cancel => calls::cancel_request(guard, caller, get_requests(call)?.get(0)),
        CallClass::TypeFree => requests::free_datatype(guard, call),

        CallClass::Collective(shape) => collectives::run_blocking(guard, call, shape),
        CallClass::Icollective(shape) => collectives::start_nonblocking(guard, call, shape),
        CallClass::CommCreate(kind) => collectives::create_communicator(guard, call, kind),
        CallClass::CommIdup => collectives::duplicate_nonblocking(guard, call),
        CallClass::CommFree => collectives::free_communicator(guard, call),

        CallClass::SetErrhandler => {
            fallback::observe_handler_change(guard, call.get(parameter::communicator));
            Err(CallError::Declined)
        }
        CallClass::CreateErrhandler => {
            fallback::observe_handler_creation(guard);
            Err(CallError::Declined)
        }
        CallClass::Observed => {
            begin_call(guard, caller);
            Err(CallError::Declined)
        }
        CallClass::FileOpen => {
            // A tool may open its own log inside `MPI_Finalize`.
            if !guard.is_finalizing() {
                let is_writable = call.get(parameter::access_mode) & get_abi().mode_rdonly == 0;
                paths::record_access(call.get(parameter::path) as usize, is_writable);
            }
            Ok(calls::forward_blocking(guard, call)?)
        }
        CallClass::Uncontrolled(reason) => Ok(calls::forward_uncontrolled(guard, call, reason)?),
        CallClass::Blocking => Ok(calls::forward_blocking(guard, call)?),
    }
}
