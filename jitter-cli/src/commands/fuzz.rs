//! `jitter fuzz`.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use jitter_config::Seed;
use jitter_fuzz::{DEFAULT_PROFILE, FuzzOptions, LaunchLimits, MpiInstallation, Profile};
use rand::TryRng;
use rand::rngs::SysRng;
use serde::Serialize;

use super::arguments::{DEFAULT_OUTPUT_DIRECTORY, parse_duration};
use crate::console::{log, print_stdout};
use crate::error::UsageError;
use crate::exit_status;
use crate::library::find_library;
use crate::process::{CtrlCAction, install_signal_handlers, is_interrupted};
use crate::text::sanitize_text;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
const DEFAULT_PROGRAM_COUNT: usize = 1000;
const DEFAULT_REACH_PROGRAM_COUNT: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// Fixes the programs and the settings [default: random, and printed]
    #[arg(long, value_name = "N")]
    seed: Option<Seed>,
    /// Programs for each MPI [default: 1000, or 10 with --reach]
    #[arg(long, value_name = "N")]
    programs: Option<NonZeroUsize>,
    /// Changes the weights of the features
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Print the default profile
    #[arg(long, exclusive = true)]
    print_profile: bool,
    /// A suffix, as in mpicc.NAME, or the directory with bin/mpicc. May be repeated
    #[arg(long, value_name = "NAME", default_value = MpiInstallation::DEFAULT_NAME)]
    mpi: Vec<String>,
    /// Also run each program natively, and compare the results
    #[arg(long, conflicts_with = "reach")]
    cross: bool,
    /// Test the MPI alone, without the layer
    #[arg(long, conflicts_with_all = ["cross", "reach"])]
    native: bool,
    /// Measure how many of small programs' legal matchings a sweep reaches
    #[arg(long)]
    reach: bool,
    /// Run the C file in a failure's directory again, and check it
    #[arg(long, value_name = "DIR", conflicts_with_all = ["seed", "programs", "profile", "mpi", "cross", "reach"])]
    replay: Option<PathBuf>,
    /// Where failures and scratch files go. Every rank must see it
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUTPUT_DIRECTORY)]
    out: PathBuf,
    /// A program that takes longer has hung
    #[arg(long, value_name = "D", value_parser = parse_duration, default_value = "20s")]
    timeout: Duration,
    /// The time for shrinking a failure
    #[arg(long, value_name = "D", value_parser = parse_duration, default_value = "60s")]
    shrink_time: Duration,
    /// Report a failure without shrinking it
    #[arg(long, conflicts_with = "shrink_time")]
    no_shrink: bool,
    /// Print one JSON object on stdout
    #[arg(long)]
    json: bool,
}

fn to_usage_error(error: impl Into<anyhow::Error>) -> UsageError {
    UsageError::InvalidOption(error.into())
}

impl Arguments {
    fn build_options(&self, library: Option<PathBuf>, limits: LaunchLimits) -> Result<FuzzOptions> {
        let default_count =
            if self.reach { DEFAULT_REACH_PROGRAM_COUNT } else { DEFAULT_PROGRAM_COUNT };
        let mut profile = if self.reach { Profile::for_reach() } else { Profile::default() };
        if let Some(path) = &self.profile {
            profile = profile.with_file(path).map_err(to_usage_error)?;
        }
        Ok(FuzzOptions {
            seed: self.seed.map_or_else(generate_seed, |seed| Ok(seed.0))?,
            program_count: self.programs.map_or(default_count, NonZeroUsize::get),
            profile,
            mpis: self
                .mpi
                .iter()
                .map(|name| MpiInstallation::from_name(name).map_err(to_usage_error))
                .collect::<Result<_, _>>()?,
            library,
            compare_with_native: self.cross,
            limits,
            shrink_time: if self.no_shrink { Duration::ZERO } else { self.shrink_time },
            output_directory: self.out.clone(),
        })
    }

    /// Prints `json` with `--json`, and `text` otherwise.
    fn print_report(&self, json: &impl Serialize, text: impl Display) -> Result<()> {
        let output = if self.json { serde_json::to_string(json)? } else { text.to_string() };
        print_stdout(sanitize_text(&output).trim_end());
        Ok(())
    }

    /// Returns whether the replay was legal.
    fn run_replay(
        &self,
        directory: &Path,
        library: Option<&Path>,
        limits: LaunchLimits,
    ) -> Result<bool> {
        let violation = jitter_fuzz::replay_failure(directory, library, limits)?;
        let text = violation.as_ref().map_or("every run was legal".into(), ToString::to_string);
        self.print_report(&serde_json::json!({ "violation": violation }), text)?;
        Ok(violation.is_none())
    }

    /// Returns whether the sweeps met their goal.
    fn run_reach(&self, options: &FuzzOptions) -> Result<bool> {
        let executable = std::env::current_exe()?;
        let report = jitter_fuzz::measure_reach(options, &executable, |sweep| log!("{sweep}"))?;
        self.print_report(&report, &report)?;
        Ok(report.is_success())
    }

    /// Returns whether every run was legal.
    fn run_campaign(&self, options: &FuzzOptions) -> Result<bool> {
        let mut last_progress_time = Instant::now();
        let report = jitter_fuzz::run_campaign(options, |report| {
            if last_progress_time.elapsed() > PROGRESS_INTERVAL {
                log!("{} of {} programs have passed", report.passed_count, options.program_count);
                last_progress_time = Instant::now();
            }
        })?;
        self.print_report(&report, &report)?;
        Ok(report.failure.is_none())
    }

    /// Returns the exit status.
    fn run_selected_mode(&self) -> Result<u8> {
        let library = if self.native { None } else { Some(find_library()?) };
        let limits = LaunchLimits { timeout: self.timeout, is_interrupted };
        let has_passed = match &self.replay {
            Some(directory) => self.run_replay(directory, library.as_deref(), limits)?,
            None if self.reach => self.run_reach(&self.build_options(library, limits)?)?,
            None => self.run_campaign(&self.build_options(library, limits)?)?,
        };
        Ok(if has_passed { exit_status::CLEAN } else { exit_status::FINDING })
    }
}

fn generate_seed() -> Result<u64> {
    let seed = SysRng.try_next_u32()?;
    log!("fuzzing with --seed {seed}");
    Ok(seed.into())
}

pub fn run_subcommand(arguments: Arguments) -> Result<u8> {
    if arguments.print_profile {
        print_stdout(DEFAULT_PROFILE.trim_end());
        return Ok(exit_status::CLEAN);
    }
    install_signal_handlers(CtrlCAction::Interrupt)?;
    let did_output_exist = arguments.out.exists();
    let status = arguments.run_selected_mode();
    if !did_output_exist {
        // This fails, as intended, if the directory contains a failure.
        let _ = std::fs::remove_dir(&arguments.out);
    }
    status
}
