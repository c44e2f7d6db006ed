//! `MPI_Waitany`, `MPI_Waitsome`, `MPI_Testany` and `MPI_Testsome` (MPI 4.1, 3.7.5).
//!
//! The MPIs report the lowest complete index. So the layer peeks at the requests (rule 8), holds,
//! and then shows the MPI an array in which only its picks are not null.

use std::mem::take;

use jitter_trace::{CallPoint, DecisionKind, Event, HeaderField, MAX_CANDIDATES, Picks, SiteId};

use super::complete::decline_null_test;
use super::outcome::CallResult;
use super::translated::{TranslatedRequests, are_all_null, merge_single_error};
use crate::admission::{
    ScopeKey, admit_call, admit_poll, begin_call, can_suspend_poll, find_call_site, resume_poll,
    suspend_poll,
};
use crate::backend::{MpiBackend, Selection, SelectionForm, StatusArray};
use crate::completion::peek_request;
use crate::fault::Fault;
use crate::progress::{
    ProgramPoll, WaitTarget, answer_poll, block_until, can_block_natively, complete_natively,
};
use crate::recording::record_success;
use crate::scheduler::{PendingDecision, PollContext};
use crate::state::{PollKey, RankState, RequestScratch, SelectionScratch, StateGuard};

/// With more active requests than this, a hold does not end early because its pick is determined.
const MAX_LISTED_REQUESTS: usize = 64;

/// The arguments of an "any" or "some" call.
pub struct SelectionArguments<'a, B: MpiBackend> {
    /// Which of the two it is.
    pub form: SelectionForm,
    /// The requests.
    pub requests: B::Requests<'a>,
    /// Where the indices go: one for "any", and one for each request for "some".
    pub indices: &'a mut [i32],
    /// As many statuses, or `None` if the program ignores them.
    pub statuses: Option<B::Statuses<'a>>,
}

/// One call in progress.
struct Selector<'program, 'a, B: MpiBackend> {
    form: SelectionForm,
    requests: TranslatedRequests<'program, 'a, 'a, B>,
    indices: &'program mut [i32],
    site: SiteId,
    decision: PendingDecision,
    /// Given if the order of completions may be perturbed.
    point: Option<CallPoint>,
    is_blocking: bool,
    may_hold: bool,
    /// The indices to report, in order.
    picks: Picks,
}

/// What a scan of the requests has found, besides the candidates.
#[derive(Default)]
struct ScanFindings {
    has_untracked: bool,
    has_revealed: bool,
}

