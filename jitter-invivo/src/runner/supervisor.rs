//! Synchronizes the program's threads, which start checks, with the collector thread.
//!
//! The collector waits for the sandboxes, so that a failure is reported at once and no zombie
//! remains, whatever the rank is doing. It starts with the first check.

use std::time::Duration;

use jitter_mpi_sys::os;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::check::Check;
use super::overhead::OverheadMeter;
use super::state::RunnerState;
use super::threads::{has_collector_thread, register_collector_thread};
use crate::context::{RankContext, get_context};
use crate::findings::FailureSite;
use crate::policy::{NextAttempt, SkipReason};
use crate::sandbox::{self, ForkCounter, Outcome};

/// How often the collector polls while an exited child of the program awaits reaping.
const FOREIGN_CHILD_POLL_INTERVAL: Duration = Duration::from_millis(5);

static STATE: Mutex<RunnerState> = Mutex::new(RunnerState::new());
static SANDBOX_REAPED: Condvar = Condvar::new();

pub fn initialize_runner(context: &RankContext) {
    let mut state = STATE.lock();
    state.overhead_meter = OverheadMeter::new(context);
    state.publish_statistics(context);
}

/// Waits for the running checks, and prints the statistics if they are needed.
pub fn finalize_runner(context: &RankContext) {
    let mut state = STATE.lock();
    SANDBOX_REAPED.wait_while(&mut state, |state| !state.is_idle());
    state.is_finalized = true;
    let statistics = &state.statistics;
    if statistics.needs_warning() || (context.prints_counters && statistics.tested_count > 0) {
        os::log_line(format_args!("rank {}: {statistics}", context.rank));
    }
}

/// Counts a check that could not be submitted.
pub fn record_skip(reason: SkipReason) {
    let mut state = STATE.lock();
    state.statistics.record_skip(reason);
    if let Some(context) = get_context() {
        state.publish_statistics(context);
    }
}

/// Runs `body` in a sandbox, if the limits allow it and a fork is safe.
pub fn run_check(
    context: &'static RankContext,
    check: Check,
    locate: impl FnOnce() -> Option<FailureSite>,
    body: impl FnOnce() -> Outcome<'static>,
) -> NextAttempt {
    let start_time = os::get_monotonic_time();
    // This may take the host's lock, which precedes `STATE`.
    let site = locate();
    let mut state = STATE.lock();
    if context.settings.max_overhead.is_none() {
        // Without that limit, which calls are checked must not depend on timing.
        SANDBOX_REAPED.wait_while(&mut state, |state| state.is_at_concurrency_limit(context));
    }
    if state.is_disabled(&check) {
        return NextAttempt::Never;
    }
    // A sweep needs a search's verdict even if the defect then ends the job.
    let is_synchronous = state.is_finalized || (check.is_search() && context.is_steered);
    let started = (state.admit_check(context, &check, start_time))
        .and_then(|()| start_collector_thread(context))
        .and_then(|()| state.start_check(context, check, site, body));
    if let Err(reason) = started {
        state.statistics.record_skip(reason);
        state.publish_statistics(context);
    }
    state.charge_overhead(os::get_monotonic_time() - start_time);
    if is_synchronous {
        SANDBOX_REAPED.wait_while(&mut state, |state| !state.is_idle());
    }
    if started.is_err_and(SkipReason::is_configured_limit) {
        NextAttempt::Deferred
    } else {
        NextAttempt::Regular
    }
}

fn start_collector_thread(context: &'static RankContext) -> Result<(), SkipReason> {
    if has_collector_thread() {
        return Ok(());
    }
    let fork_counter = ForkCounter::get_or_allocate().ok_or(SkipReason::SandboxUnavailable)?;
    let builder = std::thread::Builder::new().name("jitter-invivo".into());
    // The thread inherits the mask, so it never receives a signal that is meant for the program.
    sandbox::with_signals_blocked(|| builder.spawn(|| run_collector(context, fork_counter)))
        .map_err(|_| SkipReason::SandboxUnavailable)?;
    while !has_collector_thread() {
        std::thread::yield_now();
    }
    Ok(())
}

/// All work happens under `STATE`, which a fork holds too. So no sandbox inherits a lock, such as
/// the allocator's, that this thread holds.
fn run_collector(context: &RankContext, fork_counter: &ForkCounter) {
    register_collector_thread();
    let mut state = STATE.lock();
    loop {
        while state.is_idle() {
            let fork_count = fork_counter.load();
            MutexGuard::unlocked(&mut state, || fork_counter.wait_for_change(fork_count));
        }
        MutexGuard::unlocked(&mut state, sandbox::wait_for_any_exit);
        if state.reap_sandboxes(context) {
            SANDBOX_REAPED.notify_all();
        } else {
            SANDBOX_REAPED.wait_for(&mut state, FOREIGN_CHILD_POLL_INTERVAL);
        }
    }
}
