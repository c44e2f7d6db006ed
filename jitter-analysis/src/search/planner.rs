//! The state of a sweep's search, and the choice of each launch.

use std::collections::VecDeque;
use std::rc::Rc;

use jitter_config::{Config, Strategy};
use jitter_trace::{
    ForcedDecision, HeaderField, Perturbation, PerturbationSet, Rank, RngDomain, SeededRng,
    hash_words,
};
use rand_pcg::Pcg64Mcg;
use rustc_hash::{FxHashMap, FxHashSet};

use super::coverage::{Coverage, IncompleteReason};
use super::explorer::{Explorer, RaceClass, RankSchedules};
use super::plan::{Plan, Schedule, build_schedule};
use super::random_launch::{RandomLaunchGoal, plan_random_launch};
use super::sources::{Permissions, SourceCoverage};
use super::stall::predict_stall;
use crate::execution::{Execution, JobIndex, collect_perturbations, enumerate_jobs};

/// A job with at most about this many matchings is searched without random launches between.
const MAX_ENUMERABLE_MATCHINGS: f64 = 500.0;
/// One launch in this many is random, if the matchings are too many to enumerate.
const RANDOM_PERIOD_FOR_MANY_MATCHINGS: u64 = 2;
/// One launch in this many is random, if the matchings are not the only nondeterminism.
const RANDOM_PERIOD_FOR_INCOMPLETE_CONTROL: u64 = 4;
/// One systematic launch in this many prefers a completion race to a matching race.
const COMPLETION_RACE_PERIOD: u64 = 5;
/// One systematic launch in this many skews collectives. The others reorder operands.
const SKEW_PERIOD: u64 = 3;
/// The most operand orders that a sweep must try before it may stop early.
const MAX_REQUIRED_OPERAND_ORDERS: u64 = 6;
/// The least common multiple of 1 to 16. A multiple of it is the first seed of a cycle of operand
/// orders on every communicator of up to 17 ranks.
const OPERAND_SEED_ALIGNMENT: u64 = 720_720;
/// Bounds the sweep's seed so that its product with the alignment cannot overflow.
const OPERAND_SEED_MODULUS: u64 = 1 << 40;
/// The delay scale of the reversed launch, if only delays can change the program's behaviour.
const DELAY_SCALE_WITHOUT_RACES: u32 = 30;

/// What the sweep should do next.
#[derive(Debug)]
pub enum NextAction {
    /// Launch this plan.
    Launch(Plan),
    /// Wait for a launch in flight.
    Wait,
    /// Stop: there is nothing left to try.
    Done,
}

/// How a launch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchOutcome {
    /// It ran to its end, so its traces show every race.
    Passed,
    /// It failed or hung before its end.
    Failed,
}

/// The state of a sweep's search.
pub struct Search {
    seed: u64,
    rng: Pcg64Mcg,
    permissions: Permissions,
    sources: SourceCoverage,
    /// One for each job of the command.
    explorers: Vec<Explorer>,
    /// Plans that precede all others.
    priority_plans: VecDeque<Plan>,
    in_flight: Vec<Plan>,
    launch_count: u64,
    systematic_launch_count: u64,
    random_launch_count: usize,
    /// Whether a random launch must be made before the search may end.
    requires_random_launch: bool,
    operand_order_count: u64,
    required_operand_orders: u64,
    seen_stalls: FxHashSet<u64>,
    seen_matchings: FxHashSet<(JobIndex, u64)>,
    seen_schedules: FxHashSet<u64>,
    /// Why the matchings are not the program's only nondeterminism.
    program_reason: Option<IncompleteReason>,
    /// Why some launch may have hidden races.
    launch_reason: Option<IncompleteReason>,
}

impl Search {
    /// A search within what the user's `config` allows.
    pub fn new(config: &Config, seed: u64) -> Self {
        Self {
            seed,
            rng: SeededRng(seed).derive_generator(RngDomain::Pick, &[]),
            permissions: Permissions {
                perturbations: PerturbationSet::allowed_by(config),
                can_deny_polls: config.completion.not_yet,
            },
            sources: SourceCoverage::default(),
            explorers: Vec::new(),
            priority_plans: VecDeque::new(),
            in_flight: Vec::new(),
            launch_count: 0,
            systematic_launch_count: 0,
            random_launch_count: 0,
            requires_random_launch: false,
            operand_order_count: 0,
            required_operand_orders: 0,
            seen_stalls: FxHashSet::default(),
            seen_matchings: FxHashSet::default(),
            seen_schedules: FxHashSet::default(),
            program_reason: None,
            launch_reason: None,
        }
    }

