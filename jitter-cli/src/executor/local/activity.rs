//! Distinguishes a launch that computes from one that only waits, by the CPU time of its threads.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;
use std::{fs, io};

use jitter_trace::{DecisionKind, HOST_NAME_FILE, HeaderField, RankHeader, WaitState, hash_text};

use crate::process::ProcessTree;
use crate::process::table::{self, Pid};

/// A thread that uses more than this fraction of a core is active.
const MIN_ACTIVE_FRACTION: f64 = 0.03;
/// A rank that uses more CPU seconds than this for each poll computes between its polls.
const MAX_SECONDS_PER_POLL: f64 = 2e-4;

/// The rank's process id, if it ran on this host.
fn get_local_pid(header: &RankHeader) -> Option<Pid> {
    let host_hash = hash_text(&fs::read_to_string(HOST_NAME_FILE).unwrap_or_default());
    (header.get(HeaderField::HostHash) == host_hash).then(|| header.get(HeaderField::Pid) as Pid)
}

/// Whether the rank ran on this host and has exited.
pub fn has_exited(header: &RankHeader) -> bool {
    get_local_pid(header).is_some_and(|pid| {
        table::get_executable(pid).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    })
}

struct WaitingRank {
    state: WaitState,
    miss_count: u64,
}

/// The counters of a launch's processes at one instant.
pub struct ActivitySample {
    time: Instant,
    /// By process and thread.
    cpu_seconds: BTreeMap<(Pid, Pid), f64>,
    waiting_ranks: BTreeMap<Pid, WaitingRank>,
    /// Whether a rank runs outside MPI where its CPU time cannot be measured: on another host, or
    /// under a daemon of the batch system.
    has_unmeasured_rank: bool,
}

impl ActivitySample {
    /// Samples `tree`, whose live ranks have `headers`.
    pub fn new(tree: &ProcessTree, headers: &[&RankHeader]) -> Self {
        let mut cpu_seconds = BTreeMap::new();
        for pid in tree.list_members(&BTreeSet::new()) {
            cpu_seconds.extend(
                table::list_thread_times(pid).map(|(thread, seconds)| ((pid, thread), seconds)),
            );
        }
        let is_measured = |pid: Pid| cpu_seconds.range((pid, 0)..=(pid, Pid::MAX)).next().is_some();
        let mut waiting_ranks = BTreeMap::new();
        let mut has_unmeasured_rank = false;
        for header in headers {
            match (header.get_blocked_call(), get_local_pid(header)) {
                (Some(call), Some(pid)) => {
                    let miss_counts =
                        DecisionKind::ALL.map(|kind| u64::from(header.get_misses(kind).count));
                    waiting_ranks.insert(
                        pid,
                        WaitingRank { state: call.state, miss_count: miss_counts.iter().sum() },
                    );
                }
                (Some(_), None) => {}
                (None, pid) => has_unmeasured_rank |= !pid.is_some_and(is_measured),
            }
        }
        Self { time: Instant::now(), cpu_seconds, waiting_ranks, has_unmeasured_rank }
    }

    /// Whether anything other than a wait in MPI has used the CPU since `earlier`.
    pub fn has_computed_since(&self, earlier: &Self) -> bool {
        if self.has_unmeasured_rank {
            return true;
        }
        let min_active_seconds = MIN_ACTIVE_FRACTION * (self.time - earlier.time).as_secs_f64();
        let mut active_pids = BTreeSet::new();
        self.cpu_seconds.iter().any(|(key @ &(pid, _), total_seconds)| {
            let seconds = total_seconds - earlier.cpu_seconds.get(key).unwrap_or(&0.0);
            // A wait in MPI explains at most one active thread of a process.
            seconds > min_active_seconds
                && (!active_pids.insert(pid) || !self.is_explained_by_wait(earlier, pid, seconds))
        })
    }

    /// Whether a wait in MPI accounts for the `seconds` that a thread of `pid` has used since
    /// `earlier`.
    fn is_explained_by_wait(&self, earlier: &Self, pid: Pid, seconds: f64) -> bool {
        match (self.waiting_ranks.get(&pid), earlier.waiting_ranks.get(&pid)) {
            (Some(&WaitingRank { state: WaitState::Polling, miss_count }), Some(previous)) => {
                let is_saturated = miss_count >= u32::MAX.into();
                let poll_count = miss_count.saturating_sub(previous.miss_count);
                is_saturated || seconds <= MAX_SECONDS_PER_POLL * poll_count as f64
            }
            (current, _) => current.is_some(),
        }
    }
}
