//! Forks, isolates and reaps a sandbox.
//!
//! The fork is a bare `clone` with no exit signal. So the program gets no `SIGCHLD`, its `wait`
//! does not see the child, and no `pthread_atfork` handler of the program or the MPI runs.

use std::io;
use std::mem::zeroed;
use std::ptr::null;
use std::time::Duration;

use jitter_mpi_sys::Call;
use jitter_trace::Nanos;
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};

use super::fork_counter::notify_collector;
use super::outcome::{CheckResult, Outcome};
use super::report::Report;
use super::system::{check_status, exit_sandbox, with_signals_blocked};
use super::{files, guarded_call, memory, mpi_stubs, seccomp};

/// A child process that has not been reaped.
pub struct Sandbox {
    process_id: i32,
    report: &'static Report,
}

impl Sandbox {
    /// Runs `body` in a new sandbox, for at most `time_limit`. `None` if the fork fails.
    pub fn fork(
        report: &'static Report,
        time_limit: Duration,
        redirect_call: fn(Call, usize),
        body: impl FnOnce() -> Outcome<'static>,
    ) -> Option<Self> {
        report.clear();
        let parent_id = std::process::id();
        // The child keeps the signals blocked, so that none of the program's handlers runs in it.
        let process_id = with_signals_blocked(|| {
            // SAFETY: with no flags the call is a fork, and the child never leaves this closure.
            let process_id = unsafe {
                libc::syscall(libc::SYS_clone, 0_usize, 0_usize, 0_usize, 0_usize, 0_usize)
            };
            if process_id != 0 {
                return process_id as i32;
            }
            // If both share a processor, the rank runs first.
            std::thread::yield_now();
            notify_collector();
            report.make_current();
            // The host's panic hook would tell the `jitter` command that the job has stopped.
            std::panic::set_hook(Box::new(|_| exit_sandbox()));
            if isolate_process(report, parent_id, time_limit, redirect_call).is_ok() {
                report.mark_started();
                report.write_outcome(&body());
            }
            exit_sandbox()
        });
        (process_id > 0).then_some(Self { process_id, report })
    }

    pub fn report(&self) -> &'static Report {
        self.report
    }

    /// The check's result and the processor time that it used, or `None` while it runs.
    pub fn try_reap(&self) -> Option<(CheckResult, Nanos)> {
        let mut wait_status = 0;
        // SAFETY: zeroes are a valid `rusage`.
        let mut usage: libc::rusage = unsafe { zeroed() };
        let options = libc::WNOHANG | libc::__WCLONE;
        // An error means that the program has reaped it with `__WALL`. The report is still valid.
        // SAFETY: the outputs are locals.
        if unsafe { libc::wait4(self.process_id, &mut wait_status, options, &mut usage) } == 0 {
            return None;
        }
        let to_nanos = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec) as u64 * 1000;
        Some((
            self.report.read_result(wait_status),
            to_nanos(usage.ru_utime) + to_nanos(usage.ru_stime),
        ))
    }
}

/// Waits until any child that has no exit signal has exited, without reaping it.
pub fn wait_for_any_exit() {
    let options = libc::WEXITED | libc::WNOWAIT | libc::__WCLONE;
    // SAFETY: zeroes are a valid `siginfo_t`, which the call fills in.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut zeroed(), options) };
}

fn isolate_process(
    report: &Report,
    parent_id: u32,
    time_limit: Duration,
    redirect_call: fn(Call, usize),
) -> io::Result<()> {
    limit_lifetime(parent_id, time_limit)?;
    memory::protect_shared_mappings(std::ptr::from_ref(report) as usize)?;
    let downgraded_descriptors = files::replace_descriptors()?;
    guarded_call::prepare_guarded_calls()?;
    mpi_stubs::install_stubs(redirect_call);
    seccomp::install_filter(&downgraded_descriptors).map_err(io::Error::other)
}

/// Has the kernel kill this process after `time_limit`, when the rank dies, and first of all when
/// memory runs out.
fn limit_lifetime(parent_id: u32, time_limit: Duration) -> io::Result<()> {
    start_kill_timer(time_limit)?;
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // The rank may have died before the death signal was set.
    if std::os::unix::process::parent_id() != parent_id {
        exit_sandbox();
    }
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    Ok(())
}

fn start_kill_timer(time_limit: Duration) -> io::Result<()> {
    // SAFETY: zeroes are valid for these structures, which outlive the calls.
    unsafe {
        let mut event: libc::sigevent = zeroed();
        event.sigev_notify = libc::SIGEV_SIGNAL;
        event.sigev_signo = libc::SIGKILL;
        let mut timer_id = 0_i32;
        check_status(libc::syscall(
            libc::SYS_timer_create,
            libc::CLOCK_MONOTONIC,
            &event,
            &mut timer_id,
        ))?;
        let mut expiry: libc::itimerspec = zeroed();
        expiry.it_value.tv_sec = time_limit.as_secs() as i64;
        expiry.it_value.tv_nsec = time_limit.subsec_nanos().into();
        check_status(libc::syscall(libc::SYS_timer_settime, timer_id, 0, &expiry, null::<u8>()))
    }
}
