//! Slurm's commands.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::error::SlurmError;
use crate::text::quote_command;

/// The prefixes of the variables that hold a user's filters, which could hide the sweep's jobs.
const FILTER_VARIABLE_PREFIXES: [&str; 2] = ["SQUEUE_", "SCANCEL_"];

/// The tasks of a job that have not finished.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct TaskCounts {
    pub running: usize,
    pub pending: usize,
}

impl TaskCounts {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// Runs `program`, and returns its stdout.
fn run_client(
    program: &'static str,
    arguments: &[impl AsRef<str>],
    stdin: Stdio,
) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments.iter().map(AsRef::as_ref)).stdin(stdin);
    for (name, _) in std::env::vars_os() {
        if FILTER_VARIABLE_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    let output = command.output().context(SlurmError::Spawn(program))?;
    let to_text = |bytes| String::from_utf8_lossy(bytes).trim().to_string();
    ensure!(
        output.status.success(),
        SlurmError::CommandFailed { program, stderr: to_text(&output.stderr) }
    );
    Ok(to_text(&output.stdout))
}

/// Submits a job that runs `argv`, and returns its id.
pub fn submit_job(sbatch_arguments: &[String], argv: &[String]) -> Result<String> {
    let mut script = tempfile::tempfile()?;
    writeln!(script, "#!/bin/sh\nexec {}", quote_command(argv))?;
    script.rewind()?;
    run_client("sbatch", &[sbatch_arguments, &["--parsable".into()]].concat(), script.into())
}

pub fn count_tasks(job_name: &str) -> Result<TaskCounts> {
    let arguments = ["--all", "--array", "--noheader", "--format=%T", "--name", job_name];
    let mut counts = TaskCounts::default();
    for state in run_client("squeue", &arguments, Stdio::null())?.lines() {
        match state {
            "PENDING" => counts.pending += 1,
            _ => counts.running += 1,
        }
    }
    Ok(counts)
}

pub fn cancel_job(job_name: &str) -> Result<()> {
    run_client("scancel", &["--name", job_name], Stdio::null()).map(drop)
}

/// Whether the job `job_id` has left the running state, or has been suspended or selected for
/// preemption at some time.
pub fn was_job_disturbed(job_id: &str) -> Result<bool> {
    let output = run_client("scontrol", &["--oneliner", "show", "job", job_id], Stdio::null())?;
    // The id of an array's last task is also that of the whole array.
    let line = (output.lines().find(|line| line.starts_with(&format!("JobId={job_id} "))))
        .with_context(|| SlurmError::UnknownJob(job_id.into()))?;
    let get_field = |key| line.split(' ').find_map(|field| field.strip_prefix(key));
    let has_time = |key| get_field(key).is_some_and(|time| time != "None");
    Ok(get_field("JobState=") != Some("RUNNING")
        || has_time("SuspendTime=")
        || has_time("PreemptTime="))
}
