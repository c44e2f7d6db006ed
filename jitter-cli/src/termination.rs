//! How a launch terminated.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Termination {
    Exit(i32),
    Signal(i32),
    /// The layer proved a deadlock.
    Deadlock,
    /// The watchdog terminated it after this many seconds, as a suspected hang.
    TimedOut(f64),
    /// It timed out, and this rank had already died.
    RankDied(u32),
    Cancelled,
    /// It timed out after this many seconds, but was making progress or was delayed by the layer.
    #[serde(rename = "cut_short")]
    TooSlow(f64),
    /// The sweep's `--time` expired.
    #[serde(rename = "out_of_time")]
    DeadlineExpired {
        /// Whether the launch looked like a hang by then.
        #[serde(rename = "stalled")]
        is_stalled: bool,
    },
}

impl Termination {
    pub const SUCCESS: Self = Self::Exit(0);

    /// Whether the cause was external, so that the launch says nothing about the program.
    pub fn is_external(self) -> bool {
        matches!(self, Self::Cancelled | Self::DeadlineExpired { .. })
    }
}

impl From<ExitStatus> for Termination {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or(0)), Self::Exit)
    }
}

/// A predicate for the subject "the command".
impl fmt::Display for Termination {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(formatter, "exited with status {status}"),
            Self::Signal(signal) => write!(formatter, "was killed by signal {signal}"),
            Self::Deadlock => formatter.write_str("deadlocked"),
            Self::TimedOut(seconds) | Self::TooSlow(seconds) => {
                write!(formatter, "was still running after {seconds:.1} s")
            }
            Self::RankDied(rank) => write!(formatter, "hung after rank {rank} had died"),
            Self::Cancelled => formatter.write_str("was interrupted"),
            Self::DeadlineExpired { .. } => {
                formatter.write_str("was still running when --time ran out")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_names_are_stable() {
        for (termination, expected) in [
            (Termination::TooSlow(1.5), r#"{"cut_short":1.5}"#),
            (
                Termination::DeadlineExpired { is_stalled: true },
                r#"{"out_of_time":{"stalled":true}}"#,
            ),
            (Termination::RankDied(2), r#"{"rank_died":2}"#),
        ] {
            assert_eq!(serde_json::to_string(&termination).unwrap(), expected);
        }
    }
}
