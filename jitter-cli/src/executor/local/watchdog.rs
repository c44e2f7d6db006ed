//! Decides when a running launch must be terminated, from the headers of its traces.

use std::path::Path;
use std::time::{Duration, Instant};

use jitter_config::{Config, Strategy, TraceDetail};
use jitter_trace::{HeaderField, HeaderFlag, RankHeader, WaitState};

use super::activity::{ActivitySample, has_exited};
use crate::executor::timeout::{
    MAX_INACTIVITY_TIMEOUT, Timeout, WatchdogOptions, get_unbudgeted_send_delay,
};
use crate::process::ProcessTree;
use crate::storage::{load_executions, read_headers};
use crate::termination::Termination;

/// The interval between checks is the elapsed time over this divisor, within the bounds below.
const CHECK_INTERVAL_DIVISOR: u32 = 10;
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(250);
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(3);
const MIN_CHECKS_PER_FIXED_TIMEOUT: u32 = 8;
/// The traces are first loaded after this long without progress, and again whenever that time has
/// grown by [`STALL_BACKOFF`].
const FIRST_STALL_THRESHOLD: Duration = Duration::from_secs(3);
const STALL_BACKOFF: u32 = 5;
/// The inactivity timeout when all ranks wait in the layer, where none can be asleep or in I/O.
const MAX_MUTUAL_WAIT: Duration = Duration::from_secs(60);
/// Progress extends a scaled timeout by at most this factor.
const MAX_PROGRESS_EXTENSION: u32 = 10;
/// A command may wait for its first job for this multiple of a scaled timeout.
const MAX_QUEUE_EXTENSION: u32 = 100;
/// Progress does not extend a scaled timeout after this fraction of it without progress.
const MAX_EXTENDED_IDLE_FRACTION: f64 = 0.5;
/// Progress beyond this multiple of the expected progress, plus the slack, indicates a livelock.
const LIVELOCK_FACTOR: u64 = 10;
const LIVELOCK_SLACK: u64 = 100;
/// At the deadline, a launch is stalled if it was idle for this fraction of the grace period.
const MIN_STALLED_GRACE_FRACTION: f64 = 0.75;
/// A launch that timed out was only slow if it was idle for less than this fraction of its time,
const MAX_SLOW_IDLE_FRACTION: f64 = 0.25;
/// or if the layer may have added more than this fraction of its time.
const MIN_SLOW_ADDED_FRACTION: f64 = 0.1;

/// The state of a launch at one check.
struct Observation {
    /// By job.
    headers: Vec<Vec<RankHeader>>,
    elapsed: Duration,
    /// The time since the last progress.
    idle_time: Duration,
    /// The time that the ranks have spent in holds and delays.
    added_time: Duration,
    /// Whether the launch has made far more progress than a passing one, or none is known.
    may_be_livelock: bool,
}

impl Observation {
    fn has_jobs(&self) -> bool {
        !self.headers.is_empty()
    }
}

pub struct Watchdog<'a> {
    directory: &'a Path,
    timeout: Timeout,
    options: &'a WatchdogOptions,
    config: &'a Config,
    start_time: Instant,
    /// How long the command ran before it started a job.
    queue_time: Duration,
    next_check_time: Instant,
    /// The sum of the counters that show progress.
    counter_sum: u64,
    last_progress_time: Instant,
    last_computation_time: Instant,
    last_activity: Option<ActivitySample>,
    stall_threshold: Duration,
}

impl<'a> Watchdog<'a> {
    pub fn new(
        directory: &'a Path,
        timeout: Timeout,
        options: &'a WatchdogOptions,
        config: &'a Config,
    ) -> Self {
        let start_time = Instant::now();
        Self {
            directory,
            timeout,
            options,
            config,
            start_time,
            queue_time: Duration::ZERO,
            next_check_time: start_time,
            counter_sum: 0,
            last_progress_time: start_time,
            last_computation_time: start_time,
            last_activity: None,
            stall_threshold: FIRST_STALL_THRESHOLD,
        }
    }

