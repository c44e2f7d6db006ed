//! Reports a wait that does not end: a stall that the layer has caused, or a proven deadlock.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use jitter_trace::{HeaderFlag, MILLISECOND, Nanos, Perturbation, WaitState};

use super::wait_target::WaitTarget;
use crate::backend::{Diagnostic, MpiBackend};
use crate::completion::release_sends_before;
use crate::recorder::TraceSink;
use crate::state::RankState;

/// After a wait of this length, the trace is made visible to other nodes.
const TRACE_FLUSH_DELAY: Nanos = 200 * MILLISECOND;
/// How long the rank that proves a deadlock waits for the others to report their parts.
const DEADLOCK_REPORT_TIMEOUT: Nanos = 200 * MILLISECOND;

/// Called periodically while the rank waits.
pub fn check_for_stall<B: MpiBackend>(state: &mut RankState<B>, target: &WaitTarget<B::Request>) {
    if state.requests.totals.snapshot_count > 0 && state.callback_depth == 0 {
        let cutoff = B::get_time().saturating_sub(state.config().hang.max_stall.as_nanos());
        if release_sends_before(state, cutoff) {
            report_stall(state, target, Perturbation::SyncSends);
        }
    }
    if state.detector.spans_nodes() && state.detector.take_long_wait(TRACE_FLUSH_DELAY) {
        state.recorder.sink.flush();
    }
}

/// Without a proof of deadlock the program may be correct, so the job is not ended.
pub fn report_stall<B: MpiBackend>(
    state: &RankState<B>,
    target: &WaitTarget<B::Request>,
    cause: Perturbation,
) {
    let call = target.to_blocked_call(WaitState::Blocked);
    state.report_diagnostic(Diagnostic::Stalled {
        call,
        cause,
        timeout: state.config().hang.max_stall,
    });
}

/// Reports this rank's part in a proven deadlock. The rank that proved it then ends the job.
#[cold]
pub fn report_deadlock<B: MpiBackend>(state: &RankState<B>, is_first: bool) {
    let Some(call) = state.header.get_blocked_call() else { return };
    if state.header.has_flag(HeaderFlag::Deadlock) {
        return;
    }
    state.header.set_flag(HeaderFlag::Deadlock);
    state.report_diagnostic(Diagnostic::Deadlocked { call });
    let node = state.detector.node;
    node.shared.reported_count.fetch_add(1, AcqRel);
    if !is_first {
        return;
    }
    for slot in node.slots.iter().filter(|slot| slot.get_state() == WaitState::Native) {
        let (rank, function_index) = (slot.get_rank(), slot.function_index.load(Relaxed));
        state.report_diagnostic(Diagnostic::DeadlockedInNativeCall { rank, function_index });
        node.shared.reported_count.fetch_add(1, AcqRel);
    }
    let deadline = B::get_time() + DEADLOCK_REPORT_TIMEOUT;
    while (node.shared.reported_count.load(Acquire) as usize) < node.slots.len()
        && B::get_time() < deadline
    {
        B::yield_processor();
    }
    B::conclude_deadlock(state.config().hang.abort);
}
