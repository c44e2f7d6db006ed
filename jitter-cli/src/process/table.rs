//! Queries of `/proc`. A process may exit at any time, so a failed query gives an empty result.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::{fs, io};

use procfs::process::Process;

/// A process id or a thread id.
pub type Pid = i32;

/// The parent of every kernel thread.
const KTHREADD_PID: Pid = 2;

/// Unlike `procfs::process::all_processes`, this opens nothing, so it can run every few
/// milliseconds.
pub fn list_pids() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// `None` for a zombie or a kernel thread.
pub fn get_parent(pid: Pid) -> Option<Pid> {
    let stat = Process::new(pid).ok()?.stat().ok()?;
    (stat.state != 'Z' && stat.ppid != KTHREADD_PID).then_some(stat.ppid)
}

/// Whether the name and value of some environment variable of `pid` satisfy `predicate`.
pub fn has_variable(pid: Pid, predicate: impl Fn(&OsStr, &OsString) -> bool) -> bool {
    let environment = Process::new(pid).and_then(|process| process.environ());
    environment.is_ok_and(|variables| variables.iter().any(|(name, value)| predicate(name, value)))
}

/// Fails with [`io::ErrorKind::NotFound`] once `pid` has exited, even if it is still a zombie.
pub fn get_executable(pid: Pid) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe"))
}

/// The arguments of `pid`, each followed by a NUL. `None` during `exec` and after exit.
pub fn read_command_line(pid: Pid) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/cmdline")).ok().filter(|bytes| !bytes.is_empty())
}

/// The path of each mapping of `pid`. `Process::maps` would fail on a path that is not UTF-8.
pub fn list_mapped_files(pid: Pid) -> Option<Vec<String>> {
    let maps = fs::read(format!("/proc/{pid}/maps")).ok()?;
    let get_path = |line: &str| Some(line[line.find('/')?..].to_string());
    Some(String::from_utf8_lossy(&maps).lines().filter_map(get_path).collect())
}

/// The id of each thread of `pid`, with the CPU seconds that it has used.
pub fn list_thread_times(pid: Pid) -> impl Iterator<Item = (Pid, f64)> {
    let tasks = Process::new(pid).and_then(|process| process.tasks());
    let stats = tasks.into_iter().flatten().flatten().filter_map(|task| task.stat().ok());
    stats.map(|stat| {
        (stat.pid, (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
    })
}

/// What the file descriptor `descriptor` of this process refers to.
pub fn get_descriptor_path(descriptor: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()
}
