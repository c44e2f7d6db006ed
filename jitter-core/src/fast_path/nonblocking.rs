//! The fast path of nonblocking sends and receives, and of their waits.
//!
//! A request is appended to the table's list, and a wait for listed requests ends them there. A
//! rank that only records lists nothing but its wildcard receives.

use std::mem::take;

use jitter_trace::SiteId;

use super::start::{
    can_skip_general_path, count_standard_send, create_operation, open_recorded_wildcard,
    try_skip_call,
};
use crate::backend::{
    CompletionForm, Direction, MpiBackend, MpiResult, Origin, RawStatus, RequestArray, SendMode,
    StatusArray,
};
use crate::calls::{MessageArguments, prepare_call};
use crate::completion::complete_operation;
use crate::progress::spin_briefly;
use crate::recording::open_match_decision;
use crate::requests::{ListedRequest, Role};
use crate::state::{RankState, StateGuard};

/// A wait may take any part of a list of this length. It must take a longer list whole and in order.
const MAX_UNORDERED_LENGTH: usize = 16;
const NOT_IN_ARRAY: u32 = u32::MAX;

/// Lists `handle`, which `MPI_Irecv` has returned for a recorded wildcard.
#[inline(always)]
pub fn record_irecv<B: MpiBackend>(
    state: &mut RankState<B>,
    caller: B::Caller,
    from: &MessageArguments<B>,
    handle: B::Request,
) {
    if let Some(operation) = open_recorded_wildcard(state, caller, from) {
        state.requests.listed.push(ListedRequest { handle, operation, array_index: NOT_IN_ARRAY });
    }
}

/// `MPI_Isend` or `MPI_Irecv`.
#[inline(always)]
pub fn try_start_transfer<B: MpiBackend>(
    state: &mut RankState<B>,
    caller: B::Caller,
    direction: Direction,
    arguments: &MessageArguments<B>,
) -> Option<MpiResult<B::Request>> {
    if !can_skip_general_path(state) {
        return None;
    }
    let MessageArguments { ref buffer, envelope } = *arguments;
    let communicator = state.find_communicator(envelope.communicator)?;
    let is_wildcard = direction == Direction::Receive && envelope.peer == B::any_source();
    // Nothing is drawn or recorded for a receive that names its source.
    let site = match direction == Direction::Send || is_wildcard {
        true => try_skip_call(state, caller, envelope)?,
        false => SiteId::default(),
    };
    let result = match direction {
        Direction::Send => B::isend(SendMode::Standard, buffer, envelope),
        Direction::Receive => B::irecv(Origin::Program, buffer, envelope),
    };
    state.mark_progress();
    if let Ok(handle) = result
        && envelope.peer != B::proc_null()
    {
        let role = match direction {
            Direction::Send => {
                count_standard_send(state, &communicator, envelope.peer);
                if state.requests.is_shared(handle) {
                    return Some(result);
                }
                Role::new_send(SendMode::Standard)
            }
            Direction::Receive => {
                Role::new_receive(is_wildcard.then(|| open_match_decision(state, false)))
            }
        };
        let operation = create_operation(role, arguments, communicator, site);
        state.requests.listed.push(ListedRequest { handle, operation, array_index: NOT_IN_ARRAY });
    }
    Some(result)
}

/// Finds the listed requests in `requests`. Returns whether a wait for it needs nothing else.
#[inline(always)]
fn locate_listed<B: MpiBackend>(state: &mut RankState<B>, requests: B::Requests<'_>) -> bool {
    let listed = &mut state.requests.listed[..];
    let allows_any_order = listed.len() <= MAX_UNORDERED_LENGTH;
    let (mut next_index, mut found_count) = (0, 0);
    for position in 0..listed.len() {
        let (located, [current, ..]) = listed.split_at_mut(position) else { break };
        let has_handle = |&index: &usize| requests.get(index) == current.handle;
        // Rule 9: two listed requests may have one handle.
        let is_unclaimed =
            |&index: &usize| located.iter().all(|other| other.array_index != index as u32);
        let find_earlier = || {
            (0..if allows_any_order { next_index } else { 0 }).filter(has_handle).find(is_unclaimed)
        };
        match (next_index..requests.len()).find(has_handle).or_else(find_earlier) {
            Some(index) => {
                current.array_index = index as u32;
                next_index = next_index.max(index + 1);
                found_count += 1;
            }
            None if allows_any_order => current.array_index = NOT_IN_ARRAY,
            None => return false,
        }
    }
    let needs_tracking =
        |&handle: &B::Request| handle != B::request_null() && !state.requests.is_shared(handle);
    (!state.is_polling && state.requests.is_empty())
        || found_count == requests.len()
        || found_count == requests.iter().filter(needs_tracking).count()
}

/// Completes the requests of `listed` that a wait on `requests` has ended, and removes them.
#[inline(always)]
fn finish_listed<B: MpiBackend>(
    state: &mut RankState<B>,
    listed: &mut Vec<ListedRequest<B>>,
    requests: B::Requests<'_>,
    statuses: B::Statuses<'_>,
) {
    listed.retain_mut(|request| {
        let index = request.array_index as usize;
        let is_complete = index < requests.len() && requests.get(index) == B::request_null();
        if is_complete {
            complete_operation(
                state,
                &mut request.operation,
                Some(statuses.select(index)),
                SiteId::default(),
            );
        }
        !is_complete
    });
}

/// Runs `wait` on `requests`, if they are all listed, and completes those that it has ended.
#[inline(always)]
fn wait_for_listed<B: MpiBackend, G: StateGuard<B>>(
    guard: &mut G,
    requests: B::Requests<'_>,
    statuses: Option<B::Statuses<'_>>,
    wait: impl FnOnce(&mut G, B::Statuses<'_>) -> Option<MpiResult>,
) -> Option<MpiResult> {
    if !locate_listed(guard, requests) {
        return None;
    }
    // An error handler may use the fast path during the wait.
    let (mut listed, mut storage) =
        (take(&mut guard.requests.listed), take(&mut guard.request_scratch.statuses));
    if storage.len() < requests.len() {
        storage.resize(requests.len(), RawStatus::default());
    }
    let statuses = B::view_statuses(statuses, &mut storage);
    let result = wait(guard, statuses);
    prepare_call(guard);
    if result.is_some() {
        finish_listed(guard, &mut listed, requests, statuses);
    }
    guard.requests.listed = listed;
    guard.request_scratch.statuses = storage;
    result
}

/// `MPI_Wait` or `MPI_Waitall` of a rank that only records.
#[inline(always)]
pub fn record_wait<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    form: CompletionForm,
    requests: B::Requests<'_>,
    statuses: Option<B::Statuses<'_>>,
) -> Option<MpiResult> {
    wait_for_listed(guard, requests, statuses, |guard, statuses| {
        Some(guard.unlocked(move || B::wait_for_requests(form, requests, statuses)))
    })
}

/// `MPI_Wait` or `MPI_Waitall`. A test that misses changes nothing (rule 7), so the general path can
/// take over a wait that lasts.
#[inline(always)]
pub fn try_wait<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    form: CompletionForm,
    requests: B::Requests<'_>,
    statuses: Option<B::Statuses<'_>>,
) -> Option<MpiResult> {
    if !can_skip_general_path(guard) {
        return None;
    }
    wait_for_listed(guard, requests, statuses, |guard, statuses| {
        spin_briefly(guard, || B::test_requests(form, requests, statuses))
    })
}
