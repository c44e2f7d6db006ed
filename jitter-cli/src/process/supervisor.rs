//! Runs a command until it exits or must be terminated, and leaves none of its processes behind.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::capture::capture_stream;
use super::reaper::Reaper;
use super::signals::is_interrupted;
use super::table::Pid;
use super::tree::{GRACE_PERIOD, ProcessTree};
use crate::termination::Termination;

/// Shorter than the lifetime of any MPI process, so that a monitor sees each one.
const MONITOR_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Debug, thiserror::Error)]
enum SupervisorError {
    #[error("cannot start {0:?}")]
    Spawn(OsString),
    #[error("cannot start the process that cleans up after a launch")]
    SpawnReaper,
    #[error("cannot read the input {0}")]
    OpenInput(PathBuf),
    #[error("cannot keep the output in {0}")]
    Capture(PathBuf),
}

/// Where a command's standard streams are connected.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum StdioMode {
    /// Output goes to files, and the command has its own process group.
    Detached,
    /// All streams are jitter's own.
    #[serde(rename = "Shared")]
    Inherited,
    /// As `Inherited`, and output is also copied to files.
    #[serde(rename = "Copied")]
    Tee,
}

/// A running command. Dropping it without [`Self::wait_for_exit`] terminates its processes.
pub struct SupervisedProcess {
    tree: ProcessTree,
    reaper: Reaper,
    start_time: Instant,
    exit_status: Receiver<io::Result<ExitStatus>>,
    /// One result for each captured stream.
    capture_results: Receiver<io::Result<()>>,
    output_directory: PathBuf,
}

impl SupervisedProcess {
    /// Starts `command`, whose environment must hold the [`ProcessTree`] `marker`. Captured output
    /// goes to the files `stdout` and `stderr` in `output_directory`.
    pub fn spawn(
        mut command: Command,
        marker: &Path,
        stdio_mode: StdioMode,
        stdin_path: Option<&Path>,
        output_directory: &Path,
    ) -> Result<Self> {
        if stdio_mode == StdioMode::Detached {
            command.stdin(Stdio::null()).process_group(0);
        }
        if let Some(path) = stdin_path {
            command
                .stdin(File::open(path).with_context(|| SupervisorError::OpenInput(path.into()))?);
        }
        let mut output_files = None;
        if stdio_mode != StdioMode::Inherited {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
            let create_file = |name| File::create(output_directory.join(name));
            output_files = Some((create_file("stdout")?, create_file("stderr")?));
        }
        let mut tree = ProcessTree::new(marker);
        let reaper = Reaper::spawn(marker).context(SupervisorError::SpawnReaper)?;
        let start_time = Instant::now();
        let mut child = command
            .spawn()
            .with_context(|| SupervisorError::Spawn(command.get_program().into()))?;
        tree.root = Some(child.id() as Pid);

        let (stdout_sender, capture_results) = mpsc::channel();
        if let Some((stdout_file, stderr_file)) = output_files
            && let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take())
        {
            let is_tee = stdio_mode == StdioMode::Tee;
            let stderr_sender = stdout_sender.clone();
            thread::spawn(move || {
                stdout_sender.send(capture_stream(stdout, stdout_file, is_tee.then(io::stdout)))
            });
            thread::spawn(move || {
                stderr_sender.send(capture_stream(stderr, stderr_file, is_tee.then(io::stderr)))
            });
        }
        let (exit_sender, exit_status) = mpsc::channel();
        thread::spawn(move || exit_sender.send(child.wait()));
        let output_directory = output_directory.into();
        Ok(Self { tree, reaper, start_time, exit_status, capture_results, output_directory })
    }

    /// Waits until the command exits, jitter is interrupted, or `monitor` returns a reason to
    /// terminate it. Also returns the command's wall-clock time.
    pub fn wait_for_exit(
        mut self,
        mut monitor: impl FnMut(&ProcessTree) -> Option<Termination>,
    ) -> Result<(Termination, Duration)> {
        let termination = loop {
            if let Ok(status) = self.exit_status.recv_timeout(MONITOR_INTERVAL) {
                self.tree.root = None;
                break status?.into();
            }
            if is_interrupted() {
                break Termination::Cancelled;
            }
            if let Some(termination) = monitor(&self.tree) {
                break termination;
            }
        };
        let elapsed = self.start_time.elapsed();
        if self.tree.root.is_some() {
            self.tree.terminate_processes(GRACE_PERIOD);
            self.tree.root = None;
        } else if termination != Termination::SUCCESS {
            self.tree.terminate_processes(Duration::ZERO);
        }
        self.finish_capture()?;
        self.reaper.cancel_cleanup();
        Ok((termination, elapsed))
    }

    /// A process that outlives a successful command is terminated only if it keeps the pipes open.
    fn finish_capture(&self) -> Result<()> {
        loop {
            match self.capture_results.recv_timeout(GRACE_PERIOD) {
                Ok(result) => result
                    .with_context(|| SupervisorError::Capture(self.output_directory.clone()))?,
                Err(RecvTimeoutError::Timeout) if self.tree.terminate_processes(Duration::ZERO) => {
                }
                Err(_) => return Ok(()),
            }
        }
    }
}
