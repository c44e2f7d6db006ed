//! The wrappers of collectives, and of the calls that create and free communicators.

use jitter_core::calls::{CallError, CallResult};
use jitter_core::collectives::{self, CollectiveArguments, CollectiveShape, CreationKind};
use jitter_mpi_sys::{Communicator, HandleArray, RawCall, get_abi, parameter};

use super::arguments::get_requests;
use crate::guard::Guard;
use crate::invivo::observe_collective;

pub fn get_collective_arguments(
    call: &RawCall,
    shape: CollectiveShape,
) -> CollectiveArguments<Communicator> {
    CollectiveArguments {
        communicator: call.get(parameter::communicator),
        shape,
        root: call.find(parameter::root),
        has_data: call.find(parameter::receive_count).is_some_and(|count| count.value > 0),
    }
}

pub fn run_blocking(guard: &mut Guard, call: &RawCall, shape: CollectiveShape) -> CallResult {
    observe_collective(guard, call);
    collectives::run_blocking(guard, call, get_collective_arguments(call, shape))
}

pub fn start_nonblocking(guard: &mut Guard, call: &RawCall, shape: CollectiveShape) -> CallResult {
    let request = get_requests(call)?;
    observe_collective(guard, call);
    collectives::start_nonblocking(guard, call, get_collective_arguments(call, shape), request)
}

fn get_communicator_slot(call: &RawCall) -> CallResult<HandleArray<'_, Communicator>> {
    call.get_handle_slot(parameter::communicator_slot).ok_or(CallError::Declined)
}

fn read_child(slot: HandleArray<Communicator>) -> Option<Communicator> {
    Some(slot.get(0)).filter(|&child| child != get_abi().comm_null)
}

pub fn create_communicator(guard: &mut Guard, call: &RawCall, kind: CreationKind) -> CallResult {
    let (parent, slot) = (call.get(parameter::communicator), get_communicator_slot(call)?);
    collectives::create_communicator(guard, call, kind, parent, || read_child(slot))
}

pub fn duplicate_nonblocking(guard: &mut Guard, call: &RawCall) -> CallResult {
    let (parent, slot) = (call.get(parameter::communicator), get_communicator_slot(call)?);
    collectives::duplicate_nonblocking(
        guard,
        call,
        parent,
        || read_child(slot),
        get_requests(call)?,
    )
}

pub fn free_communicator(guard: &mut Guard, call: &RawCall) -> CallResult {
    Ok(collectives::free_communicator(guard, call, get_communicator_slot(call)?.get(0))?)
}
