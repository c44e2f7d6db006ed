//! `jitter sweep`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};

use super::arguments::{DEFAULT_OUTPUT_DIRECTORY, LaunchArguments, get_stdin_path, parse_duration};
use super::results::ResultArguments;
use crate::compare::CompareRules;
use crate::error::UsageError;
use crate::executor::LaunchOptions;
use crate::executor::slurm::SlurmOptions;
use crate::finding::layout::SWEEP_PREFIX;
use crate::process::StdioMode;
use crate::storage::create_numbered_directory;
use crate::sweep::{Shard, Summary, SweepOptions, SweepSpec, UNLIMITED_LAUNCHES};

const DEFAULT_MAX_LAUNCHES: u64 = 100;
const MAX_PIPED_INPUT_SIZE: u64 = 256 << 20;
/// A pipe that has no data for this long belongs to a test harness, and is not the user's input.
const PIPE_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

#[derive(clap::Args)]
pub struct Arguments {
    /// The most launches [default: 100, or no limit with --time]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU64>,
    /// End the sweep after this long, such as 10m. A launch in flight gets a short grace
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Launches at once. Their files must not collide
    #[arg(long, value_name = "J", default_value = "1")]
    jobs: NonZeroUsize,
    /// Where findings go
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUTPUT_DIRECTORY)]
    out: PathBuf,
    /// End a launch after this long. If it had stalled, it is a suspected hang [default: scaled from the first launch]
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Go on after a finding
    #[arg(long)]
    keep_going: bool,
    /// Confirm findings, but do not cut them down
    #[arg(long)]
    no_shrink: bool,
    /// The time for shrinking each finding [default: 30s, or 20 launches]
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    shrink_time: Option<Duration>,
    /// Output that must not depend on order: stdout, or a file. May be repeated
    #[arg(long, value_name = "stdout|FILE")]
    compare: Vec<PathBuf>,
    /// Leave lines that match out of the comparison. May be repeated
    #[arg(long, value_name = "REGEX", requires = "compare")]
    ignore: Vec<String>,
    /// Numbers that differ by at most this share of their size are equal, such as 1e-9
    #[arg(long, value_name = "REL", requires = "compare")]
    tolerance: Option<f64>,
    /// Make the launches in Slurm job arrays, --jobs of them at once
    #[arg(long, conflicts_with = "shard")]
    slurm: bool,
    /// Options for sbatch that fit one launch, such as "-n 64 -t 10". May be repeated
    #[arg(long, value_name = "ARGS", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Make the Ith of N parts of the launches, for `jitter merge`
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    results: ResultArguments,
    #[command(flatten)]
    launch: LaunchArguments,
}

pub fn run_subcommand(arguments: Arguments) -> Result<u8> {
    arguments
        .results
        .run_and_report(|| Ok((arguments.start_sweep()?, arguments.launch.argv.clone())))
}

impl Arguments {
    fn build_compare_rules(&self) -> Result<Option<CompareRules>> {
        if self.compare.is_empty() {
            return Ok(None);
        }
        let files: Vec<PathBuf> =
            self.compare.iter().filter(|path| path.as_os_str() != "stdout").cloned().collect();
        let tolerance = self.tolerance.unwrap_or(0.0);
        ensure!((0.0..1.0).contains(&tolerance), UsageError::ToleranceOutOfRange);
        ensure!(files.is_empty() || self.jobs.get() == 1, UsageError::ConcurrentFileComparison);
        let rules = CompareRules {
            stdout: files.len() < self.compare.len(),
            files,
            ignore_patterns: self.ignore.clone(),
            tolerance,
            ..CompareRules::default()
        };
        rules.compile_patterns()?;
        Ok(Some(rules))
    }

    fn get_max_launches(&self) -> u64 {
        let total_count = match self.runs {
            Some(runs) => runs.get(),
            None if self.time.is_some() => return UNLIMITED_LAUNCHES,
            None => DEFAULT_MAX_LAUNCHES,
        };
        self.shard.map_or(total_count, |shard| shard.get_launch_count(total_count))
    }

    fn start_sweep(&self) -> Result<Summary> {
        let config = self.launch.load_config()?;
        let compare_rules = self.build_compare_rules()?;
        ensure!(config.has_perturbations(), UsageError::NoPerturbations);
        let mut launch_options =
            LaunchOptions::new(self.launch.to_command_spec()?, StdioMode::Detached)?;
        let slurm = self.slurm.then(|| SlurmOptions::new(&self.sbatch)).transpose()?;
        let config_toml = config.to_toml()?;
        let is_new_output_directory = !self.out.exists();
        let options = SweepOptions {
            max_launches: self.get_max_launches(),
            time_limit: self.time,
            concurrency: self.jobs.get(),
            timeout: self.timeout,
            keep_going: self.keep_going,
            should_shrink: !self.no_shrink,
            shrink_time: self.shrink_time,
            compare_rules,
            seed: config.seed.map_or(0, |seed| seed.0),
            slurm,
            shard: self.shard,
            directory: create_numbered_directory(&self.out, SWEEP_PREFIX)?,
            is_json: self.results.json,
        };
        let result = match prepare_stdin(&options.directory) {
            Ok(stdin_path) => {
                launch_options.command.stdin = stdin_path;
                SweepSpec { options, launch_options, config_toml }.run_sweep()
            }
            Err(error) => {
                let _ = fs::remove_dir_all(&options.directory);
                Err(error)
            }
        };
        if is_new_output_directory {
            // This removes it only if it is empty.
            let _ = fs::remove_dir(&self.out);
        }
        result
    }
}

/// The file that every launch reads as its standard input. Input without a path is saved in
/// `sweep_directory`.
fn prepare_stdin(sweep_directory: &Path) -> Result<Option<PathBuf>> {
    let existing_path = get_stdin_path();
    if existing_path.is_some() || !has_stdin_data() {
        return Ok(existing_path);
    }
    let path = std::path::absolute(sweep_directory.join("stdin"))?;
    let size =
        io::copy(&mut io::stdin().take(MAX_PIPED_INPUT_SIZE + 1), &mut File::create(&path)?)?;
    ensure!(size <= MAX_PIPED_INPUT_SIZE, UsageError::PipedInputTooLarge);
    Ok(Some(path))
}

/// Whether standard input is a regular file, such as a here-document, or a pipe that has data.
fn has_stdin_data() -> bool {
    let stdin = io::stdin();
    match fstat(&stdin).map(|stat| FileType::from_raw_mode(stat.st_mode)) {
        Ok(FileType::RegularFile) => true,
        Ok(FileType::Fifo) => {
            let mut descriptors = [PollFd::new(&stdin, PollFlags::IN)];
            poll(&mut descriptors, Some(&PIPE_TIMEOUT)).is_ok()
                && descriptors[0].revents().contains(PollFlags::IN)
        }
        _ => false,
    }
}