impl<'program: 'a, 'a, B: MpiBackend> Selector<'program, 'a, B> {
    /// A selector for a blocking call whose decision has not been opened.
    #[inline]
    fn new(
        arguments: SelectionArguments<'program, B>,
        site: SiteId,
        scratch: &'a mut RequestScratch<B::Request>,
    ) -> Self {
        let SelectionArguments { form, requests, indices, statuses } = arguments;
        Self {
            form,
            requests: TranslatedRequests::new(requests, statuses, indices.len(), scratch),
            indices,
            site,
            decision: PendingDecision::NATIVE,
            point: None,
            is_blocking: true,
            may_hold: true,
            picks: Picks::new(),
        }
    }

    fn open_decision(&mut self, state: &mut RankState<B>, admitted_point: Option<CallPoint>) {
        self.point = admitted_point.filter(|_| state.config().completion.order && state.can_peek());
        self.decision =
            resume_poll(state, PollKey::Selection(self.site), DecisionKind::Any, self.point);
        let is_unaffordable = !self.decision.is_held() && !state.scheduler.can_hold(&self.decision);
        self.picks = state.scheduler.get_forced_picks(DecisionKind::Any);
        if self.form == SelectionForm::Any {
            self.picks.truncate(1);
        }
        // A pick that names no active request was meant for another call.
        let is_active = |&index: &u32| {
            self.requests.handles.get(index as usize).is_some_and(|&handle| {
                handle != B::request_null()
                    && state.requests.get(handle).is_none_or(|request| request.is_active())
            })
        };
        if is_unaffordable || !self.picks.iter().all(is_active) {
            self.decision = PendingDecision::NATIVE;
        }
    }

    fn get_wait_target(&self) -> WaitTarget<'a, B::Request> {
        WaitTarget { requests: self.requests.handles, ..WaitTarget::new(self.site) }
    }

    /// Tests what has been translated. `None` if nothing is complete but something is active.
    fn test_translated(&mut self, guard: &mut impl StateGuard<B>) -> Option<Selection> {
        let (form, native, statuses) = (self.form, self.requests.native, self.requests.statuses);
        let indices = &mut *self.indices;
        let selection =
            guard.allow_callbacks(move || B::test_selection(form, native, indices, statuses));
        match selection.completed_count {
            // With nothing active, MPICH's `Testany` does not empty the status as `Waitany` must.
            None if self.requests.hidden_count == 0
                && self.is_blocking
                && form == SelectionForm::Any =>
            {
                Some(B::wait_for_selection(form, native, self.indices, statuses))
            }
            None if self.requests.hidden_count == 0 => Some(selection),
            // The picks are inactive, so waiting for them would hide that no request is active.
            None if selection.result.is_ok() && self.decision.get_forced_pick().is_some() => {
                self.decision = PendingDecision::NATIVE;
                None
            }
            None | Some(0) if selection.result.is_ok() => None,
            _ => Some(selection),
        }
    }

    fn test_all(&mut self, guard: &mut impl StateGuard<B>) -> Option<Selection> {
        self.requests.translate_all(guard);
        self.test_translated(guard)
    }

    fn test_picks(&mut self, guard: &mut impl StateGuard<B>) -> Option<Selection> {
        self.requests.translate_subset(guard, |index| self.picks.contains(&(index as u32)));
        self.test_translated(guard)
    }

    fn attempt_selection(
        &mut self,
        guard: &mut impl StateGuard<B>,
        context: &mut PollContext,
    ) -> Option<Selection> {
        if self.decision.get_forced_pick().is_some() {
            let may_be_complete = |&index: &u32| {
                let handle = self.requests.handles[index as usize];
                !guard.can_peek()
                    || peek_request(guard, handle)
                    || guard.requests.get(handle).is_none()
            };
            if self.picks.iter().all(may_be_complete)
                && let Some(selection) = self.test_picks(guard)
            {
                return Some(selection);
            }
            if !guard.scheduler.try_abandon_forced(&mut self.decision, context) {
                return None;
            }
            self.decision = PendingDecision::NATIVE;
        }
        // Rule 14: a second thread's first call may have ruled out peeks since this call began.
        if !guard.can_peek() {
            self.decision = PendingDecision::NATIVE;
        }
        if self.decision.is_native() {
            self.test_all(guard)
        } else {
            self.attempt_free_selection(guard, context)
        }
    }

    /// Lists the active requests, and in order of completion the complete ones, up to a full window.
    fn scan_requests(
        &self,
        state: &mut RankState<B>,
        scratch: &mut SelectionScratch,
    ) -> ScanFindings {
        scratch.complete.clear();
        scratch.active_indices.clear();
        let mut findings = ScanFindings::default();
        for (&handle, index) in self.requests.handles.iter().zip(0..) {
            if handle == B::request_null()
                || scratch.complete.len() == state.scheduler.get_window_size()
            {
                continue;
            }
            let is_complete = peek_request(state, handle);
            match state.requests.get(handle) {
                None => findings.has_untracked = true,
                Some(request) if request.is_active() => {
                    scratch.active_indices.push(index);
                    let order = request.completion_order.filter(|_| is_complete);
                    scratch.complete.extend(order.map(|order| (order, index)));
                    findings.has_revealed |= request.is_revealed();
                }
                Some(_) => {}
            }
        }
        scratch.complete.sort_unstable();
        scratch.candidates.clear();
        scratch.candidates.extend(scratch.complete.iter().map(|&(_, index)| index));
        findings
    }

    fn attempt_free_selection(
        &mut self,
        guard: &mut impl StateGuard<B>,
        context: &mut PollContext,
    ) -> Option<Selection> {
        let mut scratch = take(&mut guard.selection_scratch);
        let findings = self.scan_requests(guard, &mut scratch);
        let SelectionScratch { candidates, active_indices, .. } = &mut scratch;
        self.picks.clear();
        if !candidates.is_empty() {
            context.must_decide |= findings.has_revealed || !self.may_hold;
            let possible =
                (active_indices.len() <= MAX_LISTED_REQUESTS).then_some(&active_indices[..]);
            if let Some(index) =
                guard.scheduler.try_decide(&mut self.decision, candidates, possible, context)
            {
                candidates.swap(0, index);
                let reports_all = self.form == SelectionForm::Some
                    && self.point.is_some_and(|point| guard.scheduler.reports_all_complete(point));
                self.picks.extend(if reports_all { &candidates[..] } else { &candidates[..1] });
            }
        }
        let has_active = !active_indices.is_empty();
        guard.selection_scratch = scratch;
        if !self.picks.is_empty() {
            // Rule 6: a "some" call reports every request that the program knows to be complete.
            let must_report_all = findings.has_revealed || self.decision.is_native();
            return match self.form {
                SelectionForm::Some if must_report_all => self.test_all(guard),
                _ => self.test_picks(guard),
            };
        }
        if has_active && !findings.has_untracked {
            return None;
        }
        // A peek cannot tell an untracked request that is complete from one that is inactive.
        let handles = self.requests.handles;
        self.requests.translate_subset(guard, |index| guard.requests.get(handles[index]).is_none());
        self.test_translated(guard)
    }

    /// Puts the reported requests in the order of the picks, records them and ends them.
    fn finish(&mut self, state: &mut RankState<B>, selection: Selection) -> Selection {
        let indices = &mut self.indices[..selection.completed_count.unwrap_or(0)];
        for (position, &pick) in self.picks.iter().enumerate() {
            if let Some(other) =
                (position + 1..indices.len()).find(|&other| indices[other] == pick as i32)
            {
                indices.swap(position, other);
                if !Fault::SkipStatusPermutation.is_injected() {
                    self.requests.statuses.swap(position, other);
                }
            }
        }
        finish_selection(
            state,
            &self.requests,
            self.form,
            indices,
            selection,
            self.site,
            self.point.is_some(),
        )
    }
}

