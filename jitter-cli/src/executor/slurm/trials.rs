//! The launches that confirm and shrink a finding. Each depends on the previous one, so they share
//! one batch job, which waits in the queue once.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::job::{BatchJob, JobKind};
use super::options::SlurmOptions;
use super::spool::{RequestId, Spool};
use crate::executor::interface::{LaunchRequest, LaunchRunner, StatusCallback};
use crate::storage::{LaunchRecord, create_numbered_directory};
use crate::termination::Termination;

/// Starts the name of the spool, and so is part of the job's name.
const SPOOL_PREFIX: &str = "trials";

struct TrialJob {
    job: BatchJob,
    last_request_id: Option<RequestId>,
}

pub struct SlurmTrialRunner(Mutex<TrialJob>);

impl SlurmTrialRunner {
    pub fn new(options: &SlurmOptions, work_directory: &Path) -> Result<Self> {
        let directory = create_numbered_directory(work_directory, SPOOL_PREFIX)?;
        let label = directory.file_name().unwrap_or_default().to_string_lossy();
        let job = BatchJob::new(options, &label, Spool::create(&directory)?, JobKind::Server);
        Ok(Self(Mutex::new(TrialJob { job, last_request_id: None })))
    }

    fn lock_job(&self) -> MutexGuard<'_, TrialJob> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns `None` for a ping, and after an interruption.
    fn send_request(
        &self,
        request: Option<LaunchRequest>,
        report_status: StatusCallback,
    ) -> Result<Option<LaunchRecord>> {
        let TrialJob { job, last_request_id } = &mut *self.lock_job();
        let id = *last_request_id.insert(last_request_id.unwrap_or(0) + 1);
        job.spool.write_request(id, request)?;
        match job.wait_for_response(&[id], report_status)? {
            Some(id) => job.spool.read_response(id),
            None => Ok(None),
        }
    }

    /// Waits until the job is running.
    pub fn ping_worker(&self, report_status: StatusCallback) -> Result<()> {
        self.send_request(None, report_status).map(drop)
    }

    pub fn cancel_if_submitted(&self) {
        let trial_job = self.lock_job();
        if trial_job.last_request_id.is_some() {
            trial_job.job.cancel_tasks();
        }
    }
}

impl LaunchRunner for SlurmTrialRunner {
    fn run_launch(
        &self,
        request: LaunchRequest,
        _is_cancelled: &dyn Fn() -> bool,
    ) -> Result<LaunchRecord> {
        let record = self.send_request(Some(request), &|_| {})?;
        Ok(record.unwrap_or_else(|| {
            LaunchRecord::new(request.options.command.clone(), Termination::Cancelled)
        }))
    }
}
