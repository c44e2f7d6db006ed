//! Confirms, shrinks, explains and stores a failure.
//!
//! - `record`: `finding.json`. `layout`: the directories of sweeps and findings.
//! - `explain`: the explanation, in sentences that name source lines.
//! - `investigate`: the trials that confirm and shrink a `case`. `reproducer` runs each trial.
//! - `evidence`: whether the schedule decides a failure. `noise`: the same for a difference in
//!   output.
//! - `recurrence`: whether a replay repeated a stored finding.

mod case;
mod evidence;
pub mod explain;
mod investigate;
pub mod layout;
mod noise;
mod record;
mod recurrence;
mod reproducer;

pub use case::FailureCase;
pub use evidence::{Evidence, FailureRate};
pub use investigate::{investigate_case, reproduce_with_cause};
pub use noise::{DifferenceVerdict, verify_difference};
pub use record::{CoveragePoint, Finding, RequiredDecision, format_site_key};
pub use recurrence::ReplayedFinding;
pub use reproducer::{Reproducer, plan_replay};
