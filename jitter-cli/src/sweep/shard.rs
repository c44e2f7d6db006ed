//! One of several sweeps that partition a search and cannot communicate.
//!
//! Each shard runs the unperturbed launch, which timing decides, and then a *baseline* launch,
//! which the sweep's seed decides. Every other schedule first diverges from the baseline at some
//! decision, and that divergence determines its owner. A shard runs the others' schedules only when
//! it has none of its own, so nothing is lost where two shards' baselines differ.

use std::collections::VecDeque;
use std::rc::Rc;
use std::str::FromStr;

use jitter_analysis::execution::Execution;
use jitter_analysis::search::{NextAction, Plan, Search};
use jitter_config::Strategy;
use serde::{Deserialize, Serialize};

/// A shard rejects at most this many plans, times the shard count, before it runs another's.
const MAX_REJECTIONS_PER_SHARD: u64 = 8;
/// The unperturbed launch and the baseline, which every shard runs.
const COMMON_LAUNCH_COUNT: u64 = 2;
/// The distance between the search seeds of consecutive shards.
const SEED_STRIDE: u64 = 1 << 32;

#[derive(Debug, thiserror::Error)]
#[error("write I/N, with I from 1 to N")]
pub struct ParseShardError;

/// `--shard I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// Counted from 1.
    pub index: u64,
    pub count: u64,
}

impl FromStr for Shard {
    type Err = ParseShardError;

    fn from_str(text: &str) -> Result<Self, ParseShardError> {
        let (index, count) = text.split_once('/').ok_or(ParseShardError)?;
        match (index.parse::<u16>(), count.parse::<u16>()) {
            (Ok(index), Ok(count)) if (1..=count).contains(&index) => {
                Ok(Self { index: index.into(), count: count.into() })
            }
            _ => Err(ParseShardError),
        }
    }
}

impl Shard {
    /// Its part of `total_count` launches, plus those whose schedule another shard may run too.
    pub fn get_launch_count(self, total_count: u64) -> u64 {
        // The first shard also runs the launch in reverse order.
        let duplicate_count = COMMON_LAUNCH_COUNT + u64::from(self.index == 1);
        total_count.min((total_count - 1).div_ceil(self.count).saturating_add(duplicate_count))
    }

    /// A search seed whose successors no other shard reaches.
    pub fn derive_seed(self, sweep_seed: u64) -> u64 {
        sweep_seed.wrapping_add((self.index - 1) * SEED_STRIDE)
    }
}

/// Selects a shard's plans from the search.
pub struct ShardPlanner {
    shard: Shard,
    baseline_plan: Plan,
    baseline: Option<Rc<[Execution]>>,
    has_observed_launch: bool,
    /// Plans that force no divergence are assigned round-robin.
    round_robin_counter: u64,
    /// Other shards' plans. The search counts them as in flight, so it plans nothing equivalent.
    rejected_plans: VecDeque<Plan>,
}

impl ShardPlanner {
    /// `sweep_seed` is the same for all shards.
    pub fn new(shard: Shard, sweep_seed: u64) -> Self {
        Self {
            shard,
            baseline_plan: Plan { strategy: Strategy::Enumerate, ..Plan::unperturbed(sweep_seed) },
            baseline: None,
            has_observed_launch: false,
            round_robin_counter: 0,
            rejected_plans: VecDeque::new(),
        }
    }

    pub fn observe_launch(&mut self, plan: &Plan, executions: &Rc<[Execution]>) {
        self.has_observed_launch = true;
        if *plan == self.baseline_plan {
            self.baseline.get_or_insert_with(|| executions.clone());
        }
    }

    /// The one-based index of the shard that owns `plan`.
    fn assign_owner(&mut self, plan: &Plan, baseline: &[Execution]) -> u64 {
        let first_divergence = plan.list_divergences(baseline).min_by_key(|divergence| {
            (divergence.job, divergence.forced.index, divergence.rank, divergence.forced.kind)
        });
        let partition_key = match first_divergence {
            // Unlike a hash, a sum spreads the alternatives of one decision evenly.
            Some(divergence) => {
                divergence.forced.index
                    + u64::from(divergence.rank.0.wrapping_add(divergence.forced.picks[0]))
            }
            None => {
                self.round_robin_counter += 1;
                self.round_robin_counter - 1
            }
        };
        partition_key % self.shard.count + 1
    }

    /// The next plan of `search` for this shard.
    pub fn plan_next(&mut self, search: &mut Search, in_flight_count: usize) -> NextAction {
        let baseline = match &self.baseline {
            Some(baseline) => baseline.clone(),
            None if in_flight_count > 0 => return NextAction::Wait,
            None if self.has_observed_launch => {
                return NextAction::Launch(self.baseline_plan.clone());
            }
            None => return search.plan_launch(),
        };
        for _ in 0..MAX_REJECTIONS_PER_SHARD * self.shard.count {
            match search.plan_launch() {
                NextAction::Launch(plan)
                    if self.assign_owner(&plan, &baseline) != self.shard.index =>
                {
                    self.rejected_plans.push_back(plan);
                }
                NextAction::Wait if in_flight_count == 0 => break,
                next => return next,
            }
        }
        self.rejected_plans.pop_front().map_or(NextAction::Wait, NextAction::Launch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn index_must_be_between_one_and_the_count() {
        assert_eq!("2/3".parse::<Shard>().unwrap(), Shard { index: 2, count: 3 });
        for text in ["0/3", "4/3", "3", "1/0", "a/b"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }

    #[test]
    fn each_shard_gets_its_part_and_the_common_launches() {
        let launch_counts = [1, 2, 4].map(|index| Shard { index, count: 4 }.get_launch_count(101));
        assert_eq!(launch_counts, [28, 27, 27]);
        assert_eq!(Shard { index: 1, count: 1 }.get_launch_count(5), 5);
    }
}