    /// The reason to terminate the launch now, if there is one.
    pub fn check_launch(&mut self, tree: &ProcessTree) -> Option<Termination> {
        let now = Instant::now();
        let is_enabled =
            !matches!(self.timeout, Timeout::None) || self.config.trace_detail == TraceDetail::Full;
        if !is_enabled || now < self.next_check_time {
            return None;
        }
        self.schedule_next_check(now);
        let observation = self.observe_launch(now);
        if let Some(deadline) = self.options.deadline
            && now >= deadline.time + deadline.grace_period
        {
            let is_idle =
                observation.idle_time > deadline.grace_period.mul_f64(MIN_STALLED_GRACE_FRACTION);
            let is_stalled = observation.has_jobs() && (observation.may_be_livelock || is_idle);
            return Some(Termination::DeadlineExpired { is_stalled });
        }
        if observation.idle_time >= self.stall_threshold
            && observation.has_jobs()
            && self.detect_deadlock(&observation)
        {
            return Some(Termination::Deadlock);
        }
        self.has_timed_out(tree, &observation).then(|| self.classify_timeout(&observation))
    }

    fn schedule_next_check(&mut self, now: Instant) {
        let interval = (now - self.start_time) / CHECK_INTERVAL_DIVISOR;
        let mut time = now + interval.clamp(MIN_CHECK_INTERVAL, MAX_CHECK_INTERVAL);
        if let Timeout::Fixed(timeout) = self.timeout {
            time = time
                .min(now + timeout / MIN_CHECKS_PER_FIXED_TIMEOUT)
                .min(self.start_time + timeout);
        }
        if let Some(deadline) = self.options.deadline {
            time = time.min(deadline.time + deadline.grace_period);
        }
        self.next_check_time = time;
    }

    fn observe_launch(&mut self, now: Instant) -> Observation {
        let headers = read_headers(self.directory);
        let sum_counter =
            |field| headers.iter().flatten().map(|header| header.get(field)).sum::<u64>();
        let progress = sum_counter(HeaderField::ProgressCount);
        let added_nanos = sum_counter(HeaderField::AddedNanos);
        let counter_sum = progress + added_nanos + headers.len() as u64;
        if counter_sum != self.counter_sum {
            self.counter_sum = counter_sum;
            self.last_progress_time = now;
            self.last_computation_time = now;
            self.last_activity = None;
        }
        Observation {
            headers,
            elapsed: now - self.start_time,
            idle_time: now - self.last_progress_time,
            added_time: Duration::from_nanos(added_nanos),
            may_be_livelock: (self.options.expected_progress)
                .is_none_or(|expected| progress > LIVELOCK_FACTOR * expected + LIVELOCK_SLACK),
        }
    }

    fn has_timed_out(&mut self, tree: &ProcessTree, observation: &Observation) -> bool {
        let Observation { elapsed, idle_time, may_be_livelock, .. } = *observation;
        match self.timeout {
            Timeout::None => false,
            Timeout::Fixed(timeout) => elapsed >= timeout,
            // A launcher may wait in a queue for far longer than its job takes.
            Timeout::Scaled(timeout)
                if !observation.has_jobs() && self.queue_time < timeout * MAX_QUEUE_EXTENSION =>
            {
                self.queue_time += elapsed;
                self.start_time += elapsed;
                false
            }
            Timeout::Scaled(timeout) => {
                let is_extended = idle_time < timeout.mul_f64(MAX_EXTENDED_IDLE_FRACTION)
                    && !may_be_livelock
                    && elapsed <= timeout * MAX_PROGRESS_EXTENSION;
                elapsed > timeout && !is_extended
            }
            Timeout::Inactivity => {
                idle_time >= FIRST_STALL_THRESHOLD && self.is_inactive(tree, observation)
            }
        }
    }

