//! Compares a launch's output with the passing launch's.
//!
//! The lines of different ranks interleave freely, so line order is ignored. A line is split into
//! its *values*, the words that hold a digit, and its *template*, the text with `#` for each value.
//! The lines of one template form a table, with one column for each value.
//!
//! - `comparison`: reads outputs and compares them, under the `rules`.
//! - `output`: the lines of one launch, and of several launches of one schedule.
//! - `table`: distinguishes a `difference` from noise. `ignored`: the noise, for the summary.

mod comparison;
mod difference;
mod ignored;
mod output;
mod rules;
mod table;

pub use comparison::Comparison;
pub use ignored::IgnoredValues;
pub use rules::CompareRules;
