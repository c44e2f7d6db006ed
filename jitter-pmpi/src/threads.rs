//! What the layer knows of the program's threads.

use std::sync::OnceLock;

use jitter_invivo::list_other_program_threads;
use jitter_mpi_sys::os;

use crate::signals;

static MPI_THREAD_IDS: OnceLock<Vec<u32>> = OnceLock::new();

/// Takes the threads that are not among `ids_before_init` for the MPI's own, and returns them.
pub fn identify_mpi_threads(ids_before_init: Option<Vec<u32>>) -> &'static [u32] {
    MPI_THREAD_IDS.get_or_init(|| {
        let Some((before, mut ids)) = ids_before_init.zip(os::list_thread_ids()) else {
            return Vec::new();
        };
        ids.retain(|id| !before.contains(id));
        ids
    })
}

fn list_other_threads() -> Option<Vec<u32>> {
    list_other_program_threads(MPI_THREAD_IDS.get()?)
}

pub fn has_other_threads() -> bool {
    list_other_threads().is_none_or(|ids| !ids.is_empty())
}

pub fn can_other_threads_run() -> bool {
    list_other_threads().is_none_or(|ids| {
        !ids.is_empty() && (!os::are_threads_parked(&ids) || signals::has_asynchronous_handler())
    })
}
