//! The files that report a job which the layer stopped, or which ran without the layer.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use jitter_trace::{STOP_DEADLOCK, STOP_FILE, UNINSTRUMENTED_PREFIX};

use crate::redact::redact_command;

/// Why the layer stopped a job.
pub enum StopReason {
    Deadlock,
    /// A fatal error of the layer, with its message.
    Error(String),
}

pub fn read_stop_reason(directory: &Path) -> Option<StopReason> {
    match fs::read_to_string(directory.join(STOP_FILE)).ok()?.as_str() {
        // The layer has created the file, and not yet written it.
        "" => None,
        STOP_DEADLOCK => Some(StopReason::Deadlock),
        message => Some(StopReason::Error(message.into())),
    }
}

/// A marker holds `reason` and then the process's arguments, each followed by a NUL.
pub fn write_uninstrumented_marker(
    directory: &Path,
    pid: i32,
    reason: &str,
    command_line: &[u8],
) -> io::Result<()> {
    let content = [reason.as_bytes(), b"\0", command_line].concat();
    fs::write(directory.join(format!("{UNINSTRUMENTED_PREFIX}{pid}")), content)
}

/// Describes each job that has a marker in `directory`, from the layer or from the command.
pub fn describe_uninstrumented_jobs(directory: &Path) -> BTreeSet<String> {
    let describe_marker = |entry: fs::DirEntry| {
        let content = fs::read(entry.path()).ok()?;
        let fields: Vec<String> =
            String::from_utf8_lossy(&content).split_terminator('\0').map(Into::into).collect();
        let (reason, argv) = fields.split_first()?;
        Some(format!("the MPI job `{}` did not start the layer: {reason}", redact_command(argv)))
    };
    (fs::read_dir(directory).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(UNINSTRUMENTED_PREFIX))
        .filter_map(describe_marker)
        .collect()
}
