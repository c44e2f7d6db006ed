//! Completing one request or all of them (MPI 4.1, 3.7.3 to 3.7.6).

use std::mem::take;

use jitter_trace::{DecisionKind, HeaderField, SiteId};

use super::outcome::{CallError, CallResult};
use super::translated::{TranslatedRequests, are_all_null, merge_single_error};
use crate::admission::{
    LocatedCall, ScopeKey, admit_poll, begin_call, find_call_site, register_rotating_poll,
};
use crate::backend::{CompletionForm, MpiBackend, MpiResult, RawStatus, RequestArray, StatusArray};
use crate::completion::{peek_request, release_synchronous_send, reveal_completion};
use crate::fault::Fault;
use crate::progress::{
    ProgramPoll, WaitTarget, answer_poll, block_until, can_block_natively, complete_natively,
    flush_deferred, serve_deferred,
};
use crate::recording::record_test_success;
use crate::requests::{RequestState, Role, Visibility};
use crate::scheduler::PollContext;
use crate::state::{RankState, StateGuard};

/// Tests the requests once. By rule 7, a `Testall` that misses changes none of them.
#[inline]
fn attempt_completion<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    requests: &mut TranslatedRequests<B>,
    form: CompletionForm,
) -> Option<MpiResult> {
    requests.translate_all(guard);
    if requests.hidden_count > 0 {
        return None;
    }
    let (native, statuses) = (requests.native, requests.statuses);
    guard.allow_callbacks(move || B::test_requests(form, native, statuses))
}

/// Ends the requests that the MPI has completed with `result`, and returns the call's result.
#[inline]
fn finish_requests<B: MpiBackend>(
    state: &mut RankState<B>,
    requests: &TranslatedRequests<B>,
    form: CompletionForm,
    result: MpiResult,
    site: SiteId,
) -> MpiResult {
    let has_class =
        |result: MpiResult, class| result.is_err_and(|code| B::has_error_class(code, class));
    let mut errors = Vec::new();
    for index in 0..requests.handles.len() {
        let is_complete = result.is_ok()
            || form == CompletionForm::Single
            || requests.native.get(index) == B::request_null()
            || (has_class(result, B::err_in_status())
                && !has_class(requests.statuses.select(index).get_error(), B::err_pending()));
        if is_complete {
            requests.finish_element(state, index, index, site, &mut errors);
        }
    }
    match form {
        CompletionForm::Single => merge_single_error(result, &errors),
        CompletionForm::All => requests.merge_errors(result, &errors, requests.handles.len()),
    }
}

/// Records a test that the MPI has answered with `result`, and ends its requests.
#[inline]
pub fn finish_test<B: MpiBackend>(
    state: &mut RankState<B>,
    requests: &TranslatedRequests<B>,
    form: CompletionForm,
    result: MpiResult,
    site: SiteId,
) -> MpiResult {
    record_test_success(state, site);
    finish_requests(state, requests, form, result, site)
}

#[inline]
fn poll_until_complete<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    requests: &mut TranslatedRequests<B>,
    form: CompletionForm,
    target: WaitTarget<B::Request>,
) -> MpiResult {
    let result = block_until(guard, target, |guard, _| attempt_completion(guard, requests, form));
    finish_requests(guard, requests, form, result, target.site)
}

/// `MPI_Waitall` on an array with untracked requests. MPICH's `MPI_Testall` refuses persistent
/// collectives and partitioned requests, so each request is tested by itself.
#[cold]
fn poll_each_until_complete<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    requests: &TranslatedRequests<B>,
    target: WaitTarget<B::Request>,
) -> MpiResult {
    let mut pending_indices = Vec::from_iter(0..requests.handles.len());
    let mut errors = Vec::new();
    block_until(guard, target, |guard, _| {
        pending_indices.retain(|&index| {
            let (mut request, form) = (requests.select(index), CompletionForm::Single);
            let Some(result) = attempt_completion(guard, &mut request, form) else { return true };
            if let Err(code) = finish_requests(guard, &request, form, result, target.site) {
                errors.push((index, code));
            }
            false
        });
        pending_indices.is_empty().then_some(())
    });
    requests.merge_errors(Ok(()), &errors, requests.handles.len())
}

