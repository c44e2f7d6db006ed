//! The arguments that several subcommands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use jitter_config::{Config, ConfigDuration, Seed};

use crate::process::table::get_descriptor_path;
use crate::storage::CommandSpec;

pub const DEFAULT_OUTPUT_DIRECTORY: &str = "jitter-out";

#[derive(Debug, thiserror::Error)]
#[error("cannot determine the working directory")]
struct WorkingDirectoryError;

// What `run` and `sweep` launch, and with which config.
#[derive(clap::Args)]
pub struct LaunchArguments {
    /// The seed [default: JITTER_SEED, or the settings']
    #[arg(long, value_name = "N")]
    seed: Option<Seed>,
    /// The settings [default: JITTER_CONFIG, or ./jitter.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Leave LD_PRELOAD alone: the command loads the layer itself, through PnMPI for one
    #[arg(long)]
    no_preload: bool,
    /// A shell command to run before every launch, replay and shrink step, such as: rm -f state.dat
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// The command, such as: mpirun -n 4 ./app
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub argv: Vec<String>,
}

impl LaunchArguments {
    pub fn load_config(&self) -> Result<Config> {
        Ok(Config::resolve_for_command(self.config.as_deref(), self.seed)?)
    }

    pub fn to_command_spec(&self) -> Result<CommandSpec> {
        Ok(CommandSpec {
            preload: !self.no_preload,
            setup: self.setup.clone(),
            ..CommandSpec::new(self.argv.clone(), get_working_directory()?)
        })
    }
}

pub fn get_working_directory() -> Result<PathBuf> {
    std::env::current_dir().context(WorkingDirectoryError)
}

/// Parses a duration option, which must not be zero.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match text.parse()? {
        ConfigDuration(Duration::ZERO) => Err("it must be longer than zero".into()),
        ConfigDuration(duration) => Ok(duration),
    }
}

/// The file that standard input is redirected from, if that has a path.
pub fn get_stdin_path() -> Option<PathBuf> {
    get_descriptor_path(rustix::stdio::raw_stdin()).filter(|path| path.is_file())
}
