//! Observes commands that run in the background.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(
            start_time.elapsed() < WAIT_TIMEOUT,
            "the condition is false after {WAIT_TIMEOUT:?}"
        );
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// The `/proc` entry of each process whose working directory is `directory` or below it.
pub fn list_processes_in(directory: &Path) -> Vec<PathBuf> {
    std::fs::read_dir("/proc")
        .expect("/proc is mounted")
        .flatten()
        .map(|entry| entry.path())
        .filter(|process| {
            process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(directory))
        })
        .collect()
}
