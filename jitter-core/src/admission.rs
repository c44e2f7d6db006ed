//! The steps with which most calls begin: the call site, the scope, and delays.

use std::hash::{BuildHasher, Hash};

use jitter_trace::{CallPoint, CallSite, DecisionKind, Tag};
use rustc_hash::FxBuildHasher;

use crate::backend::{Caller, MpiBackend};
use crate::recorder::TraceSink;
use crate::scheduler::{Delay, MissStreak, PendingDecision, RotatingPoll, Scheduler, ScopeQuery};
use crate::state::{PollKey, RankState, StateGuard};

/// The most polls that can keep a hold until their next call.
const MAX_HELD_POLLS: usize = 64;

/// A call of the program whose site is known.
#[derive(Clone, Copy)]
pub struct LocatedCall<B: MpiBackend> {
    /// Its origin.
    pub caller: B::Caller,
    /// Its site.
    pub site: CallSite,
}

/// What the scope can select a call by, besides its function.
#[derive(Clone, Copy)]
pub(crate) struct ScopeKey<B: MpiBackend> {
    pub tag: Option<Tag>,
    pub communicator: Option<B::Communicator>,
}

impl<B: MpiBackend> ScopeKey<B> {
    pub const NONE: Self = Self { tag: None, communicator: None };

    /// The key of a point-to-point call. A negative `tag` is a wildcard, or invalid.
    #[inline(always)]
    pub fn new(tag: i32, communicator: B::Communicator) -> Self {
        Self { tag: tag.try_into().ok(), communicator: Some(communicator) }
    }

    /// The key of a call on `handles`, which is that of the first tracked one.
    #[inline]
    pub fn from_requests(state: &RankState<B>, handles: &[B::Request]) -> Self {
        let scope = &state.config().scope;
        if scope.tags.is_empty() && scope.comms.is_empty() {
            return Self::NONE;
        }
        match handles.iter().find_map(|&handle| state.requests.get(handle)) {
            Some(request) => {
                let transfer = &request.operation.transfer;
                Self::new(transfer.tag, transfer.communicator.handle)
            }
            None => Self::NONE,
        }
    }
}

/// Finds the site of a call that may turn out to make no progress.
#[inline]
pub fn find_call_site<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
) -> LocatedCall<B> {
    let state = &mut **guard;
    let resolved = B::find_site(&mut state.sites, caller, &mut state.recorder);
    if !resolved.is_from_python {
        return LocatedCall { caller, site: resolved.site };
    }
    // Reading the Python stack takes as long as a message. Where no finding can name the call, that
    // is postponed until a wait lasts.
    let can_postpone = state.scheduler.is_sampling()
        && !state.config().send.check_buffers
        && !state.recorder.records_operations()
        && !B::get_quirks().has_stacked_tool
        && caller.moves_message();
    state.threads.current.unread_python_site = can_postpone.then_some(resolved.site);
    let site = if can_postpone { resolved.site } else { find_python_site(guard, resolved.site) };
    LocatedCall { caller, site }
}

pub(crate) fn find_python_site<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    site: CallSite,
) -> CallSite {
    // A thread that blocks in MPI with the GIL would keep this one's call from starting.
    if !guard.is_polling
        || guard.recorder.sink.get_detail().is_none()
        || guard.threads.has_several_callers
    {
        return site;
    }
    let python_stack = guard.unlocked(B::read_python_stack);
    let state = &mut **guard;
    B::find_python_site(&mut state.sites, site, python_stack, &mut state.recorder)
}

/// Begins a call that makes progress.
#[inline]
pub fn begin_call<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
) -> LocatedCall<B> {
    guard.mark_progress();
    let call = find_call_site(guard, caller);
    if let Some(delay) = guard.scheduler.get_slowdown_delay(call.site.id) {
        apply_delay(guard, delay);
    }
    call
}

