//! Aligns the decisions of a failing launch with those of a passing one.

use std::collections::{BTreeMap, VecDeque};

use jitter_trace::{
    CommunicatorId, DecisionKind, ForcedDecision, HeaderField, Picks, Rank, SiteId, Tag, Timing,
};
use rustc_hash::FxHashMap;

use super::cause::{Cause, Deviation, DeviationAspect};
use crate::execution::{
    Decision, Execution, JobIndex, MissSequence, OperationKind, RankExecution,
    collect_perturbations, enumerate_jobs,
};
use crate::search::{Plan, build_schedule};

/// How far ahead in the passing order a deviation's pick is searched for.
const MAX_LOOKAHEAD: usize = 4096;
/// The number of other picks that are tried in place of a sequence of deviations.
const MAX_REPLACEMENT_PICKS: usize = 2;

/// The jobs of a failing and of a passing launch of one command.
#[derive(Clone, Copy)]
pub struct ExecutionPair<'a> {
    /// The failing launch.
    pub failing: &'a [Execution],
    /// The passing launch.
    pub passing: &'a [Execution],
}

/// Decisions of one kind consume the same sequence of picks if they have the same key.
#[derive(PartialEq, Eq, Hash)]
enum SequenceKey {
    /// Wildcards that match the same messages.
    Pattern { communicator: CommunicatorId, tag: Option<Tag>, is_probe: bool },
    /// Other decisions, by the key of their call site.
    Site(u64),
}

/// The decisions of `rank` that have picks, each with the sequence that it consumes.
fn list_keyed_decisions(
    execution: &Execution,
    rank: Rank,
) -> impl Iterator<Item = ((DecisionKind, SequenceKey), &Decision)> {
    let rank = &execution[rank];
    rank.decisions.iter().filter(|decision| decision.kind.has_picks()).map(|decision| {
        let key = match decision.operation {
            Some(index) if decision.kind.picks_source() => SequenceKey::Pattern {
                communicator: execution.get_communicator(&rank[index]),
                tag: rank[index].posted_tag(),
                is_probe: rank[index].kind == OperationKind::Probe,
            },
            _ => SequenceKey::Site(rank[decision.site].key),
        };
        ((decision.kind, key), decision)
    })
}

