//! Minimizes a cause by launching subsets of it (ddmin; Zeller and Hildebrandt, 2002).

use jitter_trace::PerturbationSet;

use super::cause::{Cause, Deviation, DeviationAspect};

/// The result of launching one candidate cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialResult {
    /// The failure recurred.
    Reproduced,
    /// The failure did not recur.
    NotReproduced,
    /// No launch could be completed, so shrinking must stop.
    Aborted,
}

/// Finds a small subset of `cause` that reproduces the failure, and then tries its
/// `list_simplifications`. `run_trial` launches one candidate. Returns the last candidate that
/// reproduced the failure, or `None` if none did.
pub fn shrink_cause(
    cause: Cause,
    list_simplifications: impl Fn(&Cause) -> Vec<Cause>,
    mut run_trial: impl FnMut(&Cause) -> TrialResult,
) -> Option<Cause> {
    let mut shrinker =
        Shrinker { best: cause, is_confirmed: false, run_trial: &mut run_trial, tried: Vec::new() };
    match shrinker.minimize(list_simplifications) {
        // The best cause so far stands after an abort too.
        Ok(()) | Err(Aborted) => shrinker.is_confirmed.then_some(shrinker.best),
    }
}

/// A trial returned [`TrialResult::Aborted`].
struct Aborted;

struct Shrinker<'a> {
    best: Cause,
    /// Whether a trial has reproduced the failure with `best`.
    is_confirmed: bool,
    run_trial: &'a mut dyn FnMut(&Cause) -> TrialResult,
    tried: Vec<Cause>,
}