pub(crate) fn apply_delay<B: MpiBackend>(guard: &mut impl StateGuard<B>, delay: Delay) {
    let is_oversubscribed = guard.is_oversubscribed;
    let start_time = guard.unlocked(|| B::sleep_precisely(delay.duration, is_oversubscribed));
    guard.scheduler.charge_delay(delay, start_time);
}

/// Delays the send at `point`, if that is given.
#[inline]
pub(crate) fn delay_send<B: MpiBackend>(guard: &mut impl StateGuard<B>, point: Option<CallPoint>) {
    if let Some(delay) = point.and_then(|point| guard.scheduler.draw_send_delay(point)) {
        apply_delay(guard, delay);
    }
}

/// Evaluates `admit` with the scope query of a call, if the rank perturbs at all.
#[inline(always)]
fn admit_with<B: MpiBackend>(
    state: &mut RankState<B>,
    caller: B::Caller,
    key: ScopeKey<B>,
    admit: impl FnOnce(&mut Scheduler, &mut MissStreak, &ScopeQuery) -> Option<CallPoint>,
) -> Option<CallPoint> {
    if !state.is_polling {
        return None;
    }
    let communicators = &state.communicators;
    let get_communicator_name =
        &|| Some(B::get_communicator_name(communicators.get(key.communicator?)?.handle));
    let query = ScopeQuery {
        function_name: caller.get_function_name(),
        tag: key.tag,
        get_communicator_name,
    };
    admit(&mut state.scheduler, &mut state.threads.current.streak, &query)
}

/// The point of `call`, if the scope and the probability allow perturbing it.
#[inline]
pub(crate) fn admit_call<B: MpiBackend>(
    state: &mut RankState<B>,
    call: LocatedCall<B>,
    key: ScopeKey<B>,
) -> Option<CallPoint> {
    admit_with(state, call.caller, key, |scheduler, _, query| {
        scheduler.admit_call(call.site, query)
    })
}

/// [`admit_call`] for a test or a nonblocking probe.
#[inline]
pub(crate) fn admit_poll<B: MpiBackend>(
    state: &mut RankState<B>,
    call: LocatedCall<B>,
    key: ScopeKey<B>,
) -> Option<CallPoint> {
    admit_with(state, call.caller, key, |scheduler, streak, query| {
        scheduler.admit_poll(streak, call.site, query)
    })
}

/// Opens the decision of the poll `key`, which continues the hold of its last miss.
pub(crate) fn resume_poll<B: MpiBackend>(
    state: &mut RankState<B>,
    key: PollKey,
    kind: DecisionKind,
    point: Option<CallPoint>,
) -> PendingDecision {
    let index = state.held_polls.iter().position(|&(held_key, _)| held_key == key);
    let previous = index.map(|index| state.held_polls.swap_remove(index).1);
    state.scheduler.resume_decision(previous, kind, point)
}

/// Keeps the hold of a poll that has missed for [`resume_poll`].
pub(crate) fn suspend_poll<B: MpiBackend>(
    state: &mut RankState<B>,
    key: PollKey,
    decision: PendingDecision,
) {
    if decision.is_held() {
        state.held_polls.push((key, decision));
    }
}

/// Whether one more poll can hold by answering "not yet".
pub(crate) fn can_suspend_poll<B: MpiBackend>(state: &RankState<B>) -> bool {
    state.config().completion.not_yet && state.held_polls.len() < MAX_HELD_POLLS
}

/// Registers a poll of `target`, for which "not yet" is legal. Returns it if it may be held so that
/// the poll of another target succeeds first.
#[inline]
pub(crate) fn register_rotating_poll<B: MpiBackend>(
    state: &mut RankState<B>,
    target: impl Hash,
    point: CallPoint,
) -> Option<RotatingPoll> {
    if !state.scheduler.can_reorder_polls()
        || state.threads.has_several_callers
        || !state.can_peek()
    {
        return None;
    }
    state.threads.current.rotation.register_poll(FxBuildHasher.hash_one(target), point)
}