impl<'a> ExecutionPair<'a> {
    fn get_passing_rank(&self, job: JobIndex, rank: Rank) -> Option<&'a RankExecution> {
        self.passing.get(job.as_usize())?.get_rank(rank)
    }

    /// Calls `choose_picks` with each decision of a failing rank, and with the passing decisions of
    /// its sequence that are not yet consumed. It returns the picks to consume, or `None` for the
    /// first of those.
    fn align_decisions(
        &self,
        job: JobIndex,
        rank: Rank,
        mut choose_picks: impl FnMut(&'a Decision, &VecDeque<&'a Decision>) -> Option<Picks>,
    ) {
        let mut sequences = FxHashMap::<_, VecDeque<&Decision>>::default();
        if self.get_passing_rank(job, rank).is_some() {
            for (key, decision) in list_keyed_decisions(&self.passing[job.as_usize()], rank) {
                sequences.entry(key).or_default().push_back(decision);
            }
        }
        for (key, decision) in list_keyed_decisions(&self.failing[job.as_usize()], rank) {
            let remaining = sequences.entry(key).or_default();
            let consumed = match choose_picks(decision, remaining) {
                Some(picks) => {
                    remaining.iter().take(MAX_LOOKAHEAD).position(|passing| passing.picks == picks)
                }
                None => Some(0),
            };
            if let Some(position) = consumed {
                remaining.remove(position);
            }
        }
    }

    /// Calls `visit` with each decision of a failing rank, and with the passing decision that was
    /// next in its sequence.
    fn visit_counterparts(
        &self,
        job: JobIndex,
        rank: Rank,
        mut visit: impl FnMut(&'a Decision, Option<&'a Decision>),
    ) {
        self.align_decisions(job, rank, |decision, remaining| {
            visit(decision, remaining.front().copied());
            Some(decision.picks.clone())
        });
    }

    /// The passing decision that was next when the failing rank made its decision with `kind` and
    /// `index`.
    pub fn find_counterpart(
        &self,
        job: JobIndex,
        rank: Rank,
        kind: DecisionKind,
        index: u64,
    ) -> Option<&'a Decision> {
        let mut result = None;
        self.visit_counterparts(job, rank, |decision, counterpart| {
            if result.is_none() && (decision.kind, decision.index) == (kind, index) {
                result = counterpart;
            }
        });
        result
    }

    /// Every deviation of the failing launch, and the perturbations that it applied.
    pub fn compute_cause(&self) -> Cause {
        let mut deviations = Vec::new();
        for (job, execution) in enumerate_jobs(self.failing) {
            for (rank, _) in execution.enumerate_ranks() {
                self.collect_deviations(job, rank, &mut deviations);
            }
        }
        deviations.sort_unstable();
        let perturbations = collect_perturbations(self.failing, HeaderField::AppliedPerturbations);
        Cause { deviations, perturbations }
    }

    fn collect_deviations(&self, job: JobIndex, rank: Rank, deviations: &mut Vec<Deviation>) {
        let failing = &self.failing[job.as_usize()][rank];
        let mut add_deviation = |kind, index, aspect, site: SiteId| {
            let site_key = failing.get_site(site).map_or(0, |site| site.key);
            deviations.push(Deviation {
                job,
                rank,
                kind,
                index,
                aspect,
                site_key,
                replacement: None,
            });
        };
        self.visit_counterparts(job, rank, |decision, counterpart| {
            if counterpart.is_none_or(|passing| passing.picks != decision.picks) {
                add_deviation(decision.kind, decision.index, DeviationAspect::Pick, decision.site);
            }
        });
        let passing_miss_counts: FxHashMap<_, _> = self
            .get_passing_rank(job, rank)
            .into_iter()
            .flat_map(RankExecution::list_miss_sequences)
            .map(|misses| ((misses.kind, misses.index), misses.count))
            .collect();
        for MissSequence { kind, index, count, site } in failing.list_miss_sequences() {
            if passing_miss_counts.get(&(kind, index)).copied().unwrap_or(0) != count {
                add_deviation(kind, index, DeviationAspect::Timing, site);
            }
        }
    }

    /// Causes that are simpler than `cause` without being a subset of it. One miss may replace
    /// many. And if the failing launch swapped two first messages and then took one sender's
    /// second, then taking the other sender's second may have the same effect in one deviation.
    pub fn list_simplifications(&self, cause: &Cause) -> Vec<Cause> {
        let Some(&last) = cause.deviations.last() else { return Vec::new() };
        let Deviation { job, rank, kind, index, aspect, .. } = last;
        let mut replacements = Vec::new();
        match (cause.deviations.as_slice(), aspect) {
            ([_], DeviationAspect::Timing) => {
                let mut sequences = self.failing[job.as_usize()][rank].list_miss_sequences();
                if sequences
                    .any(|misses| (misses.kind, misses.index) == (kind, index) && misses.count > 1)
                {
                    replacements.push(1);
                }
            }
            ([first, _, ..], DeviationAspect::Pick) if (first.job, first.rank) == (job, rank) => {
                self.align_decisions(job, rank, |decision, remaining| {
                    if (decision.kind, decision.index) == (kind, index) {
                        let others = remaining.iter().filter(|other| {
                            other.picks != decision.picks && other.picks != remaining[0].picks
                        });
                        replacements
                            .extend(others.take(MAX_REPLACEMENT_PICKS).map(|other| other.picks[0]));
                    }
                    None
                });
            }
            _ => {}
        }
        let create_cause = |replacement| Cause {
            deviations: vec![Deviation { replacement: Some(replacement), ..last }],
            perturbations: cause.perturbations,
        };
        replacements.into_iter().map(create_cause).collect()
    }

    /// The plan that departs from the passing launch by `cause` alone.
    pub fn build_plan(&self, cause: &Cause, seed: u64) -> Plan {
        let forced = build_schedule(self.failing, |job, rank, _| self.force_rank(cause, job, rank));
        Plan { forced, perturbations: cause.perturbations, ..Plan::unperturbed(seed) }
    }

    fn force_rank(&self, cause: &Cause, job: JobIndex, rank: Rank) -> Vec<ForcedDecision> {
        let find_deviation = |kind, index, aspect| {
            let get_key = |&Deviation { job, rank, kind, index, aspect, .. }: &Deviation| {
                (job, rank, kind, index, aspect)
            };
            let key = (job, rank, kind, index, aspect);
            let position = cause.deviations.binary_search_by_key(&key, get_key).ok()?;
            Some(&cause.deviations[position])
        };
        let mut forced = BTreeMap::new();
        self.align_decisions(job, rank, |decision, remaining| {
            let &Decision { kind, index, .. } = decision;
            let deviant_picks =
                find_deviation(kind, index, DeviationAspect::Pick).map(|deviation| {
                    deviation
                        .replacement
                        .map_or_else(|| decision.picks.clone(), |pick| [pick].into())
                });
            let passing_picks = remaining.front().map(|passing| &passing.picks);
            if let Some(picks) = deviant_picks.as_ref().or(passing_picks).cloned() {
                let timing = Timing::Free;
                forced.insert((kind, index), ForcedDecision { kind, index, picks, timing });
            }
            deviant_picks
        });
        let failing = &self.failing[job.as_usize()][rank];
        for MissSequence { kind, index, count, .. } in failing.list_miss_sequences() {
            let Some(deviation) = find_deviation(kind, index, DeviationAspect::Timing) else {
                continue;
            };
            let count = deviation.replacement.unwrap_or(count);
            let timing = match failing.find_decision(kind, index) {
                Some(_) => Timing::Exactly(count),
                None => Timing::AtLeast(count),
            };
            let without_picks = ForcedDecision { kind, index, picks: Picks::new(), timing };
            forced.entry((kind, index)).or_insert(without_picks).timing = timing;
        }
        forced.into_values().collect()
    }
}
