//! What precedes and follows every call, and the calls that are passed on unchanged.

use jitter_trace::{HeaderFlag, SiteId, WaitState};

use super::outcome::{CallError, CallResult};
use crate::admission::begin_call;
use crate::backend::{MpiBackend, MpiResult};
use crate::progress::{WaitTarget, call_natively, flush_deferred};
use crate::state::{RankState, StateGuard};

/// Precedes every call that does not take the fast path.
#[inline]
pub fn prepare_call<B: MpiBackend>(state: &mut RankState<B>) {
    state.requests.promote_listed(state.is_polling);
}

/// The result of `call` for the program. A call that has not been handled is made now.
#[inline]
pub fn resolve_call<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    result: CallResult,
) -> MpiResult {
    match result {
        Ok(()) => Ok(()),
        Err(CallError::Mpi(code)) => Err(code),
        Err(CallError::Declined) => guard.unlocked(|| B::forward(call)),
        Err(CallError::ForeignCommunicator) => {
            forward_uncontrolled(guard, call, HeaderFlag::ExternalCommunicator)
        }
    }
}

/// Passes on a call that may block, and that can be neither perturbed nor polled.
pub fn forward_blocking<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
) -> MpiResult {
    let site = begin_call(guard, B::get_caller(call)).site;
    forward_blocking_at(guard, call, site.id)
}

/// [`forward_blocking`] for a call that has begun at `site`.
pub fn forward_blocking_at<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    site: SiteId,
) -> MpiResult {
    flush_deferred(guard, site);
    call_natively(guard, B::get_caller(call), WaitTarget::new(site), || B::forward(call))
}

/// [`forward_blocking`] for a call whose order is left to the MPI for `reason`.
pub fn forward_uncontrolled<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    reason: HeaderFlag,
) -> MpiResult {
    guard.count_uncontrolled(reason);
    forward_blocking(guard, call)
}

/// Declines a call that creates a request, if requests must stay native.
#[inline]
pub(super) fn require_tracking<B: MpiBackend>(state: &RankState<B>) -> CallResult {
    if state.has_unknown_import {
        state.count_uncontrolled(HeaderFlag::UnknownCall);
        return Err(CallError::Declined);
    }
    Ok(())
}

/// `MPI_Abort`. Its site is left in the trace, where the verdict looks for it.
pub fn abort<B: MpiBackend>(guard: &mut impl StateGuard<B>, call: &B::Call) -> MpiResult {
    let site = begin_call(guard, B::get_caller(call)).site;
    guard
        .header
        .set_blocked_call(WaitTarget::<()>::new(site.id).to_blocked_call(WaitState::Blocked));
    guard.header.set_flag(HeaderFlag::Aborted);
    guard.unlocked(|| B::forward(call))
}

/// Observes `MPI_Pcontrol`. Levels 0 and 1 mean off and on (MPI 4.1, 15.2.4); others belong to
/// other tools.
pub fn set_profiling_level<B: MpiBackend>(state: &mut RankState<B>, level: i32) {
    if state.config().scope.pcontrol && matches!(level, 0 | 1) {
        state.swap_region(level == 1);
    }
}