    /// Omits `perturbations` from later launches, since a finding that they cause hides others.
    pub fn disable_perturbations(&mut self, perturbations: PerturbationSet) {
        self.permissions.perturbations = self.permissions.perturbations.difference(perturbations);
    }

    /// Whether every race that was seen has been reversed.
    pub fn is_exhausted(&self) -> bool {
        self.priority_plans.is_empty()
            && self.in_flight.is_empty()
            && self.explorers.iter().all(Explorer::is_exhausted)
    }

    fn count_racing_jobs(&self) -> usize {
        self.explorers.iter().filter(|explorer| !explorer.racing_sites.is_empty()).count()
    }

    /// Why random launches can still find something after the systematic search is exhausted.
    fn find_reason_to_continue(&self) -> Option<IncompleteReason> {
        if self.program_reason.is_some() {
            return self.program_reason;
        }
        if self.explorers.iter().any(|explorer| explorer.has_dropped_races) {
            return Some(IncompleteReason::TooManyRaces);
        }
        match self.count_racing_jobs() {
            0 => None,
            1 => self.launch_reason,
            _ => Some(IncompleteReason::SeveralRacingJobs),
        }
    }

    /// What has been covered so far.
    pub fn compute_coverage(&self) -> Coverage {
        let explorers = || self.explorers.iter();
        let mut reason = self.find_reason_to_continue();
        if explorers().any(|explorer| explorer.has_races_out_of_scope) {
            reason.get_or_insert(IncompleteReason::RacesOutOfScope);
        }
        let matchings_complete = self.is_exhausted()
            && reason.is_none()
            && self.launch_reason.is_none()
            && !self.seen_schedules.is_empty();
        if let Some(&source) = self.sources.not_covered.first() {
            reason.get_or_insert(IncompleteReason::SourceNotCovered(source));
        }
        let racing_sites: FxHashSet<_> =
            explorers().flat_map(|explorer| &explorer.racing_sites).collect();
        Coverage {
            schedule_count: self.seen_schedules.len() as u64,
            racing_site_count: racing_sites.len() as u64,
            alternatives_tried: explorers().map(Explorer::count_tried_alternatives).sum(),
            alternatives_seen: explorers().map(Explorer::count_seen_alternatives).sum(),
            matchings_complete,
            complete: matchings_complete && self.sources.not_covered.is_empty(),
            incomplete_reason: reason,
            sources: self.sources.clone(),
        }
    }

    /// Plans a launch. Each plan must be passed back to [`Self::observe_launch`].
    pub fn plan_launch(&mut self) -> NextAction {
        let plan = if self.launch_count == 0 {
            Some(Plan::unperturbed(self.seed))
        } else if self.seen_schedules.is_empty() {
            None
        } else {
            self.priority_plans.pop_front().or_else(|| self.plan_exploration())
        };
        let Some(mut plan) = plan else {
            return if self.in_flight.is_empty() { NextAction::Done } else { NextAction::Wait };
        };
        plan.perturbations = plan.perturbations.intersection(self.permissions.perturbations);
        if self.required_operand_orders > 0 && reorders_operands(plan.perturbations) {
            let first_seed = self.seed % OPERAND_SEED_MODULUS * OPERAND_SEED_ALIGNMENT;
            plan.seed = first_seed + self.operand_order_count;
            self.operand_order_count += 1;
        }
        self.launch_count += 1;
        self.in_flight.push(plan.clone());
        NextAction::Launch(plan)
    }

    fn is_random_launch_due(&self) -> bool {
        let has_many_matchings =
            |explorer: &Explorer| explorer.estimated_matching_count > MAX_ENUMERABLE_MATCHINGS;
        let period = if self.explorers.iter().any(has_many_matchings) {
            RANDOM_PERIOD_FOR_MANY_MATCHINGS
        } else if self.program_reason.is_some() {
            RANDOM_PERIOD_FOR_INCOMPLETE_CONTROL
        } else {
            return false;
        };
        (self.launch_count + 1).is_multiple_of(period)
    }

