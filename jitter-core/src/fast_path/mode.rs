//! Which calls of a rank can take the fast path.

use crate::backend::MpiBackend;
use crate::state::RankState;

/// Each mode also lets polls use the [`PollWindow`](crate::PollWindow).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FastPathMode {
    /// Messages take the general path.
    PollsOnly,
    /// The rank only records its wildcard decisions: the `record_` functions apply.
    Recording,
    /// The rank perturbs a share of its calls, and keeps the node's state current for the rest:
    /// the `try_` functions apply.
    Sampling,
}

/// `None` if the rank has no use for a fast path.
pub fn select_mode<B: MpiBackend>(state: &RankState<B>) -> Option<FastPathMode> {
    if state.threads.is_multiple || !(state.is_polling || state.recorder.records_decisions()) {
        return None;
    }
    Some(if state.recorder.records_operations() {
        FastPathMode::PollsOnly
    } else if !state.is_polling {
        FastPathMode::Recording
    } else if state.scheduler.is_sampling() && !B::get_quirks().has_stacked_tool {
        // Another tool should see the calls that the program made.
        FastPathMode::Sampling
    } else {
        FastPathMode::PollsOnly
    })
}
