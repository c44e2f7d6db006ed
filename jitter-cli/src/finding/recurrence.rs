//! Whether a replay repeated a stored finding. The program may have been rebuilt in between, so
//! addresses and site keys may differ.

use jitter_analysis::search::Divergence;
use jitter_config::FindingKind;

use super::explain::find_misses;
use super::record::{Finding, RequiredDecision};
use crate::storage::Launch;
use crate::verdict::{self, FailureSignature};

/// A finding, and one replay of it.
pub struct ReplayedFinding<'a> {
    pub finding: &'a Finding,
    pub recorded: &'a Launch,
    pub passing: Option<&'a Launch>,
    pub replayed: &'a Launch,
    /// Whether the replay ran another command than the recorded one, such as a debugger.
    pub is_wrapped: bool,
}

impl ReplayedFinding<'_> {
    fn has_known_race(&self) -> bool {
        self.finding.is_shrunk && !self.finding.decisions.is_empty()
    }

    /// Whether the replay, which had `divergences`, may have missed a required decision.
    pub fn has_missed_race(&self, divergences: &[Divergence]) -> bool {
        let mut polls = self.finding.decisions.iter().filter(|decision| decision.is_timing);
        divergences.iter().any(|divergence| self.may_precede_race(divergence))
            || !polls.all(|poll| self.has_made_poll(poll))
    }

    /// The one of the replay's `failures` that is the finding's.
    pub fn find_recurrence<'b>(
        &self,
        failures: &'b [FailureSignature],
        divergences: &[Divergence],
    ) -> Option<&'b FailureSignature> {
        // A failure stops the other ranks at a different point each time, so only the decisions of
        // a shrunk finding must all have been made.
        if self.has_known_race() && self.has_missed_race(divergences) {
            return None;
        }
        failures.iter().find(|failure| self.is_recurrence(failure))
    }

    fn may_precede_race(&self, divergence: &Divergence) -> bool {
        let Divergence { job, rank, forced, .. } = *divergence;
        !self.has_known_race()
            || self.finding.decisions.iter().any(|decision| {
                (decision.job, decision.rank, decision.kind) == (job, rank, forced.kind)
                    && forced.index <= decision.index
            })
    }

    fn has_made_poll(&self, poll: &RequiredDecision) -> bool {
        let Some(execution) = self.replayed.executions.get(poll.job.as_usize()) else {
            return false;
        };
        let Some(trace) = execution.get_rank(poll.rank) else { return false };
        find_misses(trace, poll.kind, poll.index).is_some()
    }

    fn is_recurrence(&self, actual: &FailureSignature) -> bool {
        let expected = &self.finding.signature;
        if expected.kind != actual.kind {
            return false;
        }
        match actual.kind {
            FindingKind::Differs => true,
            FindingKind::Hang => {
                actual.key == expected.key || !actual.has_key() || !expected.has_key()
            }
            FindingKind::Check => {
                let identity = verdict::find_check_identity(self.recorded, expected.key);
                identity.is_none()
                    || identity == verdict::find_check_identity(self.replayed, actual.key)
            }
            FindingKind::Failed => {
                let [recorded_job, replayed_job] = [self.recorded, self.replayed].map(|launch| {
                    verdict::list_new_failures(launch, self.passing).first().copied()
                });
                recorded_job == replayed_job
                    && recorded_job.is_none_or(|index| {
                        let recorded = &self.recorded.executions[index];
                        verdict::is_same_failure(
                            recorded,
                            &self.replayed.executions[index],
                            self.is_wrapped,
                        )
                    })
            }
        }
    }
}
