//! Tells the quiescence detector what an idle rank waits for, and acts on its answer.

use jitter_trace::{Perturbation, WaitState};

use super::stall::{check_for_stall, report_deadlock};
use super::wait_target::WaitTarget;
use crate::backend::{Direction, MpiBackend};
use crate::completion::peek_request;
use crate::hold_kind::HoldKind;
use crate::quiescence::{DetectorAction, OpenTransfer, WaitInfo};
use crate::recording::describe_transfer;
use crate::requests::Role;
use crate::scheduler::PollContext;
use crate::state::RankState;

const MISSES_PER_STALL_CHECK: u64 = 64;

#[inline]
pub fn publish_wait<B: MpiBackend>(
    state: &mut RankState<B>,
    wait_state: WaitState,
    target: &WaitTarget<B::Request>,
) {
    state.header.set_blocked_call(target.to_blocked_call(wait_state));
    state.detector.publish_waiting(wait_state, target.collective);
}

/// Handles miss `miss_count` of a published wait. Returns the kind of hold to release, if any.
#[inline]
pub fn handle_miss<B: MpiBackend>(
    state: &mut RankState<B>,
    target: &WaitTarget<B::Request>,
    context: &PollContext,
    miss_count: u64,
) -> Option<HoldKind> {
    if context.active_hold.is_some() && !std::mem::take(&mut state.communicators.has_probe_missed) {
        state.own_handles.drive_progress();
    }
    if miss_count.is_multiple_of(MISSES_PER_STALL_CHECK) {
        check_for_stall(state, target);
    }
    match state.detector.record_miss(context.active_hold) {
        DetectorAction::Poll => {}
        DetectorAction::ReleaseHold(kind) => return Some(kind),
        DetectorAction::DescribeWait => describe_wait(state, target),
        DetectorAction::ReportDeadlock { is_first } => report_deadlock(state, is_first),
    }
    None
}

/// Publishes the collective now: this rank cannot update shared memory during a native call.
#[inline]
pub fn describe_native_wait<B: MpiBackend>(
    state: &mut RankState<B>,
    target: &WaitTarget<B::Request>,
) {
    if target.collective.is_some() && !B::is_locking() && are_all_transfers_known(state) {
        let receive_bytes = state.requests.totals.receive_bytes;
        let info = WaitInfo { is_provable: true, receive_bytes, collective: target.collective };
        state.detector.describe_wait(info, summarize_transfers(state, target));
    }
}

fn are_all_transfers_known<B: MpiBackend>(state: &RankState<B>) -> bool {
    !state.has_unknown_import
        && state.callback_depth == 0
        && state.detached.matched_receives.is_empty()
}

fn can_other_threads_call_mpi<B: MpiBackend>(state: &RankState<B>) -> bool {
    // A thread that has called MPI may be asleep on the layer's own lock.
    B::is_locking()
        && if state.threads.has_several_callers {
            B::has_other_threads()
        } else {
            B::can_other_threads_run()
        }
}

/// Publishes exactly what the rank waits for, in shared memory and in the trace.
#[cold]
fn describe_wait<B: MpiBackend>(state: &mut RankState<B>, target: &WaitTarget<B::Request>) {
    let wait_state = state.detector.state();
    let mut is_provable = wait_state == WaitState::Blocked
        && are_all_transfers_known(state)
        && !can_other_threads_call_mpi(state);
    let mut refined = *target;
    for &handle in target.requests.iter().filter(|&&handle| handle != B::request_null()) {
        let is_complete = peek_request(state, handle);
        let Some(request) = state.requests.get(handle) else {
            // It may be file I/O, or belong to another job.
            is_provable &= state.requests.is_shared(handle);
            continue;
        };
        if is_complete || !request.is_active() {
            continue;
        }
        let operation = &request.operation;
        let cause = request.get_snapshot().map(|_| Perturbation::SyncSends);
        if let Role::Collective(id) = operation.role {
            // A slot has room for one collective.
            is_provable &= refined.collective.replace(id).is_none();
        } else if refined.message.is_none() || (cause.is_some() && refined.cause.is_none()) {
            refined.message = Some((operation.get_direction(), operation.transfer.to_pattern()));
            refined.cause = cause;
        }
    }
    state.header.set_blocked_call(refined.to_blocked_call(wait_state));
    let receive_bytes = state.requests.totals.receive_bytes;
    let mut info = WaitInfo { is_provable, receive_bytes, collective: refined.collective };
    // The exact list takes a peek at every request, so only a long wait gets it.
    if is_provable && state.detector.is_wait_described() {
        let transfers = list_transfers(state, target);
        info.is_provable = transfers.is_some();
        state.detector.describe_wait(info, &transfers.unwrap_or_default());
    } else {
        state.detector.describe_wait(info, summarize_transfers(state, target));
    }
}

/// A list that costs nothing to make: wildcards, unless no transfer can be unfinished.
fn summarize_transfers<B: MpiBackend>(
    state: &RankState<B>,
    target: &WaitTarget<B::Request>,
) -> &'static [OpenTransfer] {
    let has_none = state.requests.is_empty()
        && state.detached.transfers.is_empty()
        && target.message.is_none();
    if has_none { &[] } else { &OpenTransfer::WILDCARDS }
}

/// The transfers that may be unfinished. `None` if a receive has a message and is unfinished.
fn list_transfers<B: MpiBackend>(
    state: &mut RankState<B>,
    target: &WaitTarget<B::Request>,
) -> Option<Vec<OpenTransfer>> {
    let mut messages = Vec::from_iter(target.message);
    messages.extend(target.pending_send.map(|&pattern| (Direction::Send, pattern)));
    for handle in state.requests.list_handles() {
        let is_complete = peek_request(state, handle);
        let request = state.requests.get(handle)?;
        let operation = &request.operation;
        match operation.role {
            _ if is_complete || request.get_native(handle).is_none() => {}
            Role::Collective(_) => {}
            _ if operation.is_matched_receive() => return None,
            _ => messages.push((operation.get_direction(), operation.transfer.to_pattern())),
        }
    }
    // A receive has nothing to match if every message from its source has been received.
    messages.retain(|&(direction, pattern)| {
        direction == Direction::Send
            || state.communicators.traffic.may_have_unreceived(pattern.source)
    });
    let mut transfers: Vec<_> = (messages.into_iter())
        .map(|(direction, pattern)| describe_transfer(state, direction, pattern))
        .chain(state.detached.transfers.iter().copied())
        .collect();
    transfers.sort_unstable();
    transfers.dedup();
    Some(transfers)
}
