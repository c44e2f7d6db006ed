//! The installed MPIs, and test programs compiled for them. The end-to-end tests in `tests/e2e` use
//! this library, and so do unit tests of other crates that need a real MPI.

mod compile;
mod mpi;
mod paths;
mod program;

pub use compile::{is_up_to_date, lock_file};
pub use mpi::{Language, Mpi, list_selected_mpis};
pub use paths::{
    list_sources, path_to_string, profile_directory, read_source, source_path, target_directory,
    workspace_root,
};
pub use program::{Expectation, Program};
