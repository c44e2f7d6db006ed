//! Calls the program's code in a sandbox, and regains control however that code ends.
//!
//! The code runs on a separate stack. A crash, `exit` or MPI call abandons that stack, and a C++
//! exception finds no handler on it, so nothing can unwind into the program's main loop.

use std::ffi::c_void;
use std::io;
use std::mem::{transmute, zeroed};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use jitter_mpi_sys::os;
use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP, ucontext_t};
use memmap2::MmapOptions;

use super::outcome::Interruption;
use super::system::{check_status, exit_sandbox};
use super::{memory, seccomp};

const HANDLED_SIGNALS: [i32; 8] =
    [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, SIGPROF];
/// Fortran keeps large arrays on the stack. Only the pages that are touched are committed.
const STACK_BYTES: usize = 256 << 20;
const FALLBACK_STACK_BYTES: usize = 8 << 20;
const STACK_GUARD_BYTES: usize = 1 << 20;
const SIGNAL_STACK_BYTES: usize = 256 << 10;
/// In a search, a call that spans two ticks of this much processor time is interrupted.
const TIMER_INTERVAL: libc::timeval = libc::timeval { tv_sec: 0, tv_usec: 10_000 };
// Values of `si_code`.
const SEGV_MAPERR: i32 = 1;
const SEGV_ACCERR: i32 = 2;

struct CallState {
    caller_context: ucontext_t,
    callee_context: ucontext_t,
    /// `Some` while the program's code runs.
    body: Option<*mut dyn FnMut()>,
    interruption: Option<Interruption<'static>>,
}

static CALL_STATE: AtomicPtr<CallState> = AtomicPtr::new(null_mut());
static CALL_COUNT: AtomicU64 = AtomicU64::new(0);
static CALL_COUNT_AT_LAST_TICK: AtomicU64 = AtomicU64::new(0);
static TIMEOUT_COUNT: AtomicU64 = AtomicU64::new(0);

/// Sets up a new sandbox for [`call_guarded`].
pub fn prepare_guarded_calls() -> io::Result<()> {
    let stack = allocate_stack(STACK_BYTES).or_else(|_| allocate_stack(FALLBACK_STACK_BYTES))?;
    // SAFETY: the stack is unused. An overflow now faults instead of entering the mapping below.
    check_status(unsafe { libc::mprotect(stack.ss_sp, STACK_GUARD_BYTES, libc::PROT_NONE) })?;
    install_signal_handlers()?;
    // SAFETY: zeroes are a valid `ucontext_t`. The stack and the state are never freed.
    unsafe {
        let state = Box::leak(Box::new(CallState {
            caller_context: zeroed(),
            callee_context: zeroed(),
            body: None,
            interruption: None,
        }));
        check_status(libc::getcontext(&mut state.callee_context))?;
        state.callee_context.uc_stack = stack;
        state.callee_context.uc_link = &raw mut state.caller_context;
        CALL_STATE.store(state, Relaxed);
    }
    os::register_exit_hook(intercept_exit, &());
    Ok(())
}

fn allocate_stack(size: usize) -> io::Result<libc::stack_t> {
    let memory = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
    let ss_sp = Box::leak(Box::new(memory)).as_mut_ptr().cast();
    Ok(libc::stack_t { ss_sp, ss_flags: 0, ss_size: size })
}

fn install_signal_handlers() -> io::Result<()> {
    let signal_stack = allocate_stack(SIGNAL_STACK_BYTES)?;
    // SAFETY: zeroes are valid for these structures, and the stack is never freed.
    unsafe {
        check_status(libc::sigaltstack(&signal_stack, null_mut()))?;
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = handle_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART | libc::SA_NODEFER;
        let mut handled_set: libc::sigset_t = zeroed();
        for signal in HANDLED_SIGNALS {
            check_status(libc::sigaction(signal, &action, null_mut()))?;
            libc::sigaddset(&mut handled_set, signal);
        }
        check_status(libc::sigprocmask(libc::SIG_UNBLOCK, &handled_set, null_mut()))
    }
}

