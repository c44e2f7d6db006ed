//! Processes that use MPI without `MPI_Init` passing through the layer.
//!
//! Each leaves a file in the trace's directory, so that its job cannot look like a tested one.
#![allow(unsafe_code)]

use std::path::PathBuf;

use jitter_mpi_sys::{MpiResult, Process, RawCall, add_interface_prefix};
use jitter_trace::{HOST_NAME_FILE, UNINSTRUMENTED_PREFIX};

use crate::guard::JOB;
use crate::{imports, loader, lock, pnmpi};

fn get_marker_path() -> Option<PathBuf> {
    let host = std::fs::read_to_string(HOST_NAME_FILE).unwrap_or_default();
    let name = format!("{UNINSTRUMENTED_PREFIX}{}-{}", host.trim(), std::process::id());
    Some(pnmpi::resolve_config().ok()?.trace?.join(name))
}

/// The file holds `reason` and the process's arguments, each followed by a NUL.
fn write_marker(reason: &str) {
    let arguments = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    if let Some(path) = get_marker_path() {
        _ = std::fs::write(path, [reason.as_bytes(), b"\0", &arguments].concat());
    }
}

/// `MPI_Session_init`.
#[cold]
pub fn initialize_session(call: &RawCall) -> MpiResult {
    loader::ensure_mpi_loaded();
    imports::allow_concurrent_calls();
    if JOB.get().is_none() {
        write_marker("it uses MPI sessions and never calls MPI_Init");
    }
    call.forward()
}

/// Removes the marker of a session that preceded `MPI_Init`.
pub fn remove_marker() {
    if let Some(path) = lock::is_locking().then(get_marker_path).flatten() {
        _ = std::fs::remove_file(path);
    }
}

extern "C" fn check_at_exit() {
    if JOB.get().is_some() || pnmpi::is_module() || !loader::has_seen_mpi() {
        return;
    }
    let Some(process) = Process::scan().filter(Process::is_preloaded) else { return };
    let name = add_interface_prefix('P', "MPI_Initialized");
    let Some(address) = process.find_symbol(process.mpi_index, &name) else { return };
    let mut is_initialized = 0;
    // SAFETY: that is the function's signature, and it may be called at any time (MPI 4.1, 11.4.1).
    unsafe {
        std::mem::transmute::<usize, extern "C" fn(&mut i32) -> i32>(address)(&mut is_initialized)
    };
    if is_initialized != 0 {
        write_marker("its call of MPI_Init bypassed the preloaded library");
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static CHECK_AT_EXIT: extern "C" fn() = check_at_exit;
