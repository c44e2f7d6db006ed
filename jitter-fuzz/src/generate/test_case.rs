//! A generated program together with the plan that the shrinker edits.

use anyhow::{Result, bail};
use rand::Rng;

use super::lower::lower_plan;
use super::plan::Plan;
use super::sample::sample_plan;
use crate::feature::FeatureCounts;
use crate::profile::Profile;
use crate::program::Program;

/// The number of plans to sample in search of one that uses no disabled feature.
const MAX_ATTEMPTS: usize = 1000;

#[derive(Clone, Debug)]
pub(crate) struct TestCase {
    pub plan: Plan,
    pub program: Program,
    pub feature_counts: FeatureCounts,
}

impl TestCase {
    pub fn from_plan(plan: Plan) -> Self {
        let (program, feature_counts) = lower_plan(&plan);
        Self { plan, program, feature_counts }
    }

    /// An unsafe preference falls back to a simpler feature, which `profile` may have disabled.
    /// Such a program is discarded, and another is sampled.
    pub fn generate(profile: &Profile, rank_count: usize, rng: &mut impl Rng) -> Result<Self> {
        let mut required_key = String::new();
        for _ in 0..MAX_ATTEMPTS {
            let (plan, structural_features) = sample_plan(profile, rank_count, rng);
            let mut case = Self::from_plan(plan);
            case.feature_counts.merge(&structural_features);
            let disabled_feature =
                case.feature_counts.iter().find(|&(table, key, _)| profile.is_disabled(table, key));
            match disabled_feature {
                Some((table, key, _)) => required_key = format!("{table}.{key}"),
                None => return Ok(case),
            }
        }
        bail!(
            "the profile allows no program that is free of deadlock; raise {required_key} above 0"
        )
    }
}