/// From now on, a guarded call that runs for too long ends with [`Interruption::Timeout`].
pub fn start_call_timer() {
    let timer = libc::itimerval { it_interval: TIMER_INTERVAL, it_value: TIMER_INTERVAL };
    // SAFETY: the structure outlives the call.
    unsafe { libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &timer, 0_usize) };
}

/// The number of guarded calls that have timed out.
pub fn get_timeout_count() -> u64 {
    TIMEOUT_COUNT.load(Relaxed)
}

/// Runs `body` in this sandbox. If it is interrupted, the values that it owns are leaked.
pub fn call_guarded<T>(body: impl FnOnce() -> T) -> Result<T, Interruption<'static>> {
    extern "C-unwind" fn enter_body() {
        // SAFETY: `call_guarded` has just stored a closure that outlives this call.
        unsafe {
            if let Some(body) = (*CALL_STATE.load(Relaxed)).body {
                (*body)();
            }
        }
    }
    let mut body = Some(body);
    let mut result = None;
    let mut run_body = || result = body.take().map(|body| body());
    CALL_COUNT.fetch_add(1, Relaxed);
    let state = CALL_STATE.load(Relaxed);
    // SAFETY: the sandbox has initialized the state, and has one thread. The closure's lifetime is
    // erased only until control is back here, after its return or after `interrupt_call`.
    let interruption = unsafe {
        let entry = transmute::<extern "C-unwind" fn(), extern "C" fn()>(enter_body);
        libc::makecontext(&raw mut (*state).callee_context, entry, 0);
        let run_body: *mut (dyn FnMut() + '_) = &mut run_body;
        (*state).body = Some(transmute::<*mut (dyn FnMut() + '_), *mut dyn FnMut()>(run_body));
        libc::swapcontext(&raw mut (*state).caller_context, &raw const (*state).callee_context);
        (*state).body = None;
        (*state).interruption.take()
    };
    if let Some(Interruption::Exit(_)) = interruption {
        // `exit` has consumed the hook.
        os::register_exit_hook(intercept_exit, &());
    }
    result.ok_or(interruption.unwrap_or(Interruption::Timeout))
}

fn is_in_guarded_call() -> bool {
    // SAFETY: only a sandbox gets here, after it has initialized the state.
    unsafe { (*CALL_STATE.load(Relaxed)).body.is_some() }
}

/// Abandons the current guarded call. Outside one the check itself has failed, so the sandbox exits.
pub fn interrupt_call(interruption: Interruption<'static>) -> ! {
    if is_in_guarded_call() {
        let state = CALL_STATE.load(Relaxed);
        // SAFETY: `call_guarded` is suspended in the saved context.
        unsafe {
            (*state).interruption = Some(interruption);
            libc::setcontext(&raw const (*state).caller_context);
        }
    }
    exit_sandbox()
}

/// Abandons the current guarded call because a `JITTER_ASSERT` failed in it.
pub fn fail_assertion(message: String) -> ! {
    interrupt_call(Interruption::FailedAssertion(message.leak()))
}

/// The newest exit handler runs first, so none of the program's runs.
extern "C" fn intercept_exit(exit_status: i32, _: &()) {
    interrupt_call(Interruption::Exit(exit_status))
}

unsafe extern "C" fn handle_signal(signal: i32, info: &libc::siginfo_t, context: *mut c_void) {
    // SAFETY: any `siginfo_t` has bytes there, and they are used only for a fault.
    let address = unsafe { info.si_addr() } as usize;
    match (signal, info.si_code) {
        // SAFETY: the kernel passes the interrupted context.
        (SIGSYS, _) => seccomp::emulate_system_call(unsafe { &mut *context.cast() }),
        (SIGPROF, _) => {
            let call_count = CALL_COUNT.load(Relaxed);
            if CALL_COUNT_AT_LAST_TICK.swap(call_count, Relaxed) == call_count
                && is_in_guarded_call()
            {
                TIMEOUT_COUNT.fetch_add(1, Relaxed);
                interrupt_call(Interruption::Timeout);
            }
        }
        (SIGSEGV, SEGV_ACCERR) if memory::make_chunk_private(address) => {}
        (SIGSEGV, SEGV_MAPERR) => interrupt_call(Interruption::UnmappedAccess(address)),
        _ => interrupt_call(Interruption::Signal(signal)),
    }
}
