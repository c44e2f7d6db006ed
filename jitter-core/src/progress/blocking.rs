//! The polling loop that replaces a blocking call, and the calls that block inside the MPI.

use std::sync::atomic::Ordering::Relaxed;

use jitter_trace::{Nanos, SiteId, WaitState};

use super::deferred::{post_all_deferred, serve_deferred};
use super::idle::{describe_native_wait, handle_miss, publish_wait};
use super::wait_target::WaitTarget;
use crate::admission::find_python_site;
use crate::backend::{Caller, MpiBackend};
use crate::requests::RemovedRequests;
use crate::scheduler::{PendingDecision, PollContext};
use crate::state::{RankState, StateGuard};

/// A wait with fewer misses is not published, because the other ranks read that cache line.
const MAX_UNPUBLISHED_MISSES: u64 = 500;
/// A rank with a processor of its own spins for this many misses. After that a yield costs little.
const MAX_SPINNING_MISSES: u64 = 2000;
/// A yield does not always free the processor, so on an oversubscribed node a longer wait sleeps.
const MAX_YIELDING_MISSES: u64 = 200;
const SLEEP_DURATION: Nanos = 30_000;
/// A rank whose receives have this capacity never sleeps, because the transfer needs its polls.
const LARGE_RECEIVE_BYTES: u64 = 1 << 20;
/// After this many misses, a postponed Python stack is read.
const PYTHON_STACK_MISSES: u64 = 200;

/// Whether a call may block inside the MPI. Above another tool it should where it can, so that the
/// tool sees the call that the program made.
#[inline]
pub fn can_block_natively<B: MpiBackend>(state: &RankState<B>) -> bool {
    !state.is_polling
        || (B::get_quirks().has_stacked_tool
            && state.matcher.is_empty()
            && state.requests.totals.snapshot_count == 0)
}

/// Whether no other rank needs to know that this one has missed `miss_count` times.
#[inline(always)]
fn can_stay_unpublished<B: MpiBackend>(state: &RankState<B>, miss_count: u64) -> bool {
    miss_count < MAX_UNPUBLISHED_MISSES
        && !state.is_oversubscribed
        && !state.detector.is_any_rank_holding()
}

/// The start of [`block_until`], for a rank with no deferred receive. `None` if the wait lasts.
#[inline(always)]
pub fn spin_briefly<B: MpiBackend, T>(
    state: &mut RankState<B>,
    mut poll: impl FnMut() -> Option<T>,
) -> Option<T> {
    state.mark_progress();
    let mut poll_count = 0;
    loop {
        let result = poll();
        poll_count += 1;
        if result.is_some() || !can_stay_unpublished(state, poll_count) {
            return result;
        }
    }
}

/// Polls until `poll` returns a result. The state is not released between that and the return.
#[inline]
pub fn block_until<B: MpiBackend, G: StateGuard<B>, T>(
    guard: &mut G,
    mut target: WaitTarget<B::Request>,
    mut poll: impl FnMut(&mut G, &mut PollContext) -> Option<T>,
) -> T {
    let (mut released_hold, mut miss_count) = (None, 0);
    loop {
        let mut context = PollContext { released_hold, ..PollContext::default() };
        serve_deferred(guard, &mut context);
        if let Some(result) = poll(guard, &mut context) {
            guard.mark_progress();
            return result;
        }
        miss_count += 1;
        if miss_count == PYTHON_STACK_MISSES
            && let Some(site) =
                guard.threads.current.unread_python_site.take_if(|site| site.id == target.site)
        {
            target.site = find_python_site(guard, site).id;
            publish_wait(guard, WaitState::Blocked, &target);
        }
        if context.active_hold.is_none()
            && !guard.threads.is_multiple
            && can_stay_unpublished(guard, miss_count)
        {
            released_hold = None;
            continue;
        }
        // Another thread or a callback may have run since the last poll.
        if guard.detector.state() != WaitState::Blocked {
            publish_wait(guard, WaitState::Blocked, &target);
        }
        released_hold = handle_miss(guard, &target, &context, miss_count);
        back_off(guard, miss_count);
    }
}

#[inline]
fn back_off<B: MpiBackend>(guard: &mut impl StateGuard<B>, miss_count: u64) {
    let is_polling_needed = |state: &RankState<B>| {
        state.detector.is_any_rank_holding()
            || state.requests.totals.receive_bytes >= LARGE_RECEIVE_BYTES
    };
    if guard.is_oversubscribed && miss_count > MAX_YIELDING_MISSES && !is_polling_needed(guard) {
        guard.unlocked(|| B::sleep(SLEEP_DURATION));
    } else if guard.is_oversubscribed || miss_count > MAX_SPINNING_MISSES {
        guard.unlocked(B::yield_processor);
    } else if guard.threads.is_multiple {
        guard.unlocked(std::hint::spin_loop);
    }
}

/// Posts the deferred receives, before a call at `site` during which they could not be served.
#[inline]
pub fn flush_deferred<B: MpiBackend>(guard: &mut impl StateGuard<B>, site: SiteId) {
    if guard.matcher.is_empty() {
        return;
    }
    if !guard.scheduler.is_replaying() {
        await_forced_sources(guard, site, |_| true);
    }
    post_all_deferred(guard);
}

/// Waits, for a bounded time, for the messages that are forced on the receives that `filter` accepts.
pub fn await_forced_sources<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    site: SiteId,
    filter: impl Fn(B::Request) -> bool,
) {
    if !guard.matcher.has_forced_source(&filter) {
        return;
    }
    let mut timer = PendingDecision::FORCED_TIMER;
    block_until(guard, WaitTarget::new(site), |guard, context| {
        let is_over = !guard.matcher.has_forced_source(&filter)
            || guard.scheduler.try_abandon_forced(&mut timer, context);
        is_over.then_some(())
    });
}

/// Runs `native_call`, which may block inside the MPI. No receive may be deferred.
#[inline]
pub fn call_natively<B: MpiBackend, T>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    target: WaitTarget<B::Request>,
    native_call: impl FnOnce() -> T + Send,
) -> T {
    if guard.is_polling {
        guard
            .detector
            .node
            .get_own_slot()
            .function_index
            .store(caller.get_function_index(), Relaxed);
        publish_wait(guard, WaitState::Native, &target);
        describe_native_wait(guard, &target);
    }
    let result = guard.unlocked(native_call);
    guard.mark_progress();
    result
}

/// [`call_natively`] for a completion call. A callback inside it must not peek at its requests.
///
/// The MPI may give the handle of a request that it has completed to another thread before this one
/// has the state again. Those newer requests are returned, and the caller must restore them once it
/// has ended its own.
pub fn complete_natively<B: MpiBackend, T>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    target: WaitTarget<B::Request>,
    native_call: impl FnOnce() -> T + Send,
) -> (T, RemovedRequests<B>) {
    let reusable_handles = if B::is_locking() { target.requests } else { &[] };
    let own_requests = guard.requests.remove_all(reusable_handles);
    guard.callback_depth += 1;
    let result = call_natively(guard, caller, target, native_call);
    guard.callback_depth -= 1;
    let newer_requests = guard.requests.remove_all(reusable_handles);
    guard.requests.restore_all(own_requests);
    (result, newer_requests)
}
