//! What a sweep needs from the local machine or from a batch system.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use jitter_analysis::search::{Plan, Schedule};
use jitter_config::Config;

use super::options::LaunchOptions;
use crate::storage::LaunchRecord;

/// One launch.
#[derive(Clone, Copy)]
pub struct LaunchRequest<'a> {
    pub options: &'a LaunchOptions,
    /// Receives the launch's files.
    pub directory: &'a Path,
    /// The config that the ranks read.
    pub config: &'a Config,
    /// The decisions to force.
    pub schedule: &'a Schedule,
}

/// Runs one launch at a time, synchronously.
pub trait LaunchRunner: Send + Sync {
    /// Runs `request` to its end. A runner may poll `is_cancelled`, and terminate the launch as
    /// cancelled when that returns true.
    fn run_launch(
        &self,
        request: LaunchRequest,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<LaunchRecord>;
}

pub struct FinishedLaunch {
    pub plan: Plan,
    pub directory: PathBuf,
    pub record: LaunchRecord,
}

/// Tells the user what an executor is waiting for.
pub type StatusCallback<'a> = &'a dyn Fn(&str);

/// Runs the planned launches of a sweep concurrently, and returns each exactly once.
pub trait Executor {
    /// The number of launches that have been submitted and not yet returned.
    fn in_flight_count(&self) -> usize;

    /// Whether another launch may be submitted now.
    fn has_capacity(&self) -> bool;

    /// Submits the launch of `plan`, which is applied to `base_config`.
    fn submit_launch(
        &mut self,
        options: &LaunchOptions,
        base_config: &Config,
        plan: Plan,
    ) -> Result<()>;

    /// The next launch to finish. `None` if none is in flight, or after an interruption.
    fn wait_for_launch(&mut self, report_status: StatusCallback) -> Result<Option<FinishedLaunch>>;

    /// The runner for *trials*: the launches outside the search that confirm and shrink a finding.
    fn get_trial_runner(&self) -> Arc<dyn LaunchRunner>;

    /// Waits until a trial could start at once, so that queue time does not count as its run time.
    fn prepare_trials(&mut self, _report_status: StatusCallback) -> Result<()> {
        Ok(())
    }

    /// Terminates the launches in flight. None may be submitted afterwards.
    fn cancel_launches(&mut self);
}
