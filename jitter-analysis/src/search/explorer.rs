//! The systematic search of one job's matchings.
//!
//! For a race in an execution, the schedule keeps every decision that does not depend on the racing
//! one, and gives that one its other pick. If no earlier execution agrees with the schedule, the
//! launch is new. Doing this for every race of every execution reaches every matching, as in
//! optimal partial-order reduction (Abdulla, Aronis, Jonsson and Sagonas, POPL 2014): the execution
//! that agrees longest with a missing matching has a race whose schedule agrees for longer.

use std::collections::VecDeque;
use std::rc::Rc;

use jitter_trace::{DecisionKind, ForcedDecision, Picks, Rank, hash_words};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::decision_table::DecisionTable;
use crate::execution::{Decision, Execution, JobIndex};
use crate::happens_before::DependentSet;
use crate::races::{Race, find_races};

// Limits on memory. Once one is exceeded, the search no longer claims to be complete.
const MAX_RACES_PER_EXECUTION: usize = 1 << 21;
const MAX_QUEUED_POINTS: usize = 1 << 13;
const MAX_RETAINED_OPERATIONS: usize = 1 << 24;
/// A decision keeps this many races, however many decisions its execution has.
const MIN_RACES_PER_DECISION: usize = 2;
/// The operations that one call of [`Explorer::find_next_schedules`] may examine.
const MAX_EXAMINED_OPERATIONS: usize = 1 << 24;

/// The forced decisions of each rank of one job.
pub type RankSchedules = Vec<Vec<ForcedDecision>>;

/// What reversing a race changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RaceClass {
    /// Which receive takes which message.
    Matching,
    /// Only the order in which requests are reported.
    Completion,
}

impl RaceClass {
    fn from_kind(kind: DecisionKind) -> Self {
        if kind.picks_source() { Self::Matching } else { Self::Completion }
    }
}

/// A race that is yet to be reversed, with the jobs of the launch that showed it.
struct BacktrackPoint {
    jobs: Rc<[Execution]>,
    race: Race,
}

/// Identifies the races between two call sites, by the sites' keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct BucketKey {
    class: RaceClass,
    deciding_site: u64,
    alternative_site: u64,
}

#[derive(Default)]
struct Bucket {
    launch_count: u32,
    /// Points whose pick may never have been made.
    untried: Vec<BacktrackPoint>,
    /// Points whose pick has been made, though perhaps not in combination with their other
    /// decisions.
    combinations: VecDeque<BacktrackPoint>,
}

impl Bucket {
    fn is_empty(&self) -> bool {
        self.untried.is_empty() && self.combinations.is_empty()
    }
}

/// A pick that a decision can have.
#[derive(Clone, Copy, PartialEq, Eq)]
struct KnownPick {
    pick: u32,
    was_made: bool,
}

/// Estimates the number of matchings as the product of each receive's number of sources.
struct MatchingEstimator {
    product: f64,
    current_decision: Option<(Rank, u32)>,
    alternative_count: f64,
}

impl MatchingEstimator {
    /// Counts `race`. The races of one decision must be consecutive.
    fn add_race(&mut self, race: Race) {
        let decision = (race.rank, race.decision_position);
        if self.current_decision.replace(decision) != Some(decision) {
            self.alternative_count = 0.0;
        }
        self.alternative_count += 1.0;
        self.product *= (self.alternative_count + 1.0) / self.alternative_count;
    }
}

/// A hash of `picks` that is never 0, and is injective for single picks.
fn fingerprint_picks(picks: &[u32]) -> u32 {
    match picks {
        [pick] => pick.saturating_add(1),
        _ => hash_words(picks.iter().map(|&pick| pick.into())) as u32 | 1 << 31,
    }
}

#[derive(Default)]
pub struct Explorer {
    job: JobIndex,
    /// For each observed execution, the fingerprint of each decision.
    fingerprints: Vec<DecisionTable<u32>>,
    known_picks: DecisionTable<SmallVec<KnownPick, 2>>,
    buckets: FxHashMap<BucketKey, Bucket>,
    observed_operation_count: usize,
    /// The keys of the sites with a race.
    pub racing_sites: FxHashSet<u64>,
    /// The largest estimate of the number of matchings that any execution gave.
    pub estimated_matching_count: f64,
    /// Whether a race was dropped at a limit.
    pub has_dropped_races: bool,
    /// Whether the config excludes a race.
    pub has_races_out_of_scope: bool,
}

