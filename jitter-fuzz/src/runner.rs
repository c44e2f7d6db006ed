//! Launches batches of programs on one MPI, and passes the ranks' logs to the oracle.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::codegen::{HEADERS, render_interpreter_input};
use crate::id::Rank;
use crate::log::RankLog;
use crate::mpi::MpiInstallation;
use crate::oracle::{Rule, RunResult, Violation, check_launch};
use crate::program::Program;
use crate::settings::LaunchSettings;

const INTERPRETER_SOURCE: (&str, &str) = ("interpreter.c", include_str!("../c/interpreter.c"));
const YIELD_SOURCE: (&str, &str) = ("yield.c", include_str!("../c/yield.c"));

/// The time that a launcher may need to start and end a job, in addition to the ranks' timeout.
const LAUNCHER_GRACE_PERIOD: Duration = Duration::from_secs(30);
const LAUNCHER_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The number of lines of the launcher's output that an error quotes.
const MAX_QUOTED_LINES: usize = 25;

/// When to abort a launch.
#[derive(Clone, Copy, Debug)]
pub struct LaunchLimits {
    /// A program that takes longer counts as a hang.
    pub timeout: Duration,
    /// Returns whether the user has requested termination.
    pub is_interrupted: fn() -> bool,
}

impl LaunchLimits {
    pub(crate) fn check_interrupt(&self) -> Result<()> {
        ensure!(!(self.is_interrupted)(), "interrupted");
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct LaunchConfig<'a> {
    pub settings: &'a LaunchSettings,
    /// The path of `libjitter.so`, or `None` for a native launch.
    pub library: Option<&'a Path>,
}

#[derive(Clone, Copy)]
pub(crate) enum Executable {
    Interpreter,
    /// The output of [`Runner::compile_standalone`].
    Standalone,
}

/// An MPI, with the interpreter compiled for it in a scratch directory.
pub(crate) struct Runner {
    pub mpi: MpiInstallation,
    limits: LaunchLimits,
    scratch_directory: TempDir,
}

impl Runner {
    /// Creates the scratch directory in `parent`, which must be accessible to all ranks.
    pub fn new(mpi: MpiInstallation, parent: &Path, limits: LaunchLimits) -> Result<Self> {
        let scratch_directory = fs::create_dir_all(parent)
            .and_then(|()| TempDir::with_prefix_in("scratch-", parent.canonicalize()?))
            .with_context(|| format!("cannot write in {}", parent.display()))?;
        let runner = Self { mpi, limits, scratch_directory };
        for (name, text) in HEADERS.into_iter().chain([INTERPRETER_SOURCE, YIELD_SOURCE]) {
            write_file(&runner.get_scratch_path(name), text)?;
        }
        let interpreter_source = runner.get_scratch_path(INTERPRETER_SOURCE.0);
        runner.compile_executable(&interpreter_source, Executable::Interpreter)?;
        Ok(runner)
    }

    pub fn compile_standalone(&self, source: &Path) -> Result<()> {
        self.compile_executable(source, Executable::Standalone)
    }

    fn compile_executable(&self, source: &Path, executable: Executable) -> Result<()> {
        let sources = [source, &self.get_scratch_path(YIELD_SOURCE.0)];
        self.mpi.compile_sources(&sources, &self.get_executable_path(executable))
    }

    fn get_scratch_path(&self, name: &str) -> PathBuf {
        self.scratch_directory.path().join(name)
    }

    fn get_executable_path(&self, executable: Executable) -> PathBuf {
        self.get_scratch_path(match executable {
            Executable::Interpreter => "interpreter",
            Executable::Standalone => "case",
        })
    }

    fn get_launch_directory(&self) -> PathBuf {
        self.get_scratch_path("launch")
    }

    fn get_log_path(&self, rank: Rank) -> PathBuf {
        self.get_launch_directory().join(format!("{rank}.log"))
    }

    /// Recreates the launch directory with only the interpreter's input in it, and returns it.
    pub fn prepare_launch_directory(&self, programs: &[&Program]) -> Result<PathBuf> {
        let directory = self.get_launch_directory();
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        fs::create_dir(&directory)?;
        for rank in 0..programs[0].rank_count() {
            let input = render_interpreter_input(programs, rank);
            write_file(&directory.join(format!("{rank}.calls")), &input)?;
        }
        Ok(directory)
    }

    /// `assignments` are `NAME=VALUE` strings. `env` applies them to the ranks only, on any host.
    pub fn build_command_line(
        &self,
        executable: Executable,
        rank_count: usize,
        assignments: Vec<OsString>,
    ) -> Vec<OsString> {
        let mut arguments = self.mpi.build_launcher_prefix(rank_count);
        arguments.push("env".into());
        arguments.extend(assignments);
        arguments.push(self.get_executable_path(executable).into());
        arguments.push(self.get_launch_directory().into());
        arguments.push(self.limits.timeout.as_secs().max(1).to_string().into());
        arguments
    }

