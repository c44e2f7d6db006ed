//! Explains a failure in sentences that name source lines.
//!
//! - `case`: the whole explanation. `sentence`: its stored and printed form.
//! - `decisions`: races and divergences. `outcome`: what one decision selected.
//! - `ranks`: blocked calls, check failures and aborts.

mod case;
mod decisions;
mod outcome;
mod ranks;
mod sentence;

pub use case::explain_case;
pub use decisions::{explain_divergence, find_misses};
pub use ranks::{explain_blocked_ranks, explain_check_failures, format_blocked_ranks};
pub use sentence::{Sentence, render_sentences};
