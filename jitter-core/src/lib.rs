//! Everything that a rank decides, generic over an [`MpiBackend`](backend::MpiBackend).
//!
//! Each module uses only those in the rows below it:
//!
//! | Modules | Job |
//! |---|---|
//! | [`fast_path`] | Calls that are recorded but not perturbed |
//! | [`calls`], [`collectives`], [`finalize`], [`fallback`] | One function for each MPI call |
//! | `progress`, `admission` | The polling loop and stalls; the scope and delays |
//! | `completion`, `recording` | The completion hook; trace events |
//! | [`state`] | The state of a rank, and the guard that gives access to it |
//! | `requests`, [`communicators`], `threads` | Its tables |
//! | [`matching`], [`quiescence`] | Legal matches; idle nodes and deadlocks |
//! | [`scheduler`], [`strategy`], `budget` | Which calls are perturbed, and how |
//! | [`backend`], [`recorder`], [`fault`] | The interface to the MPI and the process |
//!
//! The numbered rules are those of `docs/legality.md`.
#![forbid(unsafe_code)]

mod admission;
pub mod backend;
mod budget;
pub mod calls;
pub mod collectives;
pub mod communicators;
mod completion;
pub mod fallback;
pub mod fast_path;
pub mod fault;
pub mod finalize;
mod hold_kind;
pub mod matching;
mod poll_window;
mod progress;
pub mod quiescence;
pub mod recorder;
mod recording;
mod requests;
pub mod scheduler;
pub mod state;
pub mod strategy;
#[cfg(test)]
mod test_support;
mod threads;

pub use admission::{LocatedCall, begin_call, find_call_site};
pub use hold_kind::HoldKind;
pub use poll_window::PollWindow;
pub use threads::ThreadKey;
