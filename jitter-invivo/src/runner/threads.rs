//! Tells the program's threads from the MPI's and from the collector thread.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use jitter_mpi_sys::os;

use super::check::Check;

/// A directory has this many links besides one for each subdirectory.
const BASE_LINK_COUNT: u64 = 2;

/// 0 until the collector thread has started.
static COLLECTOR_THREAD_ID: AtomicU32 = AtomicU32::new(0);

pub fn register_collector_thread() {
    COLLECTOR_THREAD_ID.store(os::get_thread_id(), Relaxed);
}

pub fn has_collector_thread() -> bool {
    COLLECTOR_THREAD_ID.load(Relaxed) != 0
}

/// The kernel's ids of this process's threads, except the calling one, this crate's own, and
/// `mpi_thread_ids`. `None` if the threads cannot be listed.
pub fn list_other_program_threads(mpi_thread_ids: &[u32]) -> Option<Vec<u32>> {
    let mut thread_ids = os::list_thread_ids()?;
    let own_thread_ids = [os::get_thread_id(), COLLECTOR_THREAD_ID.load(Relaxed)];
    thread_ids.retain(|id| !own_thread_ids.contains(id) && !mpi_thread_ids.contains(id));
    Some(thread_ids)
}

/// Decides whether the program's threads make a fork unsafe.
pub struct ThreadMonitor {
    /// The link count of `/proc/self/task` when the program was last seen to have one thread.
    single_threaded_link_count: Option<u64>,
}

impl ThreadMonitor {
    pub const fn new() -> Self {
        Self { single_threaded_link_count: None }
    }

    pub fn allows_fork(&mut self, mpi_thread_ids: &[u32], check: &Check) -> bool {
        // The directory has a link for each thread, and counting is far faster than listing.
        let link_count = std::fs::metadata("/proc/self/task").ok().map(|metadata| metadata.nlink());
        if link_count.is_some_and(|count| count > BASE_LINK_COUNT)
            && link_count == self.single_threaded_link_count
        {
            return true;
        }
        let Some(thread_ids) = list_other_program_threads(mpi_thread_ids) else { return false };
        self.single_threaded_link_count = link_count.filter(|_| thread_ids.is_empty());
        thread_ids.is_empty()
            || (check.tolerates_parked_threads() && os::are_threads_parked(&thread_ids))
    }
}