    fn classify_timeout(&self, observation: &Observation) -> Termination {
        let Observation { elapsed, idle_time, added_time, may_be_livelock, .. } = *observation;
        // After a fatal error a launcher may hang although its job has failed.
        let mut last_job = observation.headers.last().into_iter().flatten();
        if let Some(header) =
            last_job.find(|header| !header.has_flag(HeaderFlag::Finalized) && has_exited(header))
        {
            return Termination::RankDied(header.get(HeaderField::Rank) as u32);
        }
        let is_progressing =
            idle_time < elapsed.mul_f64(MAX_SLOW_IDLE_FRACTION) && !may_be_livelock;
        let is_delayed =
            self.bound_added_time(added_time) > elapsed.mul_f64(MIN_SLOW_ADDED_FRACTION);
        if is_progressing || is_delayed {
            Termination::TooSlow(elapsed.as_secs_f64())
        } else {
            Termination::TimedOut(elapsed.as_secs_f64())
        }
    }

    /// An upper bound on the time that free holds and delays have added, including a delay that is
    /// still in progress. The wait for a forced message counts as the program's own time.
    fn bound_added_time(&self, recorded_time: Duration) -> Duration {
        let slowdown = self.config.steer.as_ref().and_then(|steer| steer.slowdown.as_ref());
        let pause = slowdown.map_or(Duration::ZERO, |slowdown| slowdown.pause.0);
        let max_delay = get_unbudgeted_send_delay(self.config) + pause;
        if self.config.strategy == Strategy::Native && max_delay.is_zero() {
            return Duration::ZERO;
        }
        recorded_time + max_delay
    }

    /// Whether the traces prove that a stall is a deadlock. If not, notifies the stall observer.
    fn detect_deadlock(&mut self, observation: &Observation) -> bool {
        self.stall_threshold = observation.idle_time * STALL_BACKOFF;
        let are_all_waiting = (observation.headers.iter().flatten()).all(|header| {
            header.get_blocked_call().is_some() || header.has_flag(HeaderFlag::Finalized)
        });
        if !are_all_waiting && self.options.stall_observer.is_none() {
            return false;
        }
        let Ok(executions) = load_executions(self.directory) else { return false };
        let is_deadlock = are_all_waiting
            && self.config.hang.abort
            && executions.last().is_some_and(|execution| execution.collective_mismatch.is_some());
        if !is_deadlock && let Some(notify_observer) = &self.options.stall_observer {
            notify_observer(&executions, observation.idle_time);
        }
        is_deadlock
    }

    /// Whether the launch has neither made progress nor computed for the inactivity timeout.
    fn is_inactive(&mut self, tree: &ProcessTree, observation: &Observation) -> bool {
        // A rank may hang inside the MPI's own finalization.
        let mut unfinished: Vec<&RankHeader> = (observation.headers.iter().flatten())
            .filter(|header| {
                header.get_blocked_call().is_some() || !header.has_flag(HeaderFlag::Finalized)
            })
            .collect();
        // Before and between its jobs, a command may wait in a queue.
        let is_between_jobs = unfinished.is_empty();
        unfinished.retain(|header| !has_exited(header));
        let sample = ActivitySample::new(tree, &unfinished);
        if is_between_jobs
            || self.last_activity.as_ref().is_some_and(|earlier| sample.has_computed_since(earlier))
        {
            self.last_computation_time = Instant::now();
        }
        self.last_activity = Some(sample);
        let are_all_in_layer = unfinished.iter().all(|header| {
            header.get_blocked_call().is_some_and(|call| {
                call.state != WaitState::Native || header.has_flag(HeaderFlag::Finalized)
            })
        });
        let max_timeout = if are_all_in_layer { MAX_MUTUAL_WAIT } else { MAX_INACTIVITY_TIMEOUT };
        self.last_computation_time.elapsed() >= self.options.inactivity_timeout.min(max_timeout)
    }
}