/// Records that the MPI has reported the requests at `indices`, and ends them.
pub fn finish_selection<B: MpiBackend>(
    state: &mut RankState<B>,
    requests: &TranslatedRequests<B>,
    form: SelectionForm,
    indices: &[i32],
    selection: Selection,
    site: SiteId,
    is_in_scope: bool,
) -> Selection {
    let Some(&first_index) = indices.first() else { return selection };
    state.header.add(HeaderField::WildcardCount, 1);
    if state.recorder.records_operations() {
        record_candidates(state, requests.handles, first_index as usize);
    }
    record_success(
        state,
        DecisionKind::Any,
        site,
        is_in_scope,
        indices.iter().map(|&index| index as u32),
    );
    let mut errors = Vec::new();
    for (position, &index) in indices.iter().enumerate() {
        requests.finish_element(state, index as usize, position, site, &mut errors);
    }
    let result = match form {
        SelectionForm::Any => merge_single_error(selection.result, &errors),
        SelectionForm::Some => requests.merge_errors(selection.result, &errors, indices.len()),
    };
    Selection { result, ..selection }
}

/// Records the pick, and then the other requests that the call could have reported.
fn record_candidates<B: MpiBackend>(state: &mut RankState<B>, handles: &[B::Request], pick: usize) {
    let indices = [pick].into_iter().chain((0..handles.len()).filter(|&index| index != pick));
    for index in indices.filter(|&index| handles[index] != B::request_null()).take(MAX_CANDIDATES) {
        match state.requests.get(handles[index]) {
            Some(request) if request.is_active() => {
                let create_event = |age| Event::Candidate { age, array_index: index as u32 };
                state.recorder.write_operation_event(request.operation.index, create_event);
            }
            Some(_) => {}
            None => state.header.add(HeaderField::UncontrolledCount, 1),
        }
    }
}

/// `MPI_Waitany` and `MPI_Waitsome`.
pub fn wait_for_selection<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    arguments: SelectionArguments<B>,
) -> CallResult<Selection> {
    if are_all_null::<B>(arguments.requests) {
        return Err(decline_null_test(guard));
    }
    let call = begin_call(guard, caller);
    let mut scratch = take(&mut guard.request_scratch);
    let mut selector = Selector::new(arguments, call.site.id, &mut scratch);
    let key = ScopeKey::from_requests(guard, selector.requests.handles);
    let point = admit_call(guard, call, key);
    selector.open_decision(guard, point);
    let target = selector.get_wait_target();
    let (selection, newer_requests) = if selector.decision.is_native() && can_block_natively(guard)
    {
        selector.requests.translate_all(guard);
        let (form, native, statuses) =
            (selector.form, selector.requests.native, selector.requests.statuses);
        let indices = &mut *selector.indices;
        complete_natively(guard, caller, target, move || {
            B::wait_for_selection(form, native, indices, statuses)
        })
    } else {
        let selection =
            block_until(guard, target, |guard, context| selector.attempt_selection(guard, context));
        (selection, Vec::new())
    };
    let selection = selector.finish(guard, selection);
    guard.requests.restore_all(newer_requests);
    drop(selector);
    guard.request_scratch = scratch;
    Ok(selection)
}

/// `MPI_Testany` and `MPI_Testsome`. A hold answers "not yet", and continues in the next call.
pub fn test_selection<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    arguments: SelectionArguments<B>,
) -> CallResult<Selection> {
    if are_all_null::<B>(arguments.requests) {
        return Err(decline_null_test(guard));
    }
    let call = find_call_site(guard, caller);
    let mut scratch = take(&mut guard.request_scratch);
    let mut selector = Selector::new(arguments, call.site.id, &mut scratch);
    selector.is_blocking = false;
    selector.may_hold = can_suspend_poll(guard);
    let handles = selector.requests.handles;
    let key = ScopeKey::from_requests(guard, handles);
    let point = admit_poll(guard, call, key);
    selector.open_decision(guard, point);
    let answer = guard.scheduler.choose_answer(DecisionKind::Any, point).restrict_denial(|| {
        let is_revealed =
            |&handle| guard.requests.get(handle).is_some_and(|request| request.is_revealed());
        !handles.iter().any(is_revealed)
            && handles.iter().any(|&handle| guard.requests.may_be_pending(handle))
    });
    let poll = ProgramPoll {
        kind: DecisionKind::Any,
        answer,
        target: selector.get_wait_target(),
        must_decide: false,
    };
    let selection =
        match answer_poll(guard, poll, |guard, context| selector.attempt_selection(guard, context))
        {
            Some(selection) => selector.finish(guard, selection),
            None => {
                suspend_poll(guard, PollKey::Selection(call.site.id), selector.decision);
                Selection::PENDING
            }
        };
    drop(selector);
    guard.request_scratch = scratch;
    Ok(selection)
}
