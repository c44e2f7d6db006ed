//! The table through which an exported symbol can skip the general wrappers.

use std::sync::atomic::{AtomicUsize, Ordering::Release};

use jitter_mpi_sys::Call;
use parking_lot::Mutex;

/// For each intercepted call, the address to which its stub jumps, or 0 for the general wrappers.
pub static TARGETS: [AtomicUsize; Call::INTERCEPTED.len()] = [const { AtomicUsize::new(0) }; _];
static FAST_PATH_CALLS: Mutex<Vec<Call>> = Mutex::new(Vec::new());

/// Sends `call` to `address` from now on: the next tool's function, or an entry point.
pub fn redirect_call(call: Call, address: usize) {
    TARGETS[call as usize].store(address, Release);
}

/// Sends `call` to an entry point of the fast path, until [`remove_fast_path`].
pub fn redirect_to_fast_path(call: Call, address: usize) {
    FAST_PATH_CALLS.lock().push(call);
    redirect_call(call, address);
}

/// Sends those calls to the general wrappers again.
pub fn remove_fast_path() {
    FAST_PATH_CALLS.lock().drain(..).for_each(|call| redirect_call(call, 0));
}
