//! Runs one launch on this machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jitter_config::Config;
use jitter_trace::{ReplaySchedule, format_schedule_file_name};

use super::environment::{build_command, share_allocation};
use super::outputs::OutputSnapshot;
use super::uninstrumented::UninstrumentedDetector;
use super::watchdog::Watchdog;
use crate::error::FileError;
use crate::executor::interface::{LaunchRequest, LaunchRunner};
use crate::executor::options::LaunchOptions;
use crate::executor::timeout::Timeout;
use crate::process::{SETUP_VAR, StdioMode, SupervisedProcess, is_interrupted};
use crate::storage::{self, CommandSpec, LaunchRecord, StopReason};
use crate::termination::Termination;

/// The subdirectory of a launch that holds the ranks' input while it runs.
const PLAN_DIRECTORY: &str = "plan";

#[derive(Debug, thiserror::Error)]
enum LaunchError {
    #[error(
        "the command's working directory {0} no longer exists; restore it, or give `jitter \
         replay` the command after -- in the new directory"
    )]
    NoWorkingDirectory(PathBuf),
    #[error("{}", format!("the --setup command {termination}\n{output_tail}").trim_end())]
    SetupFailed { termination: Termination, output_tail: String },
    #[error("the layer stopped the job: {0}")]
    LayerFailed(String),
}

pub struct LocalRunner;

impl LaunchRunner for LocalRunner {
    fn run_launch(
        &self,
        request: LaunchRequest,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<LaunchRecord> {
        let directory = &std::path::absolute(request.directory)?;
        let request = LaunchRequest { directory, ..request };
        let options = request.options;
        let working_directory = &options.command.working_directory;
        ensure!(
            working_directory.is_dir(),
            LaunchError::NoWorkingDirectory(working_directory.clone())
        );
        let config_path =
            write_plan(request).with_context(|| FileError::WriteInDirectory(directory.clone()))?;

        let mut record =
            LaunchRecord::new(options.command.clone(), run_setup(request, is_cancelled)?);
        if record.termination == Termination::SUCCESS {
            let snapshots = (options.output_files.iter())
                .map(|file| OutputSnapshot::from_file(working_directory.join(file)))
                .collect::<Result<Vec<_>>>()?;
            let command = build_command(options, &config_path)?;
            let (termination, elapsed) =
                run_monitored(command, &config_path, request, is_cancelled)?;
            record.termination = termination;
            record.seconds = elapsed.as_secs_f64();
            for (index, snapshot) in snapshots.into_iter().enumerate() {
                let copy_path = storage::get_output_copy_path(directory, index);
                record.append_offsets.push(snapshot.save_if_written(&copy_path)?);
            }
        }
        fs::remove_dir_all(directory.join(PLAN_DIRECTORY))?;
        record.save(directory)?;
        Ok(record)
    }
}

/// Writes the config and the schedules that the ranks read. Returns the path of the config.
fn write_plan(LaunchRequest { directory, config, schedule, .. }: LaunchRequest) -> Result<PathBuf> {
    let plan_directory = directory.join(PLAN_DIRECTORY);
    fs::create_dir_all(&plan_directory)?;
    let mut config = Config { trace: Some(directory.into()), ..config.clone() };
    if let Some(steer) = &mut config.steer {
        steer.forced = (!schedule.is_empty()).then(|| plan_directory.clone());
    }
    for (&(job, rank), decisions) in schedule {
        let path = plan_directory.join(format_schedule_file_name(job.0, rank));
        fs::write(path, ReplaySchedule::new(decisions).to_bytes())?;
    }
    let config_path = plan_directory.join("jitter.toml");
    fs::write(&config_path, config.to_toml()?)?;
    Ok(config_path)
}

/// Runs the user's `--setup` command, without the layer. Its failure is an error.
fn run_setup(request: LaunchRequest, is_cancelled: &dyn Fn() -> bool) -> Result<Termination> {
    let options = request.options;
    let Some(script) = &options.command.setup else { return Ok(Termination::SUCCESS) };
    let directory = &request.directory.join(PLAN_DIRECTORY).join("setup");
    fs::create_dir_all(directory)?;
    let mut command = Command::new("sh");
    command
        .args(["-c", script])
        .current_dir(&options.command.working_directory)
        .env(SETUP_VAR, directory);
    let options = &LaunchOptions {
        command: CommandSpec { stdin: None, preload: false, ..options.command.clone() },
        stdio_mode: StdioMode::Detached,
        // The other timeouts depend on MPI progress.
        timeout: if let Timeout::Fixed(_) = options.timeout {
            options.timeout
        } else {
            Timeout::None
        },
        ..options.clone()
    };
    let request = LaunchRequest { options, directory, ..request };
    let (termination, _) = run_monitored(command, directory, request, is_cancelled)?;
    ensure!(
        termination == Termination::SUCCESS || termination.is_external(),
        LaunchError::SetupFailed { termination, output_tail: storage::read_output_tail(directory) }
    );
    Ok(termination)
}

/// Runs `command`, whose processes carry `marker`, under the watchdog.
fn run_monitored(
    mut command: Command,
    marker: &Path,
    LaunchRequest { options, directory, config, .. }: LaunchRequest,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<(Termination, Duration)> {
    if options.is_concurrent {
        share_allocation(&mut command);
    }
    // Without the preload, as under PnMPI, the library's file may have any name.
    let mut detector = options.command.preload.then(UninstrumentedDetector::new);
    let stdin_path = options.command.stdin.as_deref();
    let process =
        SupervisedProcess::spawn(command, marker, options.stdio_mode, stdin_path, directory)?;
    let mut watchdog = Watchdog::new(directory, options.timeout, &options.watchdog, config);
    let (termination, elapsed) = process.wait_for_exit(|tree| {
        if is_cancelled() {
            return Some(Termination::Cancelled);
        }
        // At a terminal the layer aborts the job itself, or leaves it for a debugger.
        if options.stdio_mode == StdioMode::Detached
            && storage::read_stop_reason(directory).is_some()
        {
            return Some(Termination::Deadlock);
        }
        if let Some(detector) = &mut detector {
            detector.sample_processes(tree);
        }
        watchdog.check_launch(tree)
    })?;
    if let Some(detector) = detector {
        detector.write_markers(directory)?;
    }
    let termination = match storage::read_stop_reason(directory) {
        _ if is_interrupted() => Termination::Cancelled,
        Some(StopReason::Deadlock) => Termination::Deadlock,
        Some(StopReason::Error(message)) => bail!(LaunchError::LayerFailed(message)),
        None => termination,
    };
    Ok((termination, elapsed))
}
