//! Examines the imports of the program's own objects, at `MPI_Init` and after each `dlopen`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jitter_mpi_sys::elf::LoadedObject;
use jitter_mpi_sys::imports::{is_unknown_function, list_imported_calls};
use jitter_mpi_sys::{Process, is_mpi_binding};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::{guard, loader, lock, paths, redirection};

/// The libraries that an MPI is made of, besides its bindings, and those that wrap file calls.
const RUNTIME_PREFIXES: &str = "libopen- libmca_ mca_ libompi libpmi pmix_ libprrte libuc libfabric \
    libpsm libhwloc libevent libnuma libibverbs libc. ld- libdarshan libasan libtsan";

static UNKNOWN_IMPORT: OnceLock<String> = OnceLock::new();
static CAN_CREATE_KEYVALS: AtomicBool = AtomicBool::new(false);
/// The load addresses of the objects that have been examined.
static EXAMINED: Mutex<FxHashSet<usize>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));

/// An MPI function that the program imports and the layer does not know.
#[inline]
pub fn get_unknown_import() -> Option<&'static str> {
    UNKNOWN_IMPORT.get().map(String::as_str)
}

/// Whether the program may have attributes, whose delete callbacks run inside `MPI_Finalize`.
pub fn can_create_keyvals() -> bool {
    CAN_CREATE_KEYVALS.load(Relaxed)
}

/// Examines the loaded objects, and each one that is loaded later.
pub fn watch_objects() {
    examine_new_objects();
    loader::set_dlopen_hook(examine_new_objects);
}

/// Prepares for MPI calls from any thread, whatever level `MPI_Init` has granted.
pub fn allow_concurrent_calls() {
    lock::POLL_WINDOW.close();
    redirection::remove_fast_path();
    guard::enable_locking();
}

fn is_runtime(object: &LoadedObject) -> bool {
    is_mpi_binding(object)
        || RUNTIME_PREFIXES.split(' ').any(|prefix| object.has_name_prefix(prefix))
}

fn examine_new_objects() {
    let Some(process) = Process::scan() else { return };
    let mut examined = EXAMINED.lock();
    // An unloaded object's address may be reused.
    examined.retain(|&base| process.objects.iter().any(|symbols| symbols.object.base == base));
    for (index, symbols) in process.objects.iter().enumerate() {
        let is_new = examined.insert(symbols.object.base);
        if !is_new
            || index == process.own_index
            || index == process.mpi_index
            || is_runtime(&symbols.object)
        {
            continue;
        }
        paths::hook_imports(symbols);
        let calls = list_imported_calls(symbols);
        if calls.iter().any(|name| name.to_lowercase().contains("keyval")) {
            CAN_CREATE_KEYVALS.store(true, Relaxed);
        }
        if let Some(name) = calls.into_iter().find(|name| is_unknown_function(&process, name)) {
            UNKNOWN_IMPORT.get_or_init(|| name);
            allow_concurrent_calls();
        }
    }
}