impl Shrinker<'_> {
    /// Removes perturbations, then poll timings, then whole sites and ranks, then single decisions.
    fn minimize(
        &mut self,
        list_simplifications: impl Fn(&Cause) -> Vec<Cause>,
    ) -> Result<(), Aborted> {
        let is_reproducible = self.try_perturbations(PerturbationSet::default())?
            || self.try_deviations(|_, _| false)?
            || self.try_candidate(self.best.clone())?;
        if !is_reproducible {
            return Ok(());
        }
        for perturbation in self.best.perturbations.iter() {
            let removed = PerturbationSet::from_iter([perturbation]);
            self.try_perturbations(self.best.perturbations.difference(removed))?;
        }
        self.try_deviations(|_, deviation| deviation.aspect == DeviationAspect::Pick)?;
        self.remove_groups(|_, deviation| deviation.site_key)?;
        self.remove_groups(|_, deviation| (deviation.job, deviation.rank))?;
        self.remove_groups(|position, _| position)?;
        for candidate in list_simplifications(&self.best) {
            if self.try_candidate(candidate)? {
                break;
            }
        }
        Ok(())
    }

    /// Adopts `candidate` and returns true if it reproduces the failure. The empty cause is the
    /// passing launch, so it is not launched.
    fn try_candidate(&mut self, candidate: Cause) -> Result<bool, Aborted> {
        if candidate.is_empty() || self.tried.contains(&candidate) {
            return Ok(false);
        }
        let is_reproduced = match (self.run_trial)(&candidate) {
            TrialResult::Reproduced => true,
            TrialResult::NotReproduced => false,
            TrialResult::Aborted => return Err(Aborted),
        };
        if is_reproduced {
            self.best = candidate.clone();
            self.is_confirmed = true;
        }
        self.tried.push(candidate);
        Ok(is_reproduced)
    }

    fn try_perturbations(&mut self, perturbations: PerturbationSet) -> Result<bool, Aborted> {
        self.try_candidate(Cause { deviations: self.best.deviations.clone(), perturbations })
    }

    /// Tries the deviations for which `is_kept`, given the position and the deviation, is true.
    fn try_deviations(
        &mut self,
        is_kept: impl Fn(usize, &Deviation) -> bool,
    ) -> Result<bool, Aborted> {
        let deviations = self.best.deviations.iter().enumerate();
        let kept = deviations.filter(|&(position, deviation)| is_kept(position, deviation));
        let deviations = kept.map(|(_, &deviation)| deviation).collect();
        self.try_candidate(Cause { deviations, perturbations: self.best.perturbations })
    }

    /// Removes groups of deviations, in ever smaller chunks. Later chunks are tried first, which
    /// cuts off the part of the launch after the failure.
    fn remove_groups<Group: Ord>(
        &mut self,
        get_group: impl Fn(usize, &Deviation) -> Group,
    ) -> Result<(), Aborted> {
        let mut chunk_count = 2;
        'restart: loop {
            let deviations = self.best.deviations.iter().enumerate();
            let mut groups: Vec<Group> =
                deviations.map(|(position, deviation)| get_group(position, deviation)).collect();
            groups.sort_unstable();
            groups.dedup();
            if groups.len() < 2 {
                return Ok(());
            }
            for chunk in groups.chunks(groups.len().div_ceil(chunk_count)).rev() {
                let is_outside_chunk = |position, deviation: &Deviation| {
                    chunk.binary_search(&get_group(position, deviation)).is_err()
                };
                if self.try_deviations(is_outside_chunk)? {
                    chunk_count = (chunk_count - 1).max(2);
                    continue 'restart;
                }
            }
            if chunk_count >= groups.len() {
                return Ok(());
            }
            chunk_count *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use jitter_trace::{DecisionKind, Perturbation, Rank};

    use super::*;
    use crate::execution::JobIndex;

    fn create_cause(deviation_count: u64) -> Cause {
        let create_deviation = |index| Deviation {
            job: JobIndex(0),
            rank: Rank(0),
            kind: DecisionKind::Match,
            index,
            aspect: DeviationAspect::Pick,
            site_key: index % 3,
            replacement: None,
        };
        Cause {
            deviations: (0..deviation_count).map(create_deviation).collect(),
            perturbations: [Perturbation::Skew, Perturbation::SyncSends].into_iter().collect(),
        }
    }

    fn list_indices(cause: &Cause) -> Vec<u64> {
        cause.deviations.iter().map(|deviation| deviation.index).collect()
    }

    fn shrink_with_predicate(cause: Cause, mut fails: impl FnMut(&Cause) -> bool) -> Option<Cause> {
        let run_trial = |cause: &Cause| {
            if fails(cause) { TrialResult::Reproduced } else { TrialResult::NotReproduced }
        };
        shrink_cause(cause, |_| Vec::new(), run_trial)
    }

    #[test]
    fn one_decision_in_a_thousand_takes_at_most_22_launches() {
        let mut launch_count = 0;
        let shrunk = shrink_with_predicate(create_cause(1000), |cause| {
            launch_count += 1;
            list_indices(cause).contains(&700)
        });
        let shrunk = shrunk.unwrap();
        assert_eq!(list_indices(&shrunk), [700]);
        assert!(shrunk.perturbations.is_empty());
        assert!(launch_count <= 22, "{launch_count} launches");
    }

    #[test]
    fn two_required_decisions_and_a_required_perturbation_are_kept() {
        let shrunk = shrink_with_predicate(create_cause(64), |cause| {
            [3, 40].iter().all(|index| list_indices(cause).contains(index))
                && cause.perturbations.contains(Perturbation::SyncSends)
        });
        let shrunk = shrunk.unwrap();
        assert_eq!(list_indices(&shrunk), [3, 40]);
        assert_eq!(shrunk.perturbations.iter().collect::<Vec<_>>(), [Perturbation::SyncSends]);
    }

    #[test]
    fn failure_that_never_recurs_has_no_cause() {
        assert_eq!(shrink_with_predicate(create_cause(5), |_| false), None);
    }

    #[test]
    fn abort_returns_the_last_reproducing_candidate() {
        let mut results = [TrialResult::Reproduced, TrialResult::Aborted].into_iter();
        let shrunk = shrink_cause(create_cause(5), |_| Vec::new(), |_| results.next().unwrap());
        let perturbations = PerturbationSet::default();
        assert_eq!(shrunk, Some(Cause { perturbations, ..create_cause(5) }));
    }
}
