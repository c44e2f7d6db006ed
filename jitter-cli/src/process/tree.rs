//! The processes of one launch.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use jitter_config::CONFIG_VAR;
use rustix::process::{Signal, kill_process};

use super::table::{self, Pid};

/// The time that a launcher gets to terminate its job and remove its files.
pub const GRACE_PERIOD: Duration = Duration::from_millis(1500);
/// Marks the processes of a `--setup` command, which has no config.
pub const SETUP_VAR: &str = "JITTER_SETUP";
/// A process that survives `SIGKILL` for this long is abandoned.
const KILL_TIMEOUT: Duration = Duration::from_secs(6);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// File timestamps are coarser than the system clock.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(20);
const SHARED_MEMORY_DIRECTORY: &str = "/dev/shm/";
/// The name prefixes of the shared-memory segments of the layer and of the MPIs.
const SEGMENT_PREFIXES: [&str; 9] = [
    "jitter-",
    "vader_segment",
    "sm_segment",
    "osc_",
    "open_mpi",
    "mpich_",
    "Intel_MPI",
    "psm",
    "ucx_",
];

/// Launchers start ranks in their own sessions, so a process group does not cover a launch. Members
/// are identified by ancestry, and orphans by a marker in their environment.
pub struct ProcessTree {
    /// The command's own process, until it has been reaped.
    pub root: Option<Pid>,
    /// The value of [`CONFIG_VAR`] or [`SETUP_VAR`], which is unique to the launch.
    marker: PathBuf,
    start_time: SystemTime,
}

impl ProcessTree {
    /// The tree of a launch that starts now.
    pub fn new(marker: &Path) -> Self {
        Self { root: None, marker: marker.into(), start_time: SystemTime::now() }
    }

    /// Whether `pid` has the launch's marker in its environment.
    pub fn is_marked(&self, pid: Pid) -> bool {
        table::has_variable(pid, |name, value| {
            (name == CONFIG_VAR || name == SETUP_VAR) && value == self.marker.as_os_str()
        })
    }

    /// The live members. `previous_members` remain members even if they have been orphaned.
    pub fn list_members(&self, previous_members: &BTreeSet<Pid>) -> BTreeSet<Pid> {
        let parents: BTreeMap<Pid, Pid> =
            table::list_pids().filter_map(|pid| Some((pid, table::get_parent(pid)?))).collect();
        let is_member = |&pid: &Pid| {
            previous_members.contains(&pid) || self.root == Some(pid) || self.is_marked(pid)
        };
        let mut members: BTreeSet<Pid> = parents.keys().copied().filter(is_member).collect();
        while let Some((&child, _)) =
            parents.iter().find(|(pid, parent)| members.contains(parent) && !members.contains(pid))
        {
            members.insert(child);
        }
        members
    }

    /// The shared-memory segments that `members` have mapped and that this launch has created.
    fn list_segments(&self, members: &BTreeSet<Pid>) -> BTreeSet<PathBuf> {
        let is_segment = |path: &String| {
            path.strip_prefix(SHARED_MEMORY_DIRECTORY)
                .is_some_and(|name| SEGMENT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
        };
        let is_new = |path: &PathBuf| {
            let creation_time =
                path.metadata().and_then(|metadata| metadata.created().or(metadata.modified()));
            creation_time.is_ok_and(|time| time >= self.start_time - TIMESTAMP_RESOLUTION)
        };
        let mapped_files =
            members.iter().filter_map(|&pid| table::list_mapped_files(pid)).flatten();
        mapped_files.filter(is_segment).map(PathBuf::from).filter(is_new).collect()
    }

    /// Sends `SIGTERM` to every member, and `SIGKILL` after `grace_period`, and removes their
    /// segments. Returns whether there was a member.
    pub fn terminate_processes(&self, grace_period: Duration) -> bool {
        let mut members = self.list_members(&BTreeSet::new());
        let had_members = !members.is_empty();
        let segments = self.list_segments(&members);
        let kill_time = Instant::now() + grace_period;
        if !grace_period.is_zero() {
            send_signal(&members, Signal::TERM);
        }
        while !members.is_empty() && Instant::now() < kill_time + KILL_TIMEOUT {
            if Instant::now() >= kill_time {
                send_signal(&members, Signal::KILL);
            }
            std::thread::sleep(POLL_INTERVAL);
            members = self.list_members(&members);
        }
        for segment in segments {
            let _ = fs::remove_file(segment);
        }
        had_members
    }
}

fn send_signal(pids: &BTreeSet<Pid>, signal: Signal) {
    for pid in pids.iter().copied().filter_map(rustix::process::Pid::from_raw) {
        // The process may have exited since it was listed.
        let _ = kill_process(pid, signal);
    }
}
