//! What `jitter-invivo` needs from the rank's state.

use jitter_core::communicators::Communicator;
use jitter_core::{begin_call, find_call_site};
use jitter_invivo::{CheckLocation, HostCallbacks, Reduction, ReductionHost};
use jitter_mpi_sys::{Caller, RawCall, parameter};

use crate::backend::{NativeCaller, NativeMpi};
use crate::guard::{Guard, acquire_state};
use crate::redirection::redirect_call;

pub const CALLBACKS: HostCallbacks = HostCallbacks {
    locate_call: |caller| Some(locate_call(&mut acquire_state()?, caller)),
    swap_region: |is_in_region| Some(acquire_state()?.swap_region(is_in_region)),
    redirect_call,
};

fn locate_call(guard: &mut Guard, caller: Caller) -> CheckLocation {
    let site = begin_call(guard, NativeCaller(caller)).site.id;
    CheckLocation { site, description: guard.sites().format_location(site) }
}

struct ReductionCall<'a> {
    guard: &'a mut Guard,
    caller: Caller,
    communicator: &'a Communicator<NativeMpi>,
}

impl ReductionHost for ReductionCall<'_> {
    fn get_site_key(&mut self) -> u64 {
        find_call_site(self.guard, NativeCaller(self.caller)).site.key
    }

    fn is_on_this_node(&self, local_rank: u32) -> bool {
        let rank = self.communicator.to_world_rank(local_rank as i32);
        rank.is_some_and(|rank| self.guard.is_on_this_node(rank))
    }

    fn locate_call(&mut self) -> CheckLocation {
        locate_call(self.guard, self.caller)
    }
}

/// Offers the collective `call` to the check of user operations, if it has one.
#[inline]
pub fn observe_collective(guard: &mut Guard, call: &RawCall) {
    if jitter_invivo::is_checking_operations() {
        sample_reduction(guard, call);
    }
}

#[inline(never)]
fn sample_reduction(guard: &mut Guard, call: &RawCall) {
    if let Some(operation) = call.find(parameter::operation)
        && !operation.is_predefined()
        && let Some(communicator) = guard.find_communicator(call.get(parameter::communicator))
        && let info = communicator.info()
        && !info.is_inter
        && let Some(operand) = call.get_reduction_operand(info.size)
    {
        let reduction = Reduction {
            function: call.function(),
            operation,
            operand,
            communicator: communicator.id(),
            collective_count: communicator.collective_count(),
            local_rank: info.local_rank,
            size: info.size,
        };
        let mut host = ReductionCall { guard, caller: call.caller(), communicator: &communicator };
        jitter_invivo::sample_reduction(&reduction, &mut host);
    }
}
