//! Predicts the deadlock that a job would reach if calls waited wherever MPI allows them to.

use std::collections::BTreeSet;

use jitter_trace::{Perturbation, PerturbationSet, hash_words};

use crate::execution::{Execution, Operation};
use crate::happens_before::traverse;

/// A predicted deadlock.
pub struct Stall {
    /// The perturbations that make the calls wait.
    pub perturbations: PerturbationSet,
    /// A hash of the sites that block.
    pub key: u64,
    /// Whether a wildcard receive is pending, which might match another message and so avoid it.
    pub has_pending_wildcard: bool,
}

/// The stall that the fewest of the `allowed` perturbations cause with the matching of `execution`.
pub fn predict_stall(execution: &Execution, allowed: PerturbationSet) -> Option<Stall> {
    use Perturbation::{SyncCollectives, SyncSends};
    let simulate = |perturbations: &[Perturbation]| {
        let perturbations: PerturbationSet = perturbations.iter().copied().collect();
        find_stall(execution, perturbations.intersection(allowed))
    };
    let stall_with_both = simulate(&[SyncSends, SyncCollectives])?;
    let stall_with_one = [SyncSends, SyncCollectives].into_iter().find_map(|one| simulate(&[one]));
    Some(stall_with_one.unwrap_or(stall_with_both))
}

fn find_stall(execution: &Execution, perturbations: PerturbationSet) -> Option<Stall> {
    if perturbations.is_empty() {
        return None;
    }
    let next_steps = traverse(execution, perturbations.into(), |_, _| {});
    let lacks_message = |receive: &Operation| {
        receive
            .partner()
            .is_none_or(|send| execution[send].start >= next_steps[send.rank.as_usize()])
    };
    let mut site_keys = BTreeSet::new();
    let mut has_pending_wildcard = false;
    for (rank, &next_step) in execution.ranks.iter().zip(&next_steps) {
        let Some(step) = rank.get_step(next_step) else { continue };
        site_keys.insert(rank[rank[step.operation()].site].key);
        has_pending_wildcard |= rank.operations.iter().any(|operation| {
            operation.is_wildcard() && operation.start < next_step && lacks_message(operation)
        });
    }
    if site_keys.is_empty() {
        return None;
    }
    Some(Stall { perturbations, key: hash_words(site_keys), has_pending_wildcard })
}
