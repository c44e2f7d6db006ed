//! Calls the host for a macro of `jitter.h`, which may run on any thread and at any time.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use jitter_mpi_sys::{Caller, os};

use crate::context::get_context;
use crate::findings::FailureSite;
use crate::host::HostCallbacks;
use crate::runner::list_other_program_threads;
use crate::sandbox;

const REGION_UNSET: i32 = -1;
/// The last argument of a `JITTER_PERTURB` that could not reach the host. It is not behind a lock
/// because a forked process may use it.
static FALLBACK_REGION: AtomicI32 = AtomicI32::new(REGION_UNSET);

/// The callbacks, if this thread can use the host's state without racing with an MPI call.
fn get_usable_callbacks() -> Option<HostCallbacks> {
    let context = get_context().filter(|context| context.main_thread == os::get_pthread_id())?;
    let may_race = context.is_thread_serialized
        && list_other_program_threads(&context.mpi_thread_ids)
            .is_none_or(|thread_ids| !thread_ids.is_empty());
    (!may_race && !sandbox::is_inside()).then_some(context.callbacks)
}

pub fn locate_macro(caller: Caller) -> Option<FailureSite> {
    let location = (get_usable_callbacks()?.locate_call)(caller)?;
    Some(FailureSite { function: caller.call, location })
}

/// Sets whether the rank is in a perturbed region, and returns the previous setting.
pub fn swap_region(is_enabled: bool) -> bool {
    get_usable_callbacks()
        .and_then(|callbacks| (callbacks.swap_region)(is_enabled))
        .unwrap_or_else(|| FALLBACK_REGION.swap(is_enabled.into(), Relaxed) != 0)
}

/// The last setting that did not reach the host, if there was one.
pub fn get_fallback_region() -> Option<bool> {
    let region = FALLBACK_REGION.load(Relaxed);
    (region != REGION_UNSET).then_some(region != 0)
}
