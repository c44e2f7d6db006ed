//! Launches on this machine.
//!
//! - `pool`: concurrent launches. `runner`: one launch.
//! - `environment`: passes the library and the config to the ranks.
//! - `watchdog`: detects a launch that has run too long. `activity`: whether it still computes.
//! - `outputs`: copies the compared files. `uninstrumented`: finds ranks without the layer.

mod activity;
mod environment;
mod outputs;
mod pool;
mod runner;
mod uninstrumented;
mod watchdog;

pub use pool::LocalExecutor;
pub use runner::LocalRunner;
