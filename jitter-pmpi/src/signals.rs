//! What the layer needs to know about the process's signals.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::OnceLock;

use jitter_trace::{HeaderField, HeaderFlag, RankHeader};
use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};

const FATAL_SIGNALS: [i32; 5] = [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT];
/// Runtimes such as Python and UCX handle these, and only a user or a batch system sends them.
const TERMINATION_SIGNALS: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
/// The last standard signal. glibc reserves the next ones, up to `SIGRTMIN`.
const MAX_STANDARD_SIGNAL: i32 = 31;

/// The rank's header, and the previous action of each fatal signal.
static PREVIOUS_ACTIONS: OnceLock<(&'static RankHeader, [libc::sigaction; 5])> = OnceLock::new();

/// The signals that the MPI handles for itself, such as MPICH's `SIGUSR1`, with their handlers.
static MPI_HANDLERS: OnceLock<Vec<(i32, usize)>> = OnceLock::new();

fn get_action(signal: i32) -> libc::sigaction {
    // SAFETY: zeroes are a valid action, and with no new one the call only reads.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

/// Each signal that has a handler, with the handler's address.
fn list_handlers() -> Vec<(i32, usize)> {
    let signals = (1..=MAX_STANDARD_SIGNAL).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    let actions = signals.map(|signal| (signal, get_action(signal).sa_sigaction));
    actions.filter(|(_, handler)| ![libc::SIG_DFL, libc::SIG_IGN].contains(handler)).collect()
}

/// Runs the MPI's `init`, and records the handlers that it installs. One that replaces a handler of
/// the program is left out, because it may call that.
pub fn identify_mpi_handlers<T>(init: impl FnOnce() -> T) -> T {
    let handlers_before = list_handlers();
    let result = init();
    let mut handlers = list_handlers();
    handlers.retain(|new| handlers_before.iter().all(|old| old.0 != new.0));
    MPI_HANDLERS.get_or_init(|| handlers);
    result
}

/// Whether a signal from a timer, a child or another rank would run a handler of the program, which
/// may wake a thread.
pub fn has_asynchronous_handler() -> bool {
    let has_timer = std::fs::read("/proc/self/timers").is_ok_and(|timers| !timers.is_empty());
    let is_asynchronous = |signal: &i32| {
        !FATAL_SIGNALS.contains(signal) && (has_timer || !TERMINATION_SIGNALS.contains(signal))
    };
    let is_from_mpi = |handler| MPI_HANDLERS.get().is_some_and(|all| all.contains(&handler));
    list_handlers().into_iter().any(|handler| is_asynchronous(&handler.0) && !is_from_mpi(handler))
}

/// Has a fatal signal recorded in `header` before it has its usual effect. A shell or a pipeline
/// may hide it from the `jitter` command.
pub fn record_fatal_signals(header: &'static RankHeader) {
    header.set_flag(HeaderFlag::RecordsSignals);
    let (_, previous) = PREVIOUS_ACTIONS.get_or_init(|| (header, FATAL_SIGNALS.map(get_action)));
    for (signal, mut action) in FATAL_SIGNALS.into_iter().zip(*previous) {
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = handle_fatal_signal as *const () as usize;
            action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
            // SAFETY: the handler has the signature that `SA_SIGINFO` requires.
            unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
        }
    }
}

unsafe extern "C" fn handle_fatal_signal(
    signal: i32,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    type Handler = unsafe extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);
    let Some((header, previous)) = PREVIOUS_ACTIONS.get() else { return };
    let Some(index) = FATAL_SIGNALS.iter().position(|&fatal| fatal == signal) else { return };
    // A forked child shares the mapping.
    if header.get(HeaderField::Pid) == u64::from(std::process::id())
        && header.get(HeaderField::FatalSignal) == 0
    {
        header.set(HeaderField::FatalSignal, signal as u64);
    }
    // SAFETY: the previous handler takes these arguments or only the first, and both calls are
    // async-signal-safe. The raised signal is delivered when this handler returns.
    unsafe {
        match previous[index].sa_sigaction {
            libc::SIG_DFL => {
                libc::sigaction(signal, &previous[index], std::ptr::null_mut());
                libc::raise(signal);
            }
            handler => std::mem::transmute::<usize, Handler>(handler)(signal, info, context),
        }
    }
}
