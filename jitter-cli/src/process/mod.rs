//! Process supervision. Nothing here reads a trace.
//!
//! - `supervisor`: runs a command until it exits or must be terminated.
//! - `capture`: stores its output. `tree`: finds and terminates its processes.
//! - `reaper`: terminates them if jitter dies. `signals`: interruption of jitter itself.
//! - `table`: queries of `/proc`.

mod capture;
mod reaper;
mod signals;
mod supervisor;
pub mod table;
mod tree;

pub use capture::is_truncated;
pub use reaper::run_reaper;
pub use signals::{CtrlCAction, install_signal_handlers, is_interrupted};
pub use supervisor::{StdioMode, SupervisedProcess};
pub use tree::{ProcessTree, SETUP_VAR};