    fn plan_exploration(&mut self) -> Option<Plan> {
        let is_random_launch_due = self.is_random_launch_due();
        if !is_random_launch_due && let Some(plan) = self.plan_systematic_launch() {
            return Some(plan);
        }
        let is_unfinished = self.find_reason_to_continue().is_some()
            || (self.requires_random_launch && self.random_launch_count == 0);
        let needs_operand_order = self.operand_order_count < self.required_operand_orders
            && reorders_operands(self.permissions.perturbations);
        // The explorers reached their limit on examined operations without finding a schedule.
        let is_starved = self.in_flight.is_empty() && !self.is_exhausted();
        let goal = if needs_operand_order && !is_unfinished {
            RandomLaunchGoal::OperandOrder
        } else if is_random_launch_due || is_unfinished || is_starved {
            RandomLaunchGoal::AnyOrder
        } else {
            return None;
        };
        let plan = plan_random_launch(self.seed, self.random_launch_count, goal, &mut self.rng);
        self.random_launch_count += 1;
        Some(plan)
    }

    /// Reverses one race in each job that has one left.
    fn plan_systematic_launch(&mut self) -> Option<Plan> {
        let launch_number = self.systematic_launch_count + 1;
        let mut classes = [RaceClass::Matching, RaceClass::Completion];
        if launch_number.is_multiple_of(COMPLETION_RACE_PERIOD) {
            classes.reverse();
        }
        let mut forced = Schedule::new();
        for (job, explorer) in (0..).map(JobIndex).zip(&mut self.explorers) {
            let is_distinct = |schedules: &RankSchedules| {
                self.in_flight.iter().all(|plan| is_distinct_from_plan(job, schedules, plan))
            };
            let schedules = classes
                .into_iter()
                .find_map(|class| explorer.find_next_schedules(class, &mut self.rng, is_distinct));
            for (rank, schedule) in (0..).map(Rank).zip(schedules.unwrap_or_default()) {
                if !schedule.is_empty() {
                    forced.insert((job, rank), schedule);
                }
            }
        }
        if forced.is_empty() {
            return None;
        }
        self.systematic_launch_count = launch_number;
        // These perturbations remove no behaviour, so they cannot make the schedule infeasible.
        let perturbations = if launch_number.is_multiple_of(SKEW_PERIOD) {
            PerturbationSet::from_iter([Perturbation::Skew])
        } else {
            list_reorderings().collect()
        };
        Some(Plan { forced, perturbations, ..self.create_base_plan() })
    }

    fn create_base_plan(&self) -> Plan {
        Plan { delay_scale: 1, ..Plan::unperturbed(self.seed.wrapping_add(self.launch_count)) }
    }

    /// Updates the search with the `jobs` of the launch that ran `plan`.
    pub fn observe_launch(&mut self, plan: &Plan, jobs: &Rc<[Execution]>, outcome: LaunchOutcome) {
        self.in_flight.retain(|other| other != plan);
        if outcome == LaunchOutcome::Failed {
            self.launch_reason = Some(IncompleteReason::FailedLaunches);
        } else if plan.strategy == Strategy::Native && plan.list_divergences(jobs).next().is_some()
        {
            self.handle_divergence(plan, jobs);
        }

        let applied = collect_perturbations(jobs, HeaderField::AppliedPerturbations);
        let applicable = collect_perturbations(jobs, HeaderField::ApplicablePerturbations);
        let can_reorder =
            reorders_operands(applicable.intersection(self.permissions.perturbations));
        let mut schedule_words = vec![applied.0];
        for (job, execution) in enumerate_jobs(jobs) {
            if job.as_usize() == self.explorers.len() {
                self.explorers.push(Explorer::new(job));
            }
            if self.program_reason.is_none() {
                self.program_reason = IncompleteReason::from_execution(execution);
            }
            self.sources.add_execution(execution, self.permissions);
            let matching = hash_matching(execution);
            schedule_words.push(matching);
            if self.seen_matchings.insert((job, matching)) {
                self.explorers[job.as_usize()].observe_execution(jobs, &mut self.rng);
                if outcome == LaunchOutcome::Passed {
                    self.queue_stall_launch(jobs, execution);
                }
            }
            if can_reorder {
                let order_count = execution.ranks.len().saturating_sub(1) as u64;
                let required = order_count.min(MAX_REQUIRED_OPERAND_ORDERS);
                self.required_operand_orders = self.required_operand_orders.max(required);
            }
        }
        if reorders_operands(applied) {
            schedule_words.push(plan.seed);
        }
        if self.seen_schedules.is_empty() {
            self.queue_reversed_launch();
        }
        self.seen_schedules.insert(hash_words(schedule_words));
    }

