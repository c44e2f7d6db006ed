//! The exit statuses. `jitter run` otherwise forwards the job's own.

use crate::console::log;
use crate::error::UsageError;

/// Nothing was found.
pub const CLEAN: u8 = 0;
/// There is a finding.
pub const FINDING: u8 = 1;
/// The command line or the config is invalid.
pub const USAGE: u8 = 2;
/// The program could not be tested. Every other error maps to this, so none looks like a pass.
pub const UNTESTED: u8 = 3;

/// Prints `error`, and returns its exit status.
pub fn report_error(error: &anyhow::Error) -> u8 {
    log!("{error:#}");
    if error.is::<UsageError>() || error.is::<jitter_config::ConfigError>() {
        USAGE
    } else {
        UNTESTED
    }
}
