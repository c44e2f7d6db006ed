//! The command line. `cli` dispatches to one module for each subcommand.
//!
//! `arguments` and `results` hold the options that several subcommands share.

mod arguments;
mod cli;
mod fuzz;
mod init;
mod merge;
mod replay;
mod report;
mod results;
mod resume;
mod run;
mod shrink;
mod sweep;
mod task;

pub use cli::run_command;
