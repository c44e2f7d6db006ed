//! A batch job, resubmitted until its requests have responses.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::client::{self, TaskCounts};
use super::error::SlurmError;
use super::options::SlurmOptions;
use super::spool::{RequestId, Spool};
use crate::console::log;
use crate::executor::interface::StatusCallback;
use crate::process::is_interrupted;
use crate::text::{format_count, read_file_tail, sanitize_text};

/// The number of consecutive submissions that may end without a response.
const MAX_ATTEMPTS: u32 = 4;
const SPOOL_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The controller serves a whole cluster, so queries back off exponentially.
const MIN_QUERY_INTERVAL: Duration = Duration::from_secs(1);
const MAX_QUERY_INTERVAL: Duration = Duration::from_secs(30);
const QUERY_BACKOFF: f32 = 1.3;
/// How long the controller may be unreachable.
const MAX_OUTAGE: Duration = Duration::from_secs(600);
const MAX_LOG_TAIL_BYTES: usize = 1000;

#[derive(Clone, Copy)]
pub enum JobKind {
    /// One task for each request.
    Array { max_running: usize },
    /// One task that serves every request.
    Server,
}

pub struct BatchJob {
    pub spool: Spool,
    sbatch_arguments: Vec<String>,
    name: String,
    kind: JobKind,
    attempt_count: u32,
    next_query_time: Instant,
    query_interval: Duration,
    last_reply_time: Option<Instant>,
    reported_counts: TaskCounts,
}

impl BatchJob {
    /// The job of a sweep whose name ends in `label`. After a resume, it may already be queued.
    pub fn new(options: &SlurmOptions, label: &str, spool: Spool, kind: JobKind) -> Self {
        Self {
            spool,
            sbatch_arguments: options.sbatch_arguments.clone(),
            name: format!("{}-{label}", options.job_name_prefix),
            kind,
            attempt_count: 0,
            next_query_time: Instant::now(),
            query_interval: MIN_QUERY_INTERVAL,
            last_reply_time: None,
            reported_counts: TaskCounts::default(),
        }
    }

    /// Waits until one of `ids` has a response, and returns it. `None` after an interruption.
    pub fn wait_for_response(
        &mut self,
        ids: &[RequestId],
        report_status: StatusCallback,
    ) -> Result<Option<RequestId>> {
        while !is_interrupted() {
            // Query the queue first: a task writes its response and then exits.
            let has_left_queue = self.poll_queue(report_status)?;
            let completed = self.spool.list_completed()?;
            if let Some(&id) = ids.iter().find(|id| completed.contains(id)) {
                self.attempt_count = 0;
                self.query_interval = MIN_QUERY_INTERVAL;
                self.next_query_time =
                    self.next_query_time.min(Instant::now() + MIN_QUERY_INTERVAL);
                return Ok(Some(id));
            }
            if has_left_queue {
                self.submit_requests(ids, report_status)?;
            }
            std::thread::sleep(SPOOL_POLL_INTERVAL);
        }
        Ok(None)
    }

    /// Waits until the job has left the queue.
    pub fn wait_until_finished(&mut self, report_status: StatusCallback) -> Result<()> {
        while !is_interrupted() && !self.poll_queue(report_status)? {
            std::thread::sleep(SPOOL_POLL_INTERVAL);
        }
        Ok(())
    }

    pub fn cancel_tasks(&self) {
        if let Err(error) = client::cancel_job(&self.name) {
            log!("{error:#}; end the job with: scancel --name {}", self.name);
        }
    }

    /// Queries the controller if a query is due. Returns true if that shows no task of the job.
    fn poll_queue(&mut self, report_status: StatusCallback) -> Result<bool> {
        if Instant::now() < self.next_query_time {
            return Ok(false);
        }
        self.next_query_time = Instant::now() + self.query_interval;
        self.query_interval = MAX_QUERY_INTERVAL.min(self.query_interval.mul_f32(QUERY_BACKOFF));
        let counts = match client::count_tasks(&self.name) {
            Ok(counts) => counts,
            Err(error) if self.last_reply_time.is_some_and(|time| time.elapsed() < MAX_OUTAGE) => {
                report_status(&format!("{error:#}; trying again"));
                return Ok(false);
            }
            Err(error) => return Err(error),
        };
        self.last_reply_time = Some(Instant::now());
        if !counts.is_empty() && counts != self.reported_counts {
            report_status(&format!(
                "{}: {} running, {} waiting",
                self.name, counts.running, counts.pending
            ));
            self.reported_counts = counts;
        }
        Ok(counts.is_empty())
    }

    fn submit_requests(&mut self, ids: &[RequestId], report_status: StatusCallback) -> Result<()> {
        let log_path = self.spool.directory.join(format!("{}.log", self.name));
        ensure!(
            self.attempt_count < MAX_ATTEMPTS,
            SlurmError::TooManyAttempts {
                job_name: self.name.clone(),
                attempt_count: self.attempt_count,
                spool_directory: self.spool.directory.clone(),
                log_tail: sanitize_text(read_file_tail(&log_path, MAX_LOG_TAIL_BYTES).trim_end()),
            }
        );
        self.attempt_count += 1;
        let mut sbatch_arguments = self.sbatch_arguments.clone();
        sbatch_arguments.extend([
            format!("--job-name={}", self.name),
            format!("--output={}", log_path.to_string_lossy().replace('%', "%%")),
            "--open-mode=append".into(),
        ]);
        let mut argv: Vec<String> = vec![
            std::env::current_exe()?.to_string_lossy().into(),
            "task".into(),
            self.spool.directory.to_string_lossy().into(),
        ];
        let purpose = match self.kind {
            JobKind::Server => "confirming and shrinking".into(),
            JobKind::Array { max_running } => {
                sbatch_arguments.push(format!("--array=0-{}%{max_running}", ids.len() - 1));
                argv.extend(ids.iter().map(RequestId::to_string));
                format_count(ids.len(), "launch")
            }
        };
        let job_id = client::submit_job(&sbatch_arguments, &argv)?;
        report_status(&format!("submitted Slurm job {job_id} for {purpose}"));
        Ok(())
    }
}