/// Waits for a tracked request that the layer has made for a blocking call of the program.
pub(super) fn wait_for_own_request<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    handle: B::Request,
    target: WaitTarget<B::Request>,
) -> MpiResult {
    let (handles, mut slot, mut native, mut status) = ([handle], [0], [0], [RawStatus::default()]);
    let (slot, native) = (B::view_requests(&mut slot), B::view_requests(&mut native));
    let mut requests =
        TranslatedRequests::from_parts(slot, &handles, native, B::view_statuses(None, &mut status));
    poll_until_complete(guard, &mut requests, CompletionForm::Single, target)
}

/// `MPI_Wait` and `MPI_Waitall`.
#[inline]
pub fn wait_for_requests<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    form: CompletionForm,
    program_requests: B::Requests<'_>,
    statuses: Option<B::Statuses<'_>>,
) -> CallResult {
    if !guard.is_polling && guard.requests.is_empty() {
        return Err(CallError::Declined);
    }
    let site = begin_call(guard, caller).site.id;
    let mut scratch = take(&mut guard.request_scratch);
    let mut requests =
        TranslatedRequests::new(program_requests, statuses, program_requests.len(), &mut scratch);
    let target = WaitTarget { requests: requests.handles, ..WaitTarget::new(site) };
    let is_untracked = |&handle: &B::Request| {
        handle != B::request_null()
            && !guard.requests.is_shared(handle)
            && guard.requests.get(handle).is_none()
    };
    let result = if can_block_natively(guard) {
        requests.translate_all(guard);
        let (native, statuses) = (requests.native, requests.statuses);
        let (result, newer_requests) = complete_natively(guard, caller, target, move || {
            B::wait_for_requests(form, native, statuses)
        });
        let result = finish_requests(guard, &requests, form, result, site);
        guard.requests.restore_all(newer_requests);
        result
    } else if form == CompletionForm::All && requests.handles.iter().any(is_untracked) {
        poll_each_until_complete(guard, &requests, target)
    } else {
        poll_until_complete(guard, &mut requests, form, target)
    };
    guard.request_scratch = scratch;
    Ok(result?)
}

/// Answers a test of `handles`, which `attempt` makes.
#[inline]
fn answer_test<B: MpiBackend, G: StateGuard<B>>(
    guard: &mut G,
    call: LocatedCall<B>,
    handles: &[B::Request],
    mut attempt: impl FnMut(&mut G) -> Option<MpiResult>,
) -> Option<MpiResult> {
    let find_pending = |state: &RankState<B>| {
        handles.iter().copied().find(|&handle| state.requests.may_be_pending(handle))
    };
    let key = ScopeKey::from_requests(guard, handles);
    let point = admit_poll(guard, call, key);
    let answer = guard.scheduler.choose_answer(DecisionKind::Poll, point);
    let answer = answer.restrict_denial(|| find_pending(guard).is_some());
    let rotating_poll = point.and_then(|point| {
        let pending = find_pending(guard)?;
        register_rotating_poll(guard, pending, point)
    });
    let target = WaitTarget { requests: handles, ..WaitTarget::new(call.site.id) };
    let poll = ProgramPoll { kind: DecisionKind::Poll, answer, target, must_decide: false };
    answer_poll(guard, poll, |guard, context| {
        if let Some(poll) = rotating_poll {
            let state = &mut **guard;
            let is_ready = (handles.iter()).all(|&handle| {
                !state.requests.may_be_pending(handle) || peek_request(state, handle)
            });
            if state.threads.current.rotation.must_miss(
                &mut state.scheduler,
                poll,
                is_ready,
                context,
            ) {
                return None;
            }
        }
        attempt(guard)
    })
}

