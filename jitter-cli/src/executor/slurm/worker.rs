//! What a sweep's batch jobs run on the compute node.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::client;
use super::error::SlurmError;
use super::spool::{RequestId, Spool, StoredRequest};
use crate::executor::local::LocalRunner;
use crate::process::is_interrupted;
use crate::storage::{Launch, LaunchRecord};
use crate::termination::Termination;

/// A worker that serves a spool exits after this long without a request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How much later than the ranks this process may receive Slurm's signal.
const MAX_SIGNAL_DELAY: Duration = Duration::from_secs(5);

pub struct Worker {
    spool: Spool,
    is_success: fn(&Launch) -> bool,
}

impl Worker {
    /// A launch that satisfies `is_success` is accepted without asking Slurm about preemption.
    pub fn new(spool_directory: PathBuf, is_success: fn(&Launch) -> bool) -> Self {
        Self { spool: Spool { directory: spool_directory }, is_success }
    }

    /// Handles the one of `ids` that belongs to this task of the array.
    pub fn run_array_task(&self, ids: &[RequestId]) -> Result<()> {
        let index =
            std::env::var("SLURM_ARRAY_TASK_ID").ok().and_then(|index| index.parse::<usize>().ok());
        let id = *index.and_then(|index| ids.get(index)).context(SlurmError::NotAnArrayTask)?;
        // Slurm may requeue a task that has already finished.
        if self.spool.list_completed()?.contains(&id) { Ok(()) } else { self.handle_request(id) }
    }

    /// Handles requests as they arrive.
    pub fn serve_requests(&self) -> Result<()> {
        let mut idle_since = Instant::now();
        while idle_since.elapsed() < IDLE_TIMEOUT && !is_interrupted() {
            if let Some(&id) = self.spool.list_pending()?.first() {
                self.handle_request(id)?;
                idle_since = Instant::now();
            } else {
                std::thread::sleep(POLL_INTERVAL);
            }
        }
        Ok(())
    }

    /// A launch that Slurm disturbed gets no response, so it is retried and is never a finding.
    fn handle_request(&self, id: RequestId) -> Result<()> {
        let Some(request) = self.spool.read_request(id)? else {
            return self.spool.write_response(id, Ok(None));
        };
        let result = self.execute_request(request);
        let is_success = result.as_ref().is_ok_and(|&(_, is_success)| is_success);
        ensure!(is_success || !was_disturbed(), SlurmError::Preempted);
        self.spool.write_response(id, result.map(|(record, _)| Some(record)))
    }

    /// Also returns whether the launch succeeded. A launch that tested nothing is an error.
    fn execute_request(&self, request: StoredRequest) -> Result<(LaunchRecord, bool)> {
        let directory = request.directory.clone();
        let record = request.execute_with(&LocalRunner)?;
        let is_success = record.termination != Termination::Cancelled
            && (self.is_success)(&Launch::from_record(&directory, &record)?);
        Ok((record, is_success))
    }
}

/// Slurm may signal the ranks before this process, but it records the reason before either.
fn was_disturbed() -> bool {
    let job_id = std::env::var("SLURM_JOB_ID").unwrap_or_default();
    let was_disturbed = client::was_job_disturbed(&job_id).unwrap_or_else(|_| {
        std::thread::sleep(MAX_SIGNAL_DELAY);
        false
    });
    was_disturbed || is_interrupted()
}
