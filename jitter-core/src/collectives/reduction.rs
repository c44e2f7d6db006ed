//! Reductions with their operands in another order (MPI 4.1, 6.9.1 and 6.9.5).
//!
//! The ranks exchange operands, and then the MPI's own reduction runs. So every rank of an
//! `MPI_Allreduce` still gets the same bits (rule 11).

use jitter_trace::{Definition, Perturbation, RngDomain, SeededRng};
use rand::seq::SliceRandom;

use super::call::{CollectiveCall, Tracking};
use super::shape::CollectiveShape;
use crate::backend::{Caller, MpiBackend, MpiResult, ReductionKind};
use crate::communicators::CommunicatorInfo;
use crate::fault::Fault;
use crate::recording::mark_applied;
use crate::scheduler::ScopeQuery;
use crate::state::StateGuard;

/// For each of `size` ranks, the rank that gets its operand.
///
/// It depends only on the seed and the size, so a communicator has one order for the whole launch.
/// Which rank an MPI puts leftmost depends on its algorithm, so each block of `size - 1` seeds moves
/// every operand to every other rank.
pub fn draw_operand_order(seed: u64, size: u32) -> Vec<u32> {
    let shift_count = u64::from(size.max(2) - 1);
    let mut cycle: Vec<u32> = (0..size).collect();
    cycle.shuffle(&mut SeededRng(seed / shift_count).derive_generator(RngDomain::Operands, &[]));
    let shift = 1 + (seed % shift_count) as usize;
    let mut destinations = cycle.clone();
    for (index, &rank) in cycle.iter().enumerate() {
        destinations[rank as usize] = cycle[(index + shift) % cycle.len()];
    }
    destinations
}

/// The perturbation that would reorder `call`, if any.
pub(super) fn find_reordering<B: MpiBackend>(
    call: &B::Call,
    shape: CollectiveShape,
    info: CommunicatorInfo,
) -> Option<Perturbation> {
    if !shape.is_reduction() || info.size < 2 || info.keeps_collectives_native {
        return None;
    }
    match B::classify_reduction(call) {
        ReductionKind::SumOrProduct => Some(Perturbation::ReorderFloat),
        ReductionKind::Commutative => Some(Perturbation::ReorderUserOps),
        ReductionKind::Noncommutative if Fault::ReorderNoncommutative.is_injected() => {
            Some(Perturbation::ReorderUserOps)
        }
        ReductionKind::Exact | ReductionKind::Noncommutative => None,
    }
}

/// Rule 11: whether this rank agrees to reorder. The answer holds for the communicator's whole
/// life, so it depends on no draw and no later change of region.
fn allows_reordering<B: MpiBackend>(tracking: &Tracking<B, impl StateGuard<B>>) -> bool {
    let communicator = &tracking.operation.transfer.communicator;
    *communicator.allows_reordering.get_or_init(|| {
        tracking.guard.scheduler.is_in_scope(&ScopeQuery {
            function_name: tracking.caller.get_function_name(),
            tag: None,
            get_communicator_name: &|| Some(B::get_communicator_name(communicator.handle)),
        })
    })
}

/// Runs the reduction `call` on exchanged operands, if every member can.
pub(super) fn run_reordered<B: MpiBackend>(
    collective: &mut CollectiveCall<B, impl StateGuard<B>>,
    call: &B::Call,
    shape: CollectiveShape,
    perturbation: Perturbation,
) -> MpiResult {
    let (communicator, info) = (collective.communicator, collective.info);
    let is_allowed = collective.tracking.as_ref().is_some_and(allows_reordering);
    let operands = if is_allowed { B::allocate_operands(call, info.size) } else { None };

    // Scopes and regions differ between ranks, so they vote. The vote is also an entry barrier.
    let cause = (!shape.always_synchronizes()).then_some(perturbation);
    let is_unanimous = B::vote_unanimously(communicator, operands.is_some(), |request| {
        collective.wait_for_request(request, cause)
    })?;
    collective.have_all_entered = true;
    let (Some(mut operands), Some(tracking), true) =
        (operands, &mut collective.tracking, is_unanimous)
    else {
        return collective.run_natively(|| B::forward(call));
    };

    mark_applied(tracking.guard, perturbation);
    if tracking.guard.reported_sites.insert(tracking.operation.site) {
        tracking
            .guard
            .recorder
            .write_definition(&Definition::ReorderedReduction(tracking.operation.site));
    }
    let destinations = draw_operand_order(collective.job.seed, info.size);
    B::exchange_operands(communicator, &mut operands, info.local_rank, &destinations, |request| {
        collective.wait_for_request(request, None)
    })?;
    collective.run_natively(|| B::forward_with_operand(call, &operands))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_seeds_move_each_operand_to_each_other_rank() {
        for rank in 0..5 {
            let mut ranks: Vec<u32> =
                (8..12).map(|seed| draw_operand_order(seed, 5)[rank]).collect();
            ranks.push(rank as u32);
            ranks.sort_unstable();
            assert_eq!(ranks, [0, 1, 2, 3, 4]);
        }
        let mut destinations = draw_operand_order(3, 9);
        destinations.sort_unstable();
        assert_eq!(destinations, Vec::from_iter(0..9));
    }
}
