//! The directory of a launch: `launch.json`, its output, and the traces of each of its MPI jobs.
//!
//! - `launch`: all of that, loaded. `record`: `launch.json`. `traces`, `output`: the other files.
//! - `markers`: the files that report a stopped or an uninstrumented job.
//! - `json`: versioned files. `directory`: numbered and temporary directories.

mod directory;
mod json;
mod launch;
mod markers;
mod output;
mod record;
mod traces;

pub use directory::{
    create_numbered_directory, create_scratch_directory, list_numbered_directories,
};
pub use json::{read_json, write_json};
pub use launch::{Launch, NoRanksError};
pub use markers::{StopReason, read_stop_reason, write_uninstrumented_marker};
pub use output::{OutputStream, get_output_copy_path, read_output_tail, read_stream_tail};
pub use record::{CommandSpec, LaunchRecord};
pub use traces::{load_config, load_executions, load_seed, read_headers};