/// Declines a test that succeeds at once. A program may do nothing else while it waits, so the
/// deferred receives are still served.
pub(super) fn decline_null_test<B: MpiBackend>(guard: &mut impl StateGuard<B>) -> CallError {
    serve_deferred(guard, &mut PollContext::default());
    CallError::Declined
}

/// `MPI_Test` and `MPI_Testall`. Returns the flag and the call's result.
pub fn test_requests<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    form: CompletionForm,
    program_requests: B::Requests<'_>,
    statuses: Option<B::Statuses<'_>>,
) -> CallResult<(bool, MpiResult)> {
    if are_all_null::<B>(program_requests) {
        return Err(decline_null_test(guard));
    }
    let call = find_call_site(guard, caller);
    let mut scratch = take(&mut guard.request_scratch);
    let mut requests =
        TranslatedRequests::new(program_requests, statuses, program_requests.len(), &mut scratch);
    let result = answer_test(guard, call, requests.handles, |guard| {
        attempt_completion(guard, &mut requests, form)
    })
    .map(|result| finish_test(guard, &requests, form, result, call.site.id));
    guard.request_scratch = scratch;
    let Some(result) = result else { return Ok((false, Ok(()))) };
    // A `Testall` that reports an error may leave requests pending.
    let is_any_pending =
        || program_requests.iter().any(|handle| guard.requests.may_be_pending(handle));
    Ok((result.is_ok() || !is_any_pending(), result))
}

/// `MPI_Request_get_status`. Returns `None` for "not yet".
pub fn get_status<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    handle: B::Request,
    status: Option<B::Statuses<'_>>,
) -> CallResult<Option<MpiResult>> {
    if handle == B::request_null() {
        return Err(decline_null_test(guard));
    }
    let mut storage = [RawStatus::default()];
    let status = B::view_statuses(status, &mut storage);
    let call = find_call_site(guard, caller);
    let result = answer_test(guard, call, &[handle], |guard| {
        let native = match guard.requests.get(handle).map(|request| &request.state) {
            Some(RequestState::Deferred) => return None,
            Some(&RequestState::Proxied { native, .. }) => native,
            _ => handle,
        };
        guard.allow_callbacks(move || B::get_request_status(native, status))
    });
    if result.is_some() {
        record_test_success(guard, call.site.id);
        if let Some(mut request) = guard.requests.remove(handle) {
            match Fault::ReadBufferAfterCompletion.is_injected() {
                // Rule 13: the program may reuse the buffer now, so this is the last time to read it.
                false => reveal_completion(guard, &mut request, status, call.site.id),
                true => request.visibility = Visibility::Possible,
            }
            guard.requests.insert(handle, request);
        }
    }
    Ok(result)
}

/// `MPI_Request_get_status_all`, `_any` and `_some`, whose answers are left to the MPI.
pub fn get_statuses<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    program_requests: B::Requests<'_>,
) -> MpiResult {
    let site = begin_call(guard, B::get_caller(call)).site;
    flush_deferred(guard, site.id);
    guard.header.add(HeaderField::UncontrolledCount, 1);
    let mut scratch = take(&mut guard.request_scratch);
    let mut requests = TranslatedRequests::new(program_requests, None, 0, &mut scratch);
    for &handle in requests.handles {
        // The program may now learn of any completion, and reuse that buffer.
        release_synchronous_send(guard, handle);
        if let Some(mut request) = guard.requests.remove(handle) {
            request.visibility = request.visibility.max(Visibility::Possible);
            if let Role::Send { buffer_hash, .. } = &mut request.operation.role {
                *buffer_hash = None;
            }
            guard.requests.insert(handle, request);
        }
    }
    requests.translate_all(guard);
    let native = requests.native;
    let result = guard.allow_callbacks(move || B::forward_with_requests(call, native));
    guard.request_scratch = scratch;
    result
}
