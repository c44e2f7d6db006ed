//! A sweep's launches, as one job array for each round.
//!
//! The search is deterministic given the same launches in the same order. So every launch is kept,
//! with a journal of that order, and a resumed sweep restarts its search on the stored launches.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use jitter_analysis::search::Plan;
use jitter_config::Config;
use signal_hook::consts::SIGHUP;

use super::error::SlurmError;
use super::job::{BatchJob, JobKind};
use super::options::SlurmOptions;
use super::spool::{RequestId, Spool};
use super::trials::SlurmTrialRunner;
use crate::executor::interface::{
    Executor, FinishedLaunch, LaunchRequest, LaunchRunner, StatusCallback,
};
use crate::executor::options::LaunchOptions;

/// A round takes at least this many launches, so that they wait in the queue together.
const MIN_ROUND_CAPACITY: usize = 8;
const SPOOL_DIRECTORY: &str = "orders";
const JOURNAL_FILE: &str = "journal";

/// Dropping it cancels its jobs. After `SIGHUP` the array keeps running, for `jitter resume`.
pub struct SlurmExecutor {
    options: SlurmOptions,
    work_directory: PathBuf,
    spool: Spool,
    max_running: usize,
    last_request_id: RequestId,
    in_flight: BTreeMap<RequestId, Plan>,
    /// The job array of the current round, once that accepts no more launches.
    round: Option<BatchJob>,
    journal: File,
    /// The content of the journal when the executor was opened.
    journaled_ids: Vec<RequestId>,
    trial_runner: Arc<SlurmTrialRunner>,
    has_hung_up: Arc<AtomicBool>,
}

impl SlurmExecutor {
    /// Opens a new or an interrupted sweep in `work_directory`.
    pub fn open(options: &SlurmOptions, work_directory: &Path, max_running: usize) -> Result<Self> {
        let spool = Spool::create(&work_directory.join(SPOOL_DIRECTORY))?;
        let journal_path = work_directory.join(JOURNAL_FILE);
        let journal = File::options().append(true).create(true).open(&journal_path)?;
        let has_hung_up = Arc::default();
        signal_hook::flag::register(SIGHUP, Arc::clone(&has_hung_up))?;
        Ok(Self {
            options: options.clone(),
            work_directory: work_directory.into(),
            spool,
            max_running,
            last_request_id: 0,
            in_flight: BTreeMap::new(),
            round: None,
            journal,
            journaled_ids: fs::read_to_string(&journal_path)?
                .lines()
                .flat_map(str::parse)
                .collect(),
            trial_runner: Arc::new(SlurmTrialRunner::new(options, work_directory)?),
            has_hung_up,
        })
    }

    fn get_launch_directory(&self, id: RequestId) -> PathBuf {
        self.work_directory.join(format!("launch-{id}"))
    }
}

impl Executor for SlurmExecutor {
    fn in_flight_count(&self) -> usize {
        self.in_flight.len()
    }

    fn has_capacity(&self) -> bool {
        self.round.is_none() && self.in_flight.len() < self.max_running.max(MIN_ROUND_CAPACITY)
    }

    fn submit_launch(
        &mut self,
        options: &LaunchOptions,
        base_config: &Config,
        plan: Plan,
    ) -> Result<()> {
        self.last_request_id += 1;
        let id = self.last_request_id;
        let request = LaunchRequest {
            options,
            directory: &self.get_launch_directory(id),
            config: &plan.build_config(base_config),
            schedule: &plan.forced,
        };
        self.spool.write_request(id, Some(request))?;
        self.in_flight.insert(id, plan);
        Ok(())
    }

    fn wait_for_launch(&mut self, report_status: StatusCallback) -> Result<Option<FinishedLaunch>> {
        let ids: Vec<RequestId> = self.in_flight.keys().copied().collect();
        let Some(first_id) = ids.first() else { return Ok(None) };
        let round = self.round.get_or_insert_with(|| {
            let kind = JobKind::Array { max_running: self.max_running };
            BatchJob::new(&self.options, &first_id.to_string(), self.spool.clone(), kind)
        });
        let journaled_id = self.journaled_ids.iter().copied().find(|id| ids.contains(id));
        let completed_id = match journaled_id {
            Some(id) => Some(id),
            None => round.wait_for_response(&ids, report_status)?,
        };
        let Some(id) = completed_id else { return Ok(None) };
        let record = self.spool.read_response(id)?.context(SlurmError::EmptyResponse(id))?;
        if journaled_id.is_none() {
            self.journal
                .write_all(format!("{id}\n").as_bytes())
                .context(SlurmError::WriteJournal)?;
        }
        let plan = self.in_flight.remove(&id).expect("the id is one of those in flight");
        if self.in_flight.is_empty() {
            self.round = None;
        }
        Ok(Some(FinishedLaunch { plan, directory: self.get_launch_directory(id), record }))
    }

    fn get_trial_runner(&self) -> Arc<dyn LaunchRunner> {
        self.trial_runner.clone()
    }

    fn prepare_trials(&mut self, report_status: StatusCallback) -> Result<()> {
        // With `--jobs 1`, launches may share files, so a trial must not overlap another launch.
        if self.max_running == 1
            && let Some(round) = &mut self.round
        {
            round.wait_until_finished(report_status)?;
        }
        self.trial_runner.ping_worker(report_status)
    }

    fn cancel_launches(&mut self) {
        self.in_flight.clear();
        if let Some(round) = &self.round {
            round.cancel_tasks();
        }
    }
}

impl Drop for SlurmExecutor {
    fn drop(&mut self) {
        if !self.has_hung_up.load(Relaxed) {
            self.cancel_launches();
        }
        self.trial_runner.cancel_if_submitted();
    }
}
