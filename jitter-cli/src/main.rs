//! The `jitter` command. Each module imports only from the rows below its own.
//!
//! | Modules | Responsibility |
//! |---|---|
//! | `commands` | Parses the command line; one file for each subcommand |
//! | `sweep`, `report`, `doctor` | The launch loop; the HTML page; the installation check |
//! | `finding` | Confirms, shrinks, explains and stores a failure |
//! | `verdict` | Classifies a launch, and identifies equal failures |
//! | `compare`, `symbolize`, `executor` | Output differences; source locations; local and Slurm launches |
//! | `process`, `storage` | Process supervision; the files of a launch |
//! | `executable`, `library`, `redact`, `exit_status` | ELF inspection; `libjitter.so`; secrets; exit statuses |
//! | `console`, `error`, `termination`, `text` | Shared types and formatting |
#![deny(unsafe_code)]

mod commands;
mod compare;
mod console;
mod doctor;
mod error;
mod executable;
mod executor;
mod exit_status;
mod finding;
mod library;
mod process;
mod redact;
mod report;
mod storage;
mod sweep;
mod symbolize;
mod termination;
mod text;
mod verdict;

fn main() -> std::process::ExitCode {
    commands::run_command().unwrap_or_else(|error| exit_status::report_error(&error)).into()
}
