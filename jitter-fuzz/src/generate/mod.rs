//! Generates programs that are correct, and free of deadlock under every legal schedule.
//!
//! [`sample`] produces a [`Plan`]: messages and collectives on one sequence of numbered steps, each
//! with preferences for the calls that implement it. [`lower`] applies the preferences that
//! [`endpoints`] proves safe, and [`requests`] inserts the completion calls. Any subset of a plan's
//! items is a valid plan, which keeps shrinking simple.
//!
//! Freedom from deadlock follows by induction over the steps. A call of step *t* blocks only if it
//! completes whenever all ranks reach step *t*, without buffering and under any wildcard matching.

mod endpoints;
mod lower;
mod plan;
mod queue;
mod requests;
mod sample;
mod test_case;

pub(crate) use plan::{CallPreferences, Plan, PlanItem};
pub(crate) use test_case::TestCase;