impl Explorer {
    pub fn new(job: JobIndex) -> Self {
        Self { job, ..Self::default() }
    }

    /// The number of alternatives that the executions showed.
    pub fn count_seen_alternatives(&self) -> u64 {
        self.known_picks.values().map(|picks| picks.len().saturating_sub(1) as u64).sum()
    }

    /// The number of alternatives that some execution took.
    pub fn count_tried_alternatives(&self) -> u64 {
        let made_counts = self
            .known_picks
            .values()
            .map(|picks| picks.iter().filter(|pick| pick.was_made).count());
        made_counts.map(|count| count.saturating_sub(1) as u64).sum()
    }

    /// Whether no race is queued.
    pub fn is_exhausted(&self) -> bool {
        self.buckets.values().all(Bucket::is_empty)
    }

    /// Queues the races of this job's execution in `jobs`, whose matching has not been seen before.
    pub fn observe_execution(&mut self, jobs: &Rc<[Execution]>, rng: &mut Pcg64Mcg) {
        let execution = &jobs[self.job.as_usize()];
        let decision_count = 1 + self.record_decisions(execution);
        let retains_execution = self.observed_operation_count < MAX_RETAINED_OPERATIONS;
        self.observed_operation_count += execution.count_operations();
        let max_per_decision =
            (MAX_RACES_PER_EXECUTION / decision_count).max(MIN_RACES_PER_DECISION);
        self.has_dropped_races |= !retains_execution || max_per_decision < execution.ranks.len();

        let mut estimator =
            MatchingEstimator { product: 1.0, current_decision: None, alternative_count: 0.0 };
        find_races(execution, max_per_decision, |race| {
            let decision = race.get_decision(execution);
            if !decision.in_scope {
                self.has_races_out_of_scope = true;
                return;
            }
            let alternative = race.get_alternative(execution);
            let key = BucketKey {
                class: RaceClass::from_kind(decision.kind),
                deciding_site: execution[race.rank][decision.site].key,
                alternative_site: execution[alternative.rank][execution[alternative].site].key,
            };
            self.racing_sites.insert(key.deciding_site);
            self.record_pick(race.rank, decision, KnownPick { pick: race.pick, was_made: false });
            if key.class == RaceClass::Matching {
                estimator.add_race(race);
            }
            if !retains_execution {
                return;
            }
            let untried = &mut self.buckets.entry(key).or_default().untried;
            if untried.len() < MAX_QUEUED_POINTS {
                untried.push(BacktrackPoint { jobs: jobs.clone(), race });
                return;
            }
            // Later races replace random earlier ones, so that the end of a long job is searched
            // too.
            self.has_dropped_races = true;
            let population = decision_count.max(MAX_QUEUED_POINTS);
            if rng.random_ratio(MAX_QUEUED_POINTS as u32, population as u32) {
                let replaced = rng.random_range(0..MAX_QUEUED_POINTS);
                untried[replaced] = BacktrackPoint { jobs: jobs.clone(), race };
            }
        });
        self.estimated_matching_count = self.estimated_matching_count.max(estimator.product);
    }

    /// Records the picks that `execution` made, and returns the number of decisions with picks.
    fn record_decisions(&mut self, execution: &Execution) -> usize {
        let mut fingerprints = DecisionTable::default();
        let mut decision_count = 0;
        for (rank, rank_execution) in execution.enumerate_ranks() {
            for decision in rank_execution.decisions.iter().filter(|made| made.kind.has_picks()) {
                *fingerprints.get_or_insert_default(rank, decision.kind, decision.index) =
                    fingerprint_picks(&decision.picks);
                self.record_pick(
                    rank,
                    decision,
                    KnownPick { pick: decision.picks[0], was_made: true },
                );
                decision_count += 1;
            }
        }
        self.fingerprints.push(fingerprints);
        decision_count
    }

    #[inline]
    fn record_pick(&mut self, rank: Rank, decision: &Decision, new: KnownPick) {
        let picks = self.known_picks.get_or_insert_default(rank, decision.kind, decision.index);
        match picks.iter_mut().find(|known| known.pick == new.pick) {
            Some(known) => known.was_made |= new.was_made,
            None => picks.push(new),
        }
    }