    /// Runs `programs`, which must have equal rank counts, in one launch. Returns a result for
    /// each, up to and including the first that did not finish.
    pub fn run_programs(
        &self,
        executable: Executable,
        programs: &[&Program],
        config: LaunchConfig,
    ) -> Result<Vec<RunResult>> {
        let rank_count = programs[0].rank_count();
        let directory = self.prepare_launch_directory(programs)?;
        let assignments = prepare_environment(config, &directory)?;
        let command_line = self.build_command_line(executable, rank_count, assignments);
        let output_path = directory.join("output");
        let status = self.run_launcher(&command_line, &output_path)?;
        let exit_summary = summarize_launcher_exit(status, &output_path)?;

        let logs = self.read_logs(rank_count)?;
        ensure!(
            logs.iter().any(RankLog::has_started),
            "no job started on {}{exit_summary}",
            self.mpi.name
        );
        for log in logs.iter().filter(|log| log.has_started()) {
            let is_loaded = config.library.is_none_or(|library| library == &log.provider);
            ensure!(is_loaded, "a rank on {} did not load the layer{exit_summary}", log.host);
        }

        let mut results = check_launch(programs, logs);
        let last_verdict = &mut results.last_mut().expect("a launch has a program").verdict;
        match last_verdict {
            Err(violation) if violation.rule.ends_launch() => violation.detail += &exit_summary,
            _ if status.success() => {}
            _ => {
                let detail = format!("all programs finished, but{exit_summary}");
                *last_verdict = Err(Violation { rule: Rule::Crash, detail });
            }
        }
        Ok(results)
    }

    pub fn read_logs(&self, rank_count: usize) -> Result<Vec<RankLog>> {
        let read_log = |rank| {
            let path = self.get_log_path(rank);
            let text = if path.exists() { fs::read_to_string(&path)? } else { String::new() };
            RankLog::parse(&text).with_context(|| format!("cannot read the log of rank {rank}"))
        };
        (0..rank_count).map(read_log).collect()
    }

    fn run_launcher(&self, command_line: &[OsString], output_path: &Path) -> Result<ExitStatus> {
        let output = File::create(output_path)?;
        let launcher = Command::new(&command_line[0])
            .args(&command_line[1..])
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .with_context(|| format!("cannot run {}", command_line[0].display()))?;
        self.wait_for_launcher(launcher)
    }

    /// The ranks enforce the timeout themselves. This terminates a launcher that outlives them,
    /// which shows as a log that has stopped growing.
    fn wait_for_launcher(&self, mut launcher: Child) -> Result<ExitStatus> {
        let log_path = self.get_log_path(0);
        let mut last_log_size = 0;
        let mut last_activity = Instant::now();
        let mut next_signal = Signal::TERM;
        loop {
            if let Some(status) = launcher.try_wait()? {
                self.limits.check_interrupt()?;
                return Ok(status);
            }
            let log_size = fs::metadata(&log_path).map_or(0, |metadata| metadata.len());
            if log_size != last_log_size {
                last_log_size = log_size;
                last_activity = Instant::now();
            }
            let is_stalled = last_activity.elapsed() > self.limits.timeout + LAUNCHER_GRACE_PERIOD;
            if is_stalled || (next_signal == Signal::TERM && (self.limits.is_interrupted)()) {
                // The child is not reaped yet, so its pid is valid. A failed kill is retried.
                let _ = kill_process(Pid::from_child(&launcher), next_signal);
                next_signal = Signal::KILL;
                last_activity = Instant::now();
            }
            std::thread::sleep(LAUNCHER_POLL_INTERVAL);
        }
    }
}

/// Returns the ranks' `NAME=VALUE` assignments, and writes the configuration file that they name.
fn prepare_environment(config: LaunchConfig, launch_directory: &Path) -> Result<Vec<OsString>> {
    let LaunchConfig { settings, library } = config;
    let mut assignments: Vec<OsString> =
        settings.environment.iter().map(|(name, value)| format!("{name}={value}").into()).collect();
    if let Some(library) = library {
        let config_path = launch_directory.join("jitter.toml");
        let trace_directory = launch_directory.join("trace");
        write_file(&config_path, &settings.render_config(&trace_directory.to_string_lossy()))?;
        for (prefix, path) in [("LD_PRELOAD=", library), ("JITTER_CONFIG=", &config_path)] {
            assignments.push(OsString::from_iter([prefix.as_ref(), path.as_os_str()]));
        }
        assignments.push(format!("JITTER_SEED={}", settings.seed).into());
    }
    Ok(assignments)
}

/// Returns indented lines to append to an error message.
fn summarize_launcher_exit(status: ExitStatus, output_path: &Path) -> Result<String> {
    let mut summary = format!("\n  the launcher ended with {status}");
    for line in String::from_utf8_lossy(&fs::read(output_path)?).lines().take(MAX_QUOTED_LINES) {
        summary += &format!("\n  | {line}");
    }
    Ok(summary)
}

pub(crate) fn write_file(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
