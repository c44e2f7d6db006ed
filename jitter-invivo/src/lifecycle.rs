//! What happens inside `MPI_Init` and `MPI_Finalize`.

use std::path::PathBuf;

use jitter_config::{Config, FailureAction};
use jitter_mpi_sys::{functions, get_abi, os};
use jitter_trace::{Rank, RankHeader};

use crate::context::{RankContext, get_context, install_context};
use crate::host::HostCallbacks;
use crate::mailbox::Mailbox;
use crate::{checks, findings, host_access, runner};

/// The arguments of [`initialize`].
pub struct Setup<'a> {
    /// The rank's configuration.
    pub config: &'a Config,
    /// The rank of this process.
    pub rank: Rank,
    /// The size of `MPI_COMM_WORLD`.
    pub world_size: u32,
    /// The header of the rank's trace, which receives the counts of checks.
    pub header: &'static RankHeader,
    /// The file that receives failures, if the job is recorded.
    pub journal_path: Option<PathBuf>,
    /// The node's mailbox, if its ranks share memory.
    pub mailbox: Option<&'static Mailbox>,
    /// Whether the host guards its state with a lock.
    pub is_thread_multiple: bool,
    /// The kernel's ids of the threads that the MPI created inside `MPI_Init`.
    pub mpi_thread_ids: Vec<u32>,
    /// The host's functions.
    pub callbacks: HostCallbacks,
}

/// Enables checks. It must be called on the thread that is inside `MPI_Init`, after the MPI's own
/// initialization. Returns the last argument of `JITTER_PERTURB` so far, if there was one.
pub fn initialize(setup: Setup) -> Option<bool> {
    let config = setup.config;
    let is_steered = config.steer.is_some();
    let mut settings = config.invivo.clone();
    if is_steered {
        settings.max_overhead = None;
        settings.on_failure = FailureAction::Log;
    }
    // The program may change its working directory later.
    settings.cases = std::path::absolute(&settings.cases).unwrap_or(settings.cases);
    let context = install_context(RankContext {
        settings,
        seed: config.seed.map_or(0, |seed| seed.0),
        rank: setup.rank,
        world_size: setup.world_size,
        is_steered,
        prints_counters: config.counters,
        header: setup.header,
        main_thread: os::get_pthread_id(),
        mpi_thread_ids: setup.mpi_thread_ids,
        is_thread_serialized: allows_calls_from_any_thread() && !setup.is_thread_multiple,
        process_id: std::process::id(),
        callbacks: setup.callbacks,
    });
    if config.should_check_operations() {
        checks::enable_operation_checks(context, setup.mailbox);
    }
    runner::initialize_runner(context);
    findings::open_journal(context, setup.journal_path);
    host_access::get_fallback_region()
}

/// Waits for the running checks, and prints how many had no verdict.
pub fn finalize() {
    if let Some(context) = get_context() {
        runner::finalize_runner(context);
    }
}

/// Whether the thread level is at least `MPI_THREAD_SERIALIZED`.
#[allow(unsafe_code)]
fn allows_calls_from_any_thread() -> bool {
    let mut level = 0;
    // SAFETY: the output is a local.
    _ = unsafe { functions::Query_thread(&mut level) };
    // In every ABI, MPI_THREAD_FUNNELED is below half of MPI_THREAD_MULTIPLE.
    2 * level >= get_abi().thread_multiple
}