    /// A receive that was pending across a collective can be forced if the collective synchronizes,
    /// so a plan that diverged with uncontrolled calls is retried that way.
    fn handle_divergence(&mut self, plan: &Plan, jobs: &[Execution]) {
        self.launch_reason = Some(IncompleteReason::DivergedLaunches);
        let mut ranks = jobs.iter().flat_map(|execution| &execution.ranks);
        if ranks.any(|rank| rank.header.get(HeaderField::UncontrolledCount) > 0)
            && !plan.perturbations.contains(Perturbation::SyncSends)
            && !plan.perturbations.contains(Perturbation::SyncCollectives)
            && self.permissions.perturbations.contains(Perturbation::SyncCollectives)
        {
            let perturbations = PerturbationSet::from_iter([Perturbation::SyncCollectives]);
            self.priority_plans.push_back(Plan { perturbations, ..plan.clone() });
        }
    }

    /// Queues a launch that confirms the stall predicted for `execution`, one of `jobs`.
    fn queue_stall_launch(&mut self, jobs: &[Execution], execution: &Execution) {
        let Some(stall) = predict_stall(execution, self.permissions.perturbations) else { return };
        if stall.has_pending_wildcard {
            self.requires_random_launch = true;
        } else if self.seen_stalls.insert(stall.key) {
            self.priority_plans.push_back(Plan {
                perturbations: stall.perturbations,
                forced: build_schedule(jobs, |_, _, rank| rank.force_picks()),
                ..Plan::unperturbed(self.seed)
            });
        }
    }

    fn queue_reversed_launch(&mut self) {
        let mut plan = Plan {
            strategy: Strategy::Reverse,
            perturbations: list_reorderings().collect(),
            ..self.create_base_plan()
        };
        if self.count_racing_jobs() == 0 {
            self.requires_random_launch = true;
            plan.perturbations = list_reorderings().chain([Perturbation::Skew]).collect();
            plan.delay_scale = DELAY_SCALE_WITHOUT_RACES;
        }
        self.priority_plans.push_back(plan);
    }
}

fn list_reorderings() -> impl Iterator<Item = Perturbation> {
    Perturbation::ALL.into_iter().filter(|perturbation| perturbation.reorders_operands())
}

fn reorders_operands(perturbations: PerturbationSet) -> bool {
    perturbations.iter().any(Perturbation::reorders_operands)
}

/// Whether `schedules` cannot give the execution of `job` that `plan` gives. That is certain only
/// if they force different picks for some decision; a plan that forces nothing is disregarded.
fn is_distinct_from_plan(job: JobIndex, schedules: &RankSchedules, plan: &Plan) -> bool {
    let has_picks = |forced: &&ForcedDecision| !forced.picks.is_empty();
    let conflicts_with_plan = |(rank, schedule): (Rank, &Vec<ForcedDecision>)| {
        let planned = plan.forced.get(&(job, rank)).into_iter().flatten().filter(has_picks);
        let planned: FxHashMap<_, _> =
            planned.map(|forced| ((forced.kind, forced.index), &forced.picks)).collect();
        schedule.iter().filter(has_picks).any(|forced| {
            planned.get(&(forced.kind, forced.index)).is_some_and(|&picks| *picks != forced.picks)
        })
    };
    plan.forced.keys().all(|&(forced_job, _)| forced_job != job)
        || (0..).map(Rank).zip(schedules).any(conflicts_with_plan)
}

/// A hash of the picks of `execution`, and of which polls were denied.
fn hash_matching(execution: &Execution) -> u64 {
    hash_words(execution.enumerate_ranks().map(|(rank, rank_execution)| {
        let decisions = rank_execution.decisions.iter();
        let significant =
            decisions.filter(|decision| decision.kind.has_picks() || decision.misses.denied);
        let words = significant.flat_map(|decision| {
            let kind = u64::from(decision.kind.to_code()) << 1 | u64::from(decision.misses.denied);
            [kind, decision.index].into_iter().chain(decision.picks.iter().map(|&pick| pick.into()))
        });
        hash_words([rank.0.into()].into_iter().chain(words))
    }))
}
