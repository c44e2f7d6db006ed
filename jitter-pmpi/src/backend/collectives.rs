//! The collectives that the layer makes for itself.
#![allow(unsafe_code)]

use jitter_core::backend::{Membership, ReductionKind};
use jitter_mpi_sys::Route::Pmpi;
use jitter_mpi_sys::{
    Buffer, Call, Communicator, GroupKind, MappedBuffer, MpiResult, RawCall, Request, StatusArray,
    functions, get_abi, parameter,
};
use jitter_trace::Rank;

/// This rank's operand of a reduction, and memory for the one that it gets in exchange.
pub struct Operands {
    own: Buffer,
    received: MappedBuffer,
}

impl Operands {
    pub fn allocate(call: &RawCall, rank_count: u32) -> Option<Self> {
        let own = call.get_reduction_operand(rank_count)?;
        Some(Self { own, received: MappedBuffer::allocate_like(&own)? })
    }

    pub fn exchange_with_peers(
        &mut self,
        communicator: Communicator,
        local_rank: u32,
        destinations: &[u32],
        wait: impl FnOnce(Request) -> MpiResult,
    ) -> MpiResult {
        let (count, datatype) = (self.own.count().value as i32, self.own.datatype());
        let displacements = vec![0_i32; destinations.len()];
        let mut send_counts = displacements.clone();
        send_counts[destinations[local_rank as usize] as usize] = count;
        let receive_counts: Vec<i32> = destinations
            .iter()
            .map(|&destination| if destination == local_rank { count } else { 0 })
            .collect();
        let mut request = Request::default();
        // SAFETY: the arrays have an element for each rank, and `wait` completes the request before
        // they are dropped.
        unsafe {
            functions::Ialltoallv(
                Pmpi,
                self.own.address(),
                send_counts.as_ptr().cast(),
                displacements.as_ptr().cast(),
                datatype,
                self.received.buffer().address(),
                receive_counts.as_ptr().cast(),
                displacements.as_ptr().cast(),
                datatype,
                communicator,
                &mut request,
            )?;
        }
        wait(request)
    }

    pub fn forward_reduction(&self, call: &RawCall) -> MpiResult {
        // SAFETY: the buffer has the count and datatype of the operand, and outlives the call.
        unsafe { call.with(parameter::buffer, self.received.buffer().address()) }.forward()
    }
}

pub fn classify_reduction(call: &RawCall) -> ReductionKind {
    match call.get(parameter::operation) {
        operation if get_abi().is_sum_or_product(operation) => ReductionKind::SumOrProduct,
        operation if operation.is_predefined() => ReductionKind::Exact,
        operation if operation.is_commutative() => ReductionKind::Commutative,
        _ => ReductionKind::Noncommutative,
    }
}

pub fn start_barrier(communicator: Communicator) -> MpiResult<Request> {
    let mut request = Request::default();
    // SAFETY: the output is a local.
    unsafe { functions::Ibarrier(Pmpi, communicator, &mut request)? };
    Ok(request)
}

pub fn start_nonblocking_form(call: &RawCall) -> MpiResult<Request> {
    let function = match call.function().to_base_form() {
        Call::Bcast => Call::Ibcast,
        Call::Scatter => Call::Iscatter,
        Call::Scatterv => Call::Iscatterv,
        Call::Gather => Call::Igather,
        Call::Gatherv => Call::Igatherv,
        other => unreachable!("{} is not a rooted data movement", other.name()),
    };
    let function = if call.function().is_large() { function.to_large_form() } else { function };
    // SAFETY: that is the nonblocking form, and the core completes the request during the call.
    unsafe { call.start_nonblocking(Pmpi, function) }
}

pub fn wait_for_collective(mut request: Request) -> MpiResult {
    // SAFETY: the request is a local.
    unsafe { functions::Wait(Pmpi, &mut request, StatusArray::as_ptr_or_ignore(None)) }
}

pub fn vote_unanimously(
    communicator: Communicator,
    agrees: bool,
    wait: impl FnOnce(Request) -> MpiResult,
) -> MpiResult<bool> {
    let (mut vote, mut minimum, mut request) = (i32::from(agrees), 0_i32, Request::default());
    let (input, output) = ((&raw mut vote).cast(), (&raw mut minimum).cast());
    let (datatype, operation) = (get_abi().int, get_abi().get_minimum_operation());
    // SAFETY: `wait` completes the request while both integers exist.
    unsafe {
        functions::Iallreduce(
            Pmpi,
            input,
            output,
            1.into(),
            datatype,
            operation,
            communicator,
            &mut request,
        )?
    };
    wait(request)?;
    Ok(minimum == 1)
}

pub fn query_membership(communicator: Communicator) -> Option<Membership> {
    let list_members =
        |kind| Some(communicator.list_world_ranks(kind)?.into_iter().map(Rank).collect());
    let local_group = list_members(GroupKind::Local)?;
    let remote_group =
        if communicator.is_inter() { Some(list_members(GroupKind::Remote)?) } else { None };
    Some(Membership { local_group, remote_group, local_rank: communicator.get_rank() })
}
