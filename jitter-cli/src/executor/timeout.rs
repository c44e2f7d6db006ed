//! The wall-clock limits of a launch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jitter_analysis::execution::Execution;
use jitter_config::Config;
use serde::{Deserialize, Serialize};

use crate::storage::Launch;

/// The range of [`WatchdogOptions::inactivity_timeout`].
const MIN_INACTIVITY_TIMEOUT: Duration = Duration::from_secs(20);
pub const MAX_INACTIVITY_TIMEOUT: Duration = Duration::from_secs(600);
/// A scaled timeout is this base plus a multiple of the passing launch's time.
const SCALED_BASE_SECONDS: f64 = 10.0;
const SCALED_FACTOR: f64 = 10.0;
/// Bounds for a timeout that is computed from a stored, and so untrusted, number.
const MIN_TIMEOUT_SECONDS: f64 = 0.1;
const MAX_TIMEOUT_SECONDS: f64 = 1e9;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Timeout {
    None,
    /// Expires after [`WatchdogOptions::inactivity_timeout`] without MPI progress or computation.
    #[serde(rename = "Standstill")]
    Inactivity,
    /// The user's `--timeout`.
    Fixed(Duration),
    /// Scaled from a passing launch, and extended while the launch makes progress.
    Scaled(Duration),
}

impl Timeout {
    /// The timeout for running the command of `passing` under `config`.
    pub fn from_passing_launch(passing: &Launch, config: &Config) -> Self {
        let operation_count: usize =
            passing.executions.iter().map(Execution::count_operations).sum();
        let delay_seconds =
            get_unbudgeted_send_delay(config).as_secs_f64() * operation_count as f64;
        let seconds = SCALED_BASE_SECONDS + SCALED_FACTOR * passing.seconds + delay_seconds;
        Self::Scaled(Duration::from_secs_f64(seconds.clamp(0.0, MAX_TIMEOUT_SECONDS)))
    }

    /// The timeout for repeating a launch that timed out after `seconds`.
    pub fn from_recorded_seconds(seconds: f64) -> Self {
        Self::Fixed(Duration::from_secs_f64(
            seconds.clamp(MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS),
        ))
    }
}

/// The maximum delay of one send that the budget does not limit.
pub fn get_unbudgeted_send_delay(config: &Config) -> Duration {
    let (_, max_delay) = config.send.get_delay_range();
    if config.send.has_default_delays() { Duration::ZERO } else { max_delay.0 }
}

/// The expiry of `--time`.
#[derive(Clone, Copy)]
pub struct Deadline {
    pub time: Instant,
    /// How much longer a launch that is in flight may run.
    pub grace_period: Duration,
}

/// Receives the traces of a launch that has made no progress for the given time.
pub type StallObserver = dyn Fn(&[Execution], Duration) + Send + Sync;

/// What a watchdog needs besides the [`Timeout`].
#[derive(Clone, Serialize, Deserialize)]
pub struct WatchdogOptions {
    #[serde(rename = "standstill")]
    pub inactivity_timeout: Duration,
    /// The sum of the ranks' progress counters in a passing launch.
    pub expected_progress: Option<u64>,
    #[serde(skip)]
    pub deadline: Option<Deadline>,
    #[serde(skip)]
    pub stall_observer: Option<Arc<StallObserver>>,
}

impl Default for WatchdogOptions {
    fn default() -> Self {
        Self {
            inactivity_timeout: MIN_INACTIVITY_TIMEOUT,
            expected_progress: None,
            deadline: None,
            stall_observer: None,
        }
    }
}
