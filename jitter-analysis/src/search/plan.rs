//! The inputs that determine one launch.

use std::collections::BTreeMap;

use jitter_config::{Config, ConfigDuration, Seed, SlowdownConfig, Strategy};
use jitter_trace::{ForcedDecision, PerturbationSet, Rank};
use serde::{Deserialize, Serialize};

use crate::execution::{Decision, Execution, JobIndex, RankExecution, enumerate_jobs};

/// Forced decisions, by job and rank. A rank with none has no entry.
pub type Schedule = BTreeMap<(JobIndex, Rank), Vec<ForcedDecision>>;

/// Builds the schedule in which each rank of `jobs` has the decisions that `force_rank` returns.
pub fn build_schedule(
    jobs: &[Execution],
    mut force_rank: impl FnMut(JobIndex, Rank, &RankExecution) -> Vec<ForcedDecision>,
) -> Schedule {
    let mut schedule = Schedule::new();
    for (job, execution) in enumerate_jobs(jobs) {
        for (rank, rank_execution) in execution.enumerate_ranks() {
            let decisions = force_rank(job, rank, rank_execution);
            if !decisions.is_empty() {
                schedule.insert((job, rank), decisions);
            }
        }
    }
    schedule
}

/// The plan for one launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The seed of its random draws.
    pub seed: u64,
    /// The strategy for the decisions that are not forced.
    pub strategy: Strategy,
    /// The enabled perturbations.
    #[serde(rename = "features")]
    pub perturbations: PerturbationSet,
    /// A factor for the default send delays. 0 disables every delay.
    pub delay_scale: u32,
    /// The forced decisions.
    pub forced: Schedule,
    /// Whether `forced` is the complete schedule of an execution that really happened.
    #[serde(rename = "exact")]
    pub is_exact: bool,
    /// Pauses that reveal which parts of the output are timings.
    pub slowdown: Option<SlowdownConfig>,
}

/// A forced decision that did not happen.
#[derive(Clone, Copy, Debug)]
pub struct Divergence<'a> {
    /// The job.
    pub job: JobIndex,
    /// The rank.
    pub rank: Rank,
    /// The decision that the plan forced.
    pub forced: &'a ForcedDecision,
    /// The decision that was made instead, if the rank got that far.
    pub actual: Option<&'a Decision>,
}

impl Plan {
    /// A launch that is only recorded.
    pub fn unperturbed(seed: u64) -> Self {
        Self {
            seed,
            strategy: Strategy::Native,
            perturbations: PerturbationSet::default(),
            delay_scale: 0,
            forced: Schedule::new(),
            is_exact: false,
            slowdown: None,
        }
    }

    /// The launch that replays `jobs`, which ran with `config`.
    pub fn from_recording(jobs: &[Execution], config: &Config) -> Self {
        let seed = config.seed.map_or(0, |seed| seed.0);
        Self {
            seed,
            strategy: Strategy::Native,
            perturbations: PerturbationSet::from_seed(config, seed),
            delay_scale: config.steer.as_ref().map_or(1, |steer| steer.delay_scale),
            forced: build_schedule(jobs, |_, _, rank| rank.force_exactly(|_| true)),
            is_exact: true,
            slowdown: config.steer.as_ref().and_then(|steer| steer.slowdown.clone()),
        }
    }

    /// `user_config`, modified to carry out this plan.
    pub fn build_config(&self, user_config: &Config) -> Config {
        let mut config = user_config.clone();
        config.seed = Some(Seed(self.seed));
        config.strategy = self.strategy;
        self.perturbations.pin_in_config(&mut config);
        if self.delay_scale == 0 {
            config.send.min_delay = ConfigDuration::default();
            config.send.max_delay = Some(ConfigDuration::default());
        }
        let steer = config.steer.get_or_insert_default();
        steer.delay_scale = self.delay_scale;
        steer.exact = self.is_exact;
        steer.slowdown.clone_from(&self.slowdown);
        if let Some(slowdown) = &self.slowdown {
            steer.forced_timeout = steer.forced_timeout.max(slowdown.duration);
        }
        config
    }

    /// The forced picks that did not happen in `jobs`.
    pub fn list_divergences<'a>(
        &'a self,
        jobs: &'a [Execution],
    ) -> impl Iterator<Item = Divergence<'a>> {
        self.forced.iter().flat_map(move |(&(job, rank), decisions)| {
            let recorded = jobs.get(job.as_usize()).and_then(|execution| execution.get_rank(rank));
            decisions.iter().filter(|forced| !forced.picks.is_empty()).filter_map(move |forced| {
                let actual =
                    recorded.and_then(|rank| rank.find_decision(forced.kind, forced.index));
                let has_diverged = actual.is_none_or(|actual| actual.picks != forced.picks);
                has_diverged.then_some(Divergence { job, rank, forced, actual })
            })
        })
    }
}
