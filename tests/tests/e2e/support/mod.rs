//! The test harness, and helpers that several test modules share.

mod concurrency;
mod context;
mod howto_page;
mod load;
mod output;
mod processes;
mod product;
mod requirement;
mod snapshot;
pub mod sources;
mod suite;

pub use context::{TestContext, build_jitter_command};
pub use howto_page::extract_howto_page;
pub use load::CpuLoad;
pub use output::CommandOutput;
pub use processes::{list_processes_in, wait_until};
pub use product::{build_fault_library, jitter_path, library_path};
pub use requirement::Requirement;
pub use snapshot::{assert_snapshot, describe_json_shape, replace_patterns};
pub use suite::Suite;
