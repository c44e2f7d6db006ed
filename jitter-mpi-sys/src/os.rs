//! Services of the operating system for code that runs inside another program's process.

use std::io::Write;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// A sleep overshoots by about this many nanoseconds.
const SLEEP_OVERSHOOT: u64 = 70_000;

/// The node's monotonic clock, in nanoseconds. An `Instant` cannot be shared between processes.
pub fn get_monotonic_time() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Sleeps for most of `duration` nanoseconds, and calls `spin` for the rest, which a sleep would
/// overshoot. Returns the time at which the wait began.
pub fn sleep_precisely(duration: u64, spin: fn()) -> u64 {
    let start = get_monotonic_time();
    if duration > 2 * SLEEP_OVERSHOOT {
        std::thread::sleep(Duration::from_nanos(duration - SLEEP_OVERSHOOT));
    }
    while get_monotonic_time() - start < duration {
        spin();
    }
    start
}

/// `pthread_self`, which costs no system call.
#[inline]
pub fn get_pthread_id() -> usize {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_self() as usize }
}

/// The id of the calling thread among [`list_thread_ids`].
pub fn get_thread_id() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

/// The kernel's ids of this process's threads, or `None` if they cannot be listed.
pub fn list_thread_ids() -> Option<Vec<u32>> {
    let tasks = std::fs::read_dir("/proc/self/task").ok()?;
    tasks.map(|task| task.ok()?.file_name().to_str()?.parse().ok()).collect()
}

/// Whether each of these threads sleeps until another thread of this process wakes it, as an idle
/// pool of OpenMP or BLAS does. Two equal passes show that none woke another in between.
pub fn are_threads_parked(thread_ids: &[u32]) -> bool {
    let read_all = || thread_ids.iter().map(read_parked_statistics).collect::<Option<Vec<_>>>();
    read_all().is_some_and(|first_pass| read_all() == Some(first_pass))
}

/// The scheduler's statistics of a thread, if it waits on a private futex with no timeout.
fn read_parked_statistics(thread_id: &u32) -> Option<String> {
    let read_file =
        |name| std::fs::read_to_string(format!("/proc/self/task/{thread_id}/{name}")).ok();
    let syscall = read_file("syscall")?;
    let [number, _, operation, _, timeout, ..] = syscall.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let operation = i32::from_str_radix(operation.strip_prefix("0x")?, 16).ok()?;
    let is_parked = number.parse() == Ok(libc::SYS_futex)
        && operation & libc::FUTEX_PRIVATE_FLAG != 0
        && timeout == "0x0";
    if is_parked { read_file("schedstat") } else { None }
}

/// Whether the process `pid` has ended.
pub fn has_exited(pid: u32) -> bool {
    std::fs::read_link(format!("/proc/{pid}/exe"))
        .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

/// Prints a line on stderr in one write, so that ranks do not interleave. It cannot panic.
pub fn log_line(text: impl std::fmt::Display) {
    _ = std::io::stderr().write_all(format!("jitter: {text}\n").as_bytes());
}

/// Ends the process without the program's exit handlers, which may expect a working MPI.
pub fn exit_immediately(status: i32) -> ! {
    // SAFETY: flushing every C stream and exiting have no precondition.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

/// Has `exit` call `hook` with its status and `argument`, before the hooks registered so far.
pub fn register_exit_hook<T>(hook: extern "C" fn(i32, &'static T), argument: &'static T) {
    unsafe extern "C" {
        fn on_exit(hook: *const (), argument: *const ()) -> i32;
    }
    // SAFETY: the hook takes an argument of this type, and both last as long as the process.
    unsafe { on_exit(hook as *const (), std::ptr::from_ref(argument).cast()) };
}

/// Runs `action` with floating-point traps off, and restores the program's flags afterwards.
pub fn with_saved_float_environment(action: impl FnOnce()) {
    // Larger than `fenv_t` on both targets.
    type Environment = [u64; 8];
    #[link(name = "m")]
    unsafe extern "C" {
        safe fn feholdexcept(saved: &mut Environment) -> i32;
        safe fn fesetenv(saved: &Environment) -> i32;
    }
    let mut saved = Environment::default();
    feholdexcept(&mut saved);
    action();
    fesetenv(&saved);
}
