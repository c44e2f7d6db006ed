//! Detects that ranks share files, so that a sweep does not claim to have covered their order.
//!
//! The program's imports of libc's path functions are rebound after `MPI_Init`, and only in a
//! sweep's launches. The hooks may run in a signal handler, so they neither lock nor allocate.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use jitter_core::quiescence::PathTable;
use jitter_mpi_sys::Process;
use jitter_mpi_sys::elf::SymbolTable;
use jitter_trace::{HeaderFlag, RankHeader};

/// Every process accesses these, and none holds a program's data.
const SYSTEM_DIRECTORIES: [&[u8]; 3] = [b"/proc/", b"/sys/", b"/dev/"];

type Arguments = [usize; 6];

struct Observer {
    table: &'static PathTable,
    slot_index: usize,
    header: &'static RankHeader,
    /// Other nodes' accesses are not in the table, so any modification may be shared.
    spans_nodes: bool,
    /// The definition of each function in `HOOKS`, or 0.
    definitions: Vec<usize>,
}

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// Enables [`hook_imports`] and [`record_access`].
pub fn start_recording(
    table: &'static PathTable,
    slot_index: usize,
    header: &'static RankHeader,
    spans_nodes: bool,
) {
    let Some(process) = Process::scan() else { return };
    let definitions =
        HOOKS.iter().map(|(name, _)| process.find_symbol(0, name).unwrap_or(0)).collect();
    OBSERVER.get_or_init(|| Observer { table, slot_index, header, spans_nodes, definitions });
}

/// Routes the path functions that `object` imports through the hooks.
pub fn hook_imports(object: &SymbolTable) {
    let Some(observer) = OBSERVER.get() else { return };
    let find_hook = |import: &str, _| {
        let index = HOOKS.iter().position(|(name, _)| *name == import)?;
        (observer.definitions[index] != 0).then_some(HOOKS[index].1 as usize)
    };
    // SAFETY: a hook passes its arguments on to the function that it replaces.
    unsafe { object.rebind_imports(b"_acflmorstu", find_hook) };
}

/// Records an access to the C string at `address`. A path that is relative to a descriptor is taken
/// as relative to the working directory.
pub fn record_access(address: usize, modifies: bool) {
    let Some(observer) = OBSERVER.get().filter(|_| address != 0) else { return };
    // SAFETY: the program passed it as a path.
    let path = unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes();
    let is_system = SYSTEM_DIRECTORIES.iter().any(|prefix| path.starts_with(prefix));
    if (is_system && !path.starts_with(b"/dev/shm/"))
        || observer.header.has_flag(HeaderFlag::SharedPath)
    {
        return;
    }
    let mut buffer = [0_u8; 1024];
    if !path.starts_with(b"/") {
        // SAFETY: the length is the buffer's. `errno` is restored for the program.
        unsafe {
            let errno = *libc::__errno_location();
            libc::syscall(libc::SYS_getcwd, buffer.as_mut_ptr(), buffer.len());
            *libc::__errno_location() = errno;
        }
    }
    let directory = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_bytes();
    let components =
        [directory, path].into_iter().flat_map(|part| part.split(|&byte| byte == b'/'));
    if observer.table.record_access(components, observer.slot_index, modifies)
        || (modifies && observer.spans_nodes)
    {
        observer.header.set_flag(HeaderFlag::SharedPath);
    }
}

fn has_write_flags(flags: usize) -> bool {
    flags as i32 & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0
}

fn has_write_mode(address: usize) -> bool {
    // SAFETY: the program passed it as the mode of `fopen`.
    let mode = unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes();
    !mode.starts_with(b"r") || mode.contains(&b'+')
}

/// Each row names functions, the indices of their path arguments, and whether a call modifies them.
macro_rules! hooks {
    ($([$($name:ident)*] $indices:expr, $modifies:expr;)*) => {
        #[allow(non_camel_case_types)]
        enum HookIndex { $($($name,)*)* }

        type Hook = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;

        const HOOKS: &[(&str, Hook)] = &[$($((stringify!($name), {
            unsafe extern "C-unwind" fn hook(
                a: usize, b: usize, c: usize, d: usize, e: usize, f: usize
            ) -> usize {
                let (arguments, modifies): (_, fn(Arguments) -> bool) = ([a, b, c, d, e, f], $modifies);
                for index in $indices {
                    record_access(arguments[index], modifies(arguments));
                }
                let observer = OBSERVER.get().expect("hooks are installed after `start_recording`");
                let definition = observer.definitions[HookIndex::$name as usize];
                // SAFETY: these functions take at most six integers or pointers, all in registers.
                unsafe { std::mem::transmute::<usize, Hook>(definition)(a, b, c, d, e, f) }
            }
            hook
        }),)*)*];
    };
}

hooks! {
    [open open64 __open_2 __open64_2 shm_open] [0], |arguments| has_write_flags(arguments[1]);
    [openat openat64 __openat_2 __openat64_2] [1], |arguments| has_write_flags(arguments[2]);
    [fopen fopen64 freopen freopen64] [0], |arguments| has_write_mode(arguments[1]);
    [creat creat64 mkdir mkfifo rmdir unlink remove truncate truncate64] [0], |_| true;
    [mkdirat unlinkat link symlink] [1], |_| true;
    [rename] [0, 1], |_| true;
    [renameat renameat2] [1, 3], |_| true;
    [access stat stat64 lstat lstat64 opendir scandir scandir64] [0], |_| false;
    [faccessat fstatat fstatat64 statx __xstat __xstat64 __lxstat __lxstat64] [1], |_| false;
}
