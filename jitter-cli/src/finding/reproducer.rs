//! Runs trials: launches outside a sweep's search, which do not count towards its `--runs`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use jitter_analysis::search::Plan;
use jitter_config::Config;

use crate::compare::Comparison;
use crate::executor::{LaunchOptions, LaunchRequest, LaunchRunner};
use crate::process::is_interrupted;
use crate::storage::{Launch, create_numbered_directory, load_config};

/// The plan that repeats `launch`.
pub fn plan_replay(launch: &Launch) -> Result<Plan> {
    Ok(Plan::from_recording(&launch.executions, &load_config(&launch.directory)?))
}

/// Runs one command under different plans.
pub struct Reproducer {
    pub runner: Arc<dyn LaunchRunner>,
    pub options: LaunchOptions,
    /// The config to which each plan is applied.
    pub base_config: Config,
    /// The parent of the trials' directories.
    pub work_directory: PathBuf,
    pub comparison: Option<Comparison>,
}

impl Reproducer {
    /// False after an interruption, and once the sweep's `--time` has expired.
    pub fn can_launch(&self) -> bool {
        !is_interrupted()
            && self.options.watchdog.deadline.is_none_or(|deadline| Instant::now() < deadline.time)
    }

    /// `None` if the trial could not start, or was terminated from outside.
    pub fn run_trial(&self, plan: &Plan) -> Result<Option<Launch>> {
        self.run_trial_until(plan, None)
    }

    /// As [`Self::run_trial`], and cancels the trial at `deadline`.
    pub(super) fn run_trial_until(
        &self,
        plan: &Plan,
        deadline: Option<Instant>,
    ) -> Result<Option<Launch>> {
        let is_expired = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if !self.can_launch() || is_expired() {
            return Ok(None);
        }
        let directory = &create_numbered_directory(&self.work_directory, "trial")?;
        let config = &plan.build_config(&self.base_config);
        let request =
            LaunchRequest { options: &self.options, directory, config, schedule: &plan.forced };
        let record = self.runner.run_launch(request, &is_expired)?;
        if record.termination.is_external() {
            return Ok(None);
        }
        Launch::from_record(directory, &record).map(Some)
    }
}
