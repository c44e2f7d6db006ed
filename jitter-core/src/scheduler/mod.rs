//! One rank's policy: which calls are perturbed, and how.
//!
//! - `policy`: the [`Scheduler`], its scope and its draws.
//! - `hold`: when a decision with candidates is made.
//! - `polls`: when a test or nonblocking probe answers "not yet".
//! - `streak`: which polls are sampled.
//! - `rotation`: which of several polls succeeds first.
//! - `delays`: how late a send or a collective starts.

mod delays;
mod hold;
mod policy;
mod polls;
mod rotation;
mod streak;

pub(crate) use delays::Delay;
pub use hold::{PendingDecision, PollContext};
pub use policy::{Scheduler, SchedulerSetup, ScopeQuery};
pub(crate) use polls::PollAnswer;
pub(crate) use rotation::{PollRotation, RotatingPoll};
pub(crate) use streak::MissStreak;
