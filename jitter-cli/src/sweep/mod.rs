//! The loop of launches.
//!
//! - `spec`: starts or resumes a sweep, and cleans up after it. `merge`: combines shards.
//! - `driver`: the loop. `evaluate`: what each launch shows. `triage`: groups failures into
//!   findings.
//! - `state`: what those three share. `options`: the user's options. `scaling`: adaptive time
//!   limits.
//! - `shard`: one part of a divided search. `independence`: detects state shared between launches.
//! - `untested`: what has no verdict. `progress`: output on the way.
//! - `summary`: the result, which `summary_text` and `export` format. `coverage`: its phrases.

mod coverage;
mod driver;
mod error;
mod evaluate;
mod export;
mod independence;
mod merge;
mod options;
mod progress;
mod scaling;
mod shard;
mod spec;
mod state;
mod summary;
mod summary_text;
mod triage;
mod untested;

pub use export::{export_json, export_junit};
pub use merge::merge_shards;
pub use options::{SweepOptions, UNLIMITED_LAUNCHES};
pub use shard::Shard;
pub use spec::SweepSpec;
pub use summary::Summary;
pub use summary_text::format_summary;
