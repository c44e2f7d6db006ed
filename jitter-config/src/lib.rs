//! jitter's config.
//!
//! - `precedence`: which file and which seed apply, for the command and for a rank.
//! - `parse`: reads and validates a file. `error`: messages that name line, key and correction.
//! - `schema`: every key, its default and its meaning. `preset`: alternative defaults.
//! - `values`: the syntax of durations, seeds, fractions, ranges and call names.
#![forbid(unsafe_code)]

mod error;
mod parse;
mod precedence;
mod preset;
mod schema;
mod values;

pub use error::ConfigError;
pub use parse::DEFAULT_FILE;
pub use precedence::{CONFIG_VAR, FORWARDED_CONFIG_VAR, SEED_VAR, get_rank_config_path};
pub use preset::Preset;
pub use schema::*;
pub use values::{CallName, ConfigDuration, InclusiveRange, Seed, Share};
