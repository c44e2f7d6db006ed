//! Adjusts symbols as libraries are loaded, so that no MPI call bypasses a preloaded layer.
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jitter_mpi_sys::elf::{LoadedObject, list_objects};
use jitter_mpi_sys::{Call, Process, load_library};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::diagnostics::abort_with_error;
use crate::pnmpi;

static HAS_RUN_CONSTRUCTOR: AtomicBool = AtomicBool::new(false);
static DLOPEN_HOOK: OnceLock<fn()> = OnceLock::new();
/// The base and file name of each object that has been processed. `None` until there is an MPI.
static PROCESSED_OBJECTS: Mutex<Option<FxHashSet<(usize, &str)>>> = Mutex::new(None);

/// Looks up the MPI. Each call of the program comes here first, until the rank has its state.
pub fn ensure_mpi_loaded() {
    load_library(pnmpi::is_module()).unwrap_or_else(|error| abort_with_error(error));
}

/// Has `hook` called whenever a library has been loaded, before that library's own code runs.
pub fn set_dlopen_hook(hook: fn()) {
    DLOPEN_HOOK.get_or_init(|| hook);
}

/// Whether this process has loaded an MPI at some time.
pub fn has_seen_mpi() -> bool {
    PROCESSED_OBJECTS.try_lock().is_some_and(|objects| objects.is_some())
}

fn has_mpi_prefix(name: &str) -> bool {
    name.starts_with("MPI_") || name.starts_with("MPIX_")
}

fn is_fortran_binding(object: &LoadedObject) -> bool {
    let is_in_name = |part: &&str| object.get_file_name().contains(part);
    object.has_name_prefix("libfmpi")
        || (object.has_name_prefix("libmpi")
            && ["fort", "mpifh", "usempi", "f77", "f90"].iter().any(is_in_name))
}

/// Fortran bindings, the program itself and profiling tools in front of this library may call the
/// MPI's profiling names. Binding those imports to the stubs covers `mpif.h`, `mpi` and `mpi_f08`
/// with no wrappers.
fn rebind_profiling_imports(process: &Process, object_index: usize) {
    let (symbols, own_symbols) =
        (&process.objects[object_index], &process.objects[process.own_index]);
    if is_fortran_binding(&symbols.object) || object_index < process.own_index {
        let find_stub = |name: &str, _| {
            own_symbols.find_symbol(name.strip_prefix('P').filter(|name| has_mpi_prefix(name))?)
        };
        // SAFETY: a stub takes the same arguments as the function that it is named after.
        unsafe { symbols.rebind_imports(b"P", find_stub) };
    }
}

/// Programs test for newer functions with weak symbols or `dlsym`, as mpi4py does. An export that
/// the MPI lacks would mislead them, so it is hidden, and imports of it become null again.
fn hide_missing_exports(process: &Process, object_indices: &[usize]) {
    let own_symbols = &process.objects[process.own_index];
    let is_missing = |name: &str| {
        has_mpi_prefix(name) && process.find_symbol(process.own_index + 1, name).is_none()
    };
    let names = Call::INTERCEPTED.iter().map(|call| call.name());
    own_symbols.hide_symbols(
        names.filter(|name| process.get_mpi().find_symbol(name).is_none() && is_missing(name)),
    );
    for &index in object_indices.iter().filter(|&&index| index != process.own_index) {
        let get_target = |name: &str, current| {
            (own_symbols.object.contains(current) && is_missing(name)).then_some(0)
        };
        // SAFETY: null is what the loader would have given without this library.
        unsafe { process.objects[index].rebind_imports(b"M", get_target) };
    }
}

/// Processes the objects that were loaded since the last call. Without an MPI it does nothing.
fn process_new_objects() {
    let mut processed = PROCESSED_OBJECTS.lock();
    if let Some(processed) = processed.as_ref() {
        // An MPI loads dozens of plug-ins as it starts, and none of them needs a scan.
        let needs_scan = |object: &LoadedObject| {
            is_fortran_binding(object)
                && !processed.contains(&(object.base, object.get_file_name()))
        };
        if !list_objects().iter().any(needs_scan) {
            return;
        }
    }
    let Some(process) = Process::scan() else { return };
    let is_first_scan = processed.is_none();
    let processed = processed.get_or_insert_default();
    let new_indices: Vec<usize> = (0..process.objects.len())
        .filter(|&index| {
            let object = process.objects[index].object;
            processed.insert((object.base, object.get_file_name().to_owned().leak()))
        })
        .collect();
    if process.is_preloaded() {
        if is_first_scan {
            hide_missing_exports(&process, &new_indices);
        }
        new_indices.into_iter().for_each(|index| rebind_profiling_imports(&process, index));
    }
}

extern "C" fn run_constructor() {
    HAS_RUN_CONSTRUCTOR.store(true, Relaxed);
    process_new_objects();
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = run_constructor;

/// Every library's startup code calls this profiling hook if it is defined. That reveals a `dlopen`
/// without wrapping it, which would change whose search path it uses.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    if HAS_RUN_CONSTRUCTOR.load(Relaxed) {
        process_new_objects();
        if let Some(hook) = DLOPEN_HOOK.get() {
            hook();
        }
    }
}
