//! The subcommands, and their dispatch.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};

use super::{fuzz, init, merge, replay, report, resume, run, shrink, sweep, task};
use crate::console::print_stdout;
use crate::error::FileError;
use crate::library::find_library;
use crate::process::run_reaper;
use crate::{doctor, exit_status};

/// Finds order-dependent bugs in MPI programs.
#[derive(Parser)]
#[command(
    name = "jitter",
    version,
    after_help = "Exit status: 0 nothing found, 1 a finding, 2 usage or settings, 3 could not test."
)]
struct Cli {
    #[command(subcommand)]
    subcommand: Subcommand,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Launch a command again and again, in other legal orders, until it goes wrong
    Sweep(Box<sweep::Arguments>),
    /// Go on with a Slurm sweep that was stopped
    Resume(resume::Arguments),
    /// Sum up the shards of a sweep
    Merge(merge::Arguments),
    /// Launch a command once under the layer, and exit with its status
    Run(run::Arguments),
    /// Force a finding's or a trace's decisions on its command
    Replay(replay::Arguments),
    /// Cut a finding down to the decisions that matter
    Shrink(shrink::Arguments),
    /// Write a finding or a trace as an HTML page, with message diagrams
    Report(report::Arguments),
    /// Check jitter and an MPI against the standard, with generated programs
    Fuzz(fuzz::Arguments),
    /// Say which MPI and launcher are here, and whether the layer reaches every rank
    Doctor {
        /// A launcher, such as: mpirun -n 4. A program after it is examined, and not run
        #[arg(trailing_var_arg = true, value_name = "LAUNCHER")]
        argv: Vec<String>,
    },
    /// Write a commented jitter.toml
    Init(init::Arguments),
    /// Print the path of libjitter.so
    Lib,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    // `make install` runs this to write a man page for the command and for each subcommand.
    #[command(hide = true)]
    Manual { directory: PathBuf },
    #[command(hide = true)]
    Probe { libraries: Vec<PathBuf> },
    #[command(hide = true)]
    Reap { marker: PathBuf },
    #[command(hide = true)]
    Task(task::Arguments),
}

/// Runs the subcommand on the command line, and returns its exit status.
pub fn run_command() -> Result<u8> {
    match Cli::parse().subcommand {
        Subcommand::Sweep(arguments) => return sweep::run_subcommand(*arguments),
        Subcommand::Resume(arguments) => return resume::run_subcommand(arguments),
        Subcommand::Merge(arguments) => return merge::run_subcommand(arguments),
        Subcommand::Run(arguments) => return run::run_subcommand(arguments),
        Subcommand::Replay(arguments) => return replay::run_subcommand(arguments),
        Subcommand::Fuzz(arguments) => return fuzz::run_subcommand(arguments),
        Subcommand::Doctor { argv } => return doctor::run_checks(&argv),
        Subcommand::Shrink(arguments) => shrink::run_subcommand(arguments)?,
        Subcommand::Report(arguments) => report::run_subcommand(arguments)?,
        Subcommand::Init(arguments) => init::run_subcommand(arguments)?,
        Subcommand::Task(arguments) => task::run_subcommand(arguments)?,
        Subcommand::Probe { libraries } => doctor::run_probe(&libraries)?,
        Subcommand::Reap { marker } => run_reaper(&marker)?,
        Subcommand::Lib => print_stdout(&find_library()?.to_string_lossy()),
        Subcommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "jitter", &mut script);
            print_stdout(String::from_utf8(script)?.trim_end());
        }
        Subcommand::Manual { directory } => clap_mangen::generate_to(Cli::command(), &directory)
            .context(FileError::WriteInDirectory(directory))?,
    }
    Ok(exit_status::CLEAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn argument_definitions_are_consistent() {
        Cli::command().debug_assert();
    }
}
