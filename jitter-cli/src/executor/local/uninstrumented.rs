//! Finds the processes of a launch that use an MPI without the layer.
//!
//! Such a process cannot report itself, so the launch's processes on this host are sampled.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jitter_trace::HeaderField;

use crate::executable::{Executable, is_mpi_library};
use crate::process::ProcessTree;
use crate::process::table::{self, Pid};
use crate::storage::{read_headers, write_uninstrumented_marker};

/// Launchers set one of these for each rank.
const RANK_VARIABLES: [&str; 4] = ["PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"];
/// Some builds of these launchers link the MPI library.
const LAUNCHER_PREFIXES: [&str; 7] =
    ["mpirun", "mpiexec", "orte", "prte", "hydra", "ompi_info", "srun"];
/// The interval after a sample is this multiple of its duration, which bounds the CPU overhead.
const INTERVAL_FACTOR: u32 = 25;
/// A sample that was preempted looks expensive, and a longer interval could miss a whole job.
const MAX_SAMPLE_INTERVAL: Duration = Duration::from_millis(20);

/// A process of the launch.
#[derive(Default)]
struct Member {
    executable: PathBuf,
    /// Whether further samples are useless until it executes another file.
    is_classified: bool,
}

/// A process that may be a rank.
struct RankCandidate {
    executable: PathBuf,
    command_line: Vec<u8>,
    /// Whether it has loaded an MPI library and not the layer.
    has_shared_mpi: bool,
}

pub struct UninstrumentedDetector {
    /// Every process that has been seen. Those outside the launch have `None`.
    processes: BTreeMap<Pid, Option<Member>>,
    candidates: BTreeMap<Pid, RankCandidate>,
    next_sample_time: Instant,
}

impl UninstrumentedDetector {
    /// Must be called before the command starts.
    pub fn new() -> Self {
        let processes = table::list_pids().map(|pid| (pid, None)).collect();
        Self { processes, candidates: BTreeMap::new(), next_sample_time: Instant::now() }
    }

    pub fn sample_processes(&mut self, tree: &ProcessTree) {
        let start_time = Instant::now();
        if start_time < self.next_sample_time {
            return;
        }
        let pids: BTreeSet<Pid> = table::list_pids().collect();
        self.processes.retain(|pid, _| pids.contains(pid));
        for pid in pids {
            if !self.processes.contains_key(&pid) {
                let has_member_parent = || {
                    table::get_parent(pid)
                        .is_some_and(|parent| matches!(self.processes.get(&parent), Some(Some(_))))
                };
                let is_member =
                    tree.root == Some(pid) || has_member_parent() || tree.is_marked(pid);
                self.processes.insert(pid, is_member.then(Member::default));
            }
            if let Some(Some(member)) = self.processes.get_mut(&pid)
                && let Some(candidate) = member.classify_process(pid)
            {
                self.candidates.insert(pid, candidate);
            }
        }
        let interval = (INTERVAL_FACTOR * start_time.elapsed()).min(MAX_SAMPLE_INTERVAL);
        self.next_sample_time = Instant::now() + interval;
    }

    /// Writes a marker in `directory` for each process that was a rank and has no trace there.
    pub fn write_markers(mut self, directory: &Path) -> io::Result<()> {
        for header in read_headers(directory).iter().flatten() {
            self.candidates.remove(&(header.get(HeaderField::Pid) as Pid));
        }
        for (pid, candidate) in self.candidates {
            let reason = if candidate.has_shared_mpi {
                "it loaded MPI without libjitter.so, so something dropped LD_PRELOAD"
            } else if has_static_mpi(&candidate.executable) {
                "its MPI is linked statically"
            } else {
                continue;
            };
            write_uninstrumented_marker(directory, pid, reason, &candidate.command_line)?;
        }
        Ok(())
    }
}

impl Member {
    fn classify_process(&mut self, pid: Pid) -> Option<RankCandidate> {
        let executable = table::get_executable(pid).ok()?;
        let is_new = executable != self.executable;
        if !is_new && self.is_classified {
            return None;
        }
        let name = executable.file_name()?.to_string_lossy();
        let is_launcher = LAUNCHER_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        // The loader maps a preload before the program's own libraries, so this does not race.
        let mapped_files = table::list_mapped_files(pid)?;
        let file_names = || mapped_files.iter().filter_map(|path| path.rsplit('/').next());
        let has_layer = file_names().any(|file_name| file_name.starts_with("libjitter"));
        let has_shared_mpi = !has_layer && !is_launcher && file_names().any(is_mpi_library);
        let command_line = table::read_command_line(pid)?;
        let has_rank_variable = || {
            table::has_variable(pid, |name, _| {
                RANK_VARIABLES.iter().any(|variable| name == *variable)
            })
        };
        let is_candidate = has_shared_mpi || (is_new && !is_launcher && has_rank_variable());
        self.executable = executable.clone();
        self.is_classified = has_layer || is_launcher || has_shared_mpi;
        is_candidate.then_some(RankCandidate { executable, command_line, has_shared_mpi })
    }
}

fn has_static_mpi(path: &Path) -> bool {
    static CACHE: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    *cache.entry(path.into()).or_insert_with(|| {
        Executable::inspect_file(path)
            .is_some_and(|executable| executable.references_mpi_init && executable.is_static)
    })
}
