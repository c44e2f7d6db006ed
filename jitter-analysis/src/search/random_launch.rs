//! The sequence of random launches, which vary what the systematic search does not.

use jitter_config::Strategy;
use jitter_trace::Perturbation;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::plan::Plan;

// The cycle lengths are coprime, so that every combination occurs.
const STRATEGY_CYCLE: [Strategy; 7] = [
    Strategy::Random,
    Strategy::StarveSource,
    Strategy::Enumerate,
    Strategy::StarveRank,
    Strategy::Pct,
    Strategy::StarveSource,
    Strategy::Random,
];
const DELAY_SCALE_CYCLE: [u32; 5] = [1, 30, 0, 10, 200];
const SYNC_SENDS_PERIOD: usize = 4;
const SYNC_COLLECTIVES_PERIOD: usize = 3;
const SKEW_PROBABILITY: f64 = 0.5;

/// Why a random launch is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RandomLaunchGoal {
    /// To try any other order.
    AnyOrder,
    /// Only to try another order of reduction operands.
    OperandOrder,
}

/// The plan for the random launch with `index`, in the sweep with `sweep_seed`.
pub fn plan_random_launch(
    sweep_seed: u64,
    index: usize,
    goal: RandomLaunchGoal,
    rng: &mut Pcg64Mcg,
) -> Plan {
    let may_synchronize = goal == RandomLaunchGoal::AnyOrder;
    let has_sync_sends = may_synchronize && index.is_multiple_of(SYNC_SENDS_PERIOD);
    let has_sync_collectives =
        may_synchronize && (index == 0 || (index + 1).is_multiple_of(SYNC_COLLECTIVES_PERIOD));
    let perturbations = Perturbation::ALL.into_iter().filter(|perturbation| match perturbation {
        Perturbation::SyncSends => has_sync_sends,
        Perturbation::SyncCollectives => has_sync_collectives,
        Perturbation::Skew => rng.random_bool(SKEW_PROBABILITY),
        Perturbation::ReorderUserOps | Perturbation::ReorderFloat => !has_sync_sends,
    });
    // Each strategy gets consecutive seeds, which enumerate its orders or starved ranks.
    let strategy = STRATEGY_CYCLE[index % STRATEGY_CYCLE.len()];
    let strategies_so_far = STRATEGY_CYCLE.iter().cycle().take(index + 1);
    let use_count = strategies_so_far.filter(|&&earlier| earlier == strategy).count();
    Plan {
        strategy,
        perturbations: perturbations.collect(),
        delay_scale: DELAY_SCALE_CYCLE[index % DELAY_SCALE_CYCLE.len()],
        ..Plan::unperturbed(sweep_seed.wrapping_add(use_count as u64))
    }
}
