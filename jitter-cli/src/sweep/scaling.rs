//! Scales the time limits of holds and launches to the program's own run time.

use std::time::Duration;

use jitter_config::{Config, ConfigDuration};

use crate::executor::MAX_INACTIVITY_TIMEOUT;

/// A time limit that grows linearly with the run time of a launch.
struct LinearLimit {
    base_seconds: f64,
    factor: f64,
}

impl LinearLimit {
    fn scale_to(&self, launch_seconds: f64) -> Duration {
        Duration::from_secs_f64(self.base_seconds + self.factor * launch_seconds)
    }
}

const FORCED_DECISION_TIMEOUT: LinearLimit = LinearLimit { base_seconds: 2.0, factor: 3.0 };
const DEADLINE_GRACE_PERIOD: LinearLimit = LinearLimit { base_seconds: 2.0, factor: 2.0 };
/// A launch that was terminated as inactive may only have needed longer.
const INACTIVITY_BACKOFF: f64 = 6.0;
const MIN_SHRINK_TIME: Duration = Duration::from_secs(30);
/// The default time for shrinking suffices for this many launches.
const SHRINK_LAUNCH_COUNT: f64 = 20.0;

/// Scales the hold limits that `user_config` leaves at their defaults.
pub fn scale_config(user_config: &Config, launch_seconds: f64) -> Config {
    let defaults = Config::default();
    let launch_time = Duration::from_secs_f64(launch_seconds);
    let mut config = user_config.clone();
    if config.recv.max_hold == defaults.recv.max_hold {
        config.recv.max_hold = config.recv.max_hold.max(ConfigDuration(launch_time));
    }
    if config.budget.base == defaults.budget.base {
        config.budget.base.0 += launch_time;
    }
    config.steer.get_or_insert_default().forced_timeout =
        ConfigDuration(FORCED_DECISION_TIMEOUT.scale_to(launch_seconds));
    config
}

pub fn scale_grace_period(launch_seconds: f64) -> Duration {
    DEADLINE_GRACE_PERIOD.scale_to(launch_seconds)
}

pub fn scale_inactivity_timeout(launch_seconds: f64) -> Duration {
    Duration::from_secs_f64(INACTIVITY_BACKOFF * launch_seconds).min(MAX_INACTIVITY_TIMEOUT)
}

pub fn scale_shrink_time(launch_seconds: f64) -> Duration {
    Duration::from_secs_f64(SHRINK_LAUNCH_COUNT * launch_seconds).max(MIN_SHRINK_TIME)
}