    /// The next new schedules for a race of `class`: untried picks first, from the sites that have
    /// had the fewest launches. `is_distinct` says whether they differ from every launch in flight.
    pub fn find_next_schedules(
        &mut self,
        class: RaceClass,
        rng: &mut Pcg64Mcg,
        is_distinct: impl Fn(&RankSchedules) -> bool,
    ) -> Option<RankSchedules> {
        let mut postponed = Vec::new();
        let mut examined_count = 0;
        let mut result = None;
        while examined_count < MAX_EXAMINED_OPERATIONS
            && let Some((key, point)) = self.pop_point(class, rng)
        {
            let execution = &point.jobs[self.job.as_usize()];
            examined_count += execution.count_operations();
            let Some(schedules) = self.reverse_race(execution, point.race) else { continue };
            if self.was_executed(&schedules, |_| true) {
                continue;
            }
            if class == RaceClass::Matching
                && self.was_executed(&schedules, DecisionKind::picks_source)
            {
                self.queue_combination(BucketKey { class: RaceClass::Completion, ..key }, point);
            } else if is_distinct(&schedules) {
                self.buckets.entry(key).or_default().launch_count += 1;
                result = Some(schedules);
                break;
            } else {
                postponed.push((key, point));
            }
        }
        for (key, point) in postponed {
            self.queue_combination(key, point);
        }
        result
    }

    /// Removes the point of `class` with the highest priority.
    fn pop_point(
        &mut self,
        class: RaceClass,
        rng: &mut Pcg64Mcg,
    ) -> Option<(BucketKey, BacktrackPoint)> {
        loop {
            let (&key, bucket) = self
                .buckets
                .iter_mut()
                .filter(|(key, bucket)| key.class == class && !bucket.is_empty())
                .min_by_key(|(key, bucket)| {
                    (bucket.untried.is_empty(), bucket.launch_count, **key)
                })?;
            if bucket.untried.is_empty() {
                return Some((key, bucket.combinations.pop_front()?));
            }
            let point = bucket.untried.swap_remove(rng.random_range(0..bucket.untried.len()));
            if !self.was_pick_made(&point) {
                return Some((key, point));
            }
            self.queue_combination(key, point);
        }
    }

    fn queue_combination(&mut self, key: BucketKey, point: BacktrackPoint) {
        let combinations = &mut self.buckets.entry(key).or_default().combinations;
        if combinations.len() < MAX_QUEUED_POINTS {
            combinations.push_back(point);
        } else {
            self.has_dropped_races = true;
        }
    }

    fn was_pick_made(&self, BacktrackPoint { jobs, race }: &BacktrackPoint) -> bool {
        let decision = race.get_decision(&jobs[self.job.as_usize()]);
        let picks = self.known_picks.get(race.rank, decision.kind, decision.index);
        picks.is_some_and(|picks| picks.contains(&KnownPick { pick: race.pick, was_made: true }))
    }

    /// Whether some execution made every pick of `schedules` whose kind satisfies `is_compared`.
    fn was_executed(
        &self,
        schedules: &RankSchedules,
        is_compared: fn(DecisionKind) -> bool,
    ) -> bool {
        self.fingerprints.iter().any(|fingerprints| {
            (0..).map(Rank).zip(schedules).all(|(rank, schedule)| {
                schedule.iter().all(|ForcedDecision { kind, index, picks, .. }| {
                    picks.is_empty()
                        || !is_compared(*kind)
                        || fingerprints.get(rank, *kind, *index) == Some(&fingerprint_picks(picks))
                })
            })
        })
    }

    /// The schedules that reverse `race`. If it is infeasible, forgets its pick and returns `None`.
    fn reverse_race(&mut self, execution: &Execution, race: Race) -> Option<RankSchedules> {
        let racing = race.get_decision(execution);
        let dependents = DependentSet::from_decision(execution, race.rank, racing);
        if !race.is_feasible(execution, &dependents) {
            self.known_picks
                .get_or_insert_default(race.rank, racing.kind, racing.index)
                .retain(|known| known.was_made || known.pick != race.pick);
            return None;
        }
        let mut schedules: RankSchedules = execution
            .enumerate_ranks()
            .map(|(rank, rank_execution)| {
                rank_execution
                    .force_exactly(|decision| !dependents.contains_decision(rank, decision))
            })
            .collect();
        let schedule = &mut schedules[race.rank.as_usize()];
        schedule.retain(|forced| (forced.kind, forced.index) != (racing.kind, racing.index));
        schedule
            .push(ForcedDecision { picks: Picks::from([race.pick]), ..racing.to_exact_forced() });
        Some(schedules)
    }
}
