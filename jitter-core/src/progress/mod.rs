//! How a rank waits, so that its deferred receives keep making progress (rule 3).
//!
//! - `wait_target`: what it waits for.
//! - `deferred`: serves and posts the deferred receives.
//! - `blocking`: the polling loop that replaces a blocking call, and native calls.
//! - `polling`: the program's own polls.
//! - `idle`, `stall`: what it publishes and reports when a wait lasts.

mod blocking;
mod deferred;
mod idle;
mod polling;
mod stall;
mod wait_target;

pub use blocking::{
    await_forced_sources, block_until, call_natively, can_block_natively, complete_natively,
    flush_deferred, spin_briefly,
};
pub use deferred::{post_all_deferred, serve_deferred};
pub use polling::{ProgramPoll, answer_poll};
pub use stall::report_stall;
pub use wait_target::WaitTarget;
