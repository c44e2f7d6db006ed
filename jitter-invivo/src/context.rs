//! The facts about this rank that are fixed at `MPI_Init`.

use std::sync::OnceLock;

use jitter_config::InvivoConfig;
use jitter_trace::{Rank, RankHeader};

use crate::host::HostCallbacks;

pub struct RankContext {
    pub settings: InvivoConfig,
    pub seed: u64,
    pub rank: Rank,
    pub world_size: u32,
    /// Whether the launch belongs to a sweep or replay, in which the same checks must run again.
    pub is_steered: bool,
    pub prints_counters: bool,
    pub header: &'static RankHeader,
    /// The `pthread_t` of the thread that initialized MPI.
    pub main_thread: usize,
    /// The kernel's ids of the threads that the MPI created.
    pub mpi_thread_ids: Vec<u32>,
    /// Whether other threads may call MPI, and so use the host's state, without a lock.
    pub is_thread_serialized: bool,
    pub process_id: u32,
    pub callbacks: HostCallbacks,
}

static CONTEXT: OnceLock<RankContext> = OnceLock::new();

/// Stores `context`, unless one is stored already. Returns the stored one.
pub fn install_context(context: RankContext) -> &'static RankContext {
    CONTEXT.get_or_init(|| context)
}

/// `None` before `MPI_Init`.
pub fn get_context() -> Option<&'static RankContext> {
    CONTEXT.get()
}

/// Whether this process is a fork of the rank: a sandbox, or a child of the program.
pub fn is_forked_process() -> bool {
    get_context().is_some_and(|context| context.process_id != std::process::id())
}
