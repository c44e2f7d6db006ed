//! A helper process that terminates a launch if jitter itself is killed or panics.
//!
//! It waits for end-of-file on a pipe that only jitter holds open.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::tree::{GRACE_PERIOD, ProcessTree};

/// Dropping it without [`Reaper::cancel_cleanup`] terminates the launch.
pub struct Reaper(Child);

impl Reaper {
    /// Starts the reaper of the [`ProcessTree`] with `marker`.
    pub fn spawn(marker: &Path) -> io::Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("jitter").arg("reap").arg(marker).current_dir("/").process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(Self)
    }

    /// Kills the reaper, because the launch has finished.
    pub fn cancel_cleanup(mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The body of `jitter reap`.
pub fn run_reaper(marker: &Path) -> io::Result<()> {
    let tree = ProcessTree::new(marker);
    io::copy(&mut io::stdin(), &mut io::sink())?;
    tree.terminate_processes(GRACE_PERIOD);
    Ok(())
}
