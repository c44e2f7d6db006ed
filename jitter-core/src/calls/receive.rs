//! Receives (MPI 4.1, 3.2.4 and 3.7.2).

use jitter_trace::{DecisionKind, HeaderField, Pattern};

use super::native::require_tracking;
use super::outcome::{CallError, CallResult};
use super::transfer::{MessageArguments, require_observable, validate_transfer};
use crate::admission::{LocatedCall, ScopeKey, admit_call, begin_call};
use crate::backend::{
    Direction, MpiBackend, MpiResult, Origin, RawEnvelope, RawStatus, RequestArray,
};
use crate::completion::complete_operation;
use crate::fault::Fault;
use crate::matching::PendingReceive;
use crate::progress::{WaitTarget, block_until, call_natively, post_all_deferred};
use crate::recording::{open_match_decision, record_cancellation, record_match, record_post};
use crate::requests::{Operation, RequestState, Role, TrackedRequest, Transfer};
use crate::scheduler::PendingDecision;
use crate::state::{RankState, StateGuard};

/// A status whose source and tag are negative, as after a call that has failed and not set them.
pub const UNSET_STATUS: RawStatus = [u64::MAX; _];

/// Which key of `[recv]` applies to a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReceiveKind {
    Blocking,
    Nonblocking,
    /// A probe that leaves its message queued.
    Probe,
    MatchedProbe,
}

/// An inactive persistent request that is being started.
#[derive(Clone, Copy)]
pub struct Restart<R> {
    pub handle: R,
    pub pins_datatype: bool,
}

/// A receive or blocking probe that has been recorded and has no message.
pub struct OpenReceive<B: MpiBackend> {
    operation: Operation<B>,
    pending: PendingReceive,
}

impl<B: MpiBackend> OpenReceive<B> {
    #[inline]
    pub fn new(
        state: &mut RankState<B>,
        call: LocatedCall<B>,
        transfer: Transfer<B>,
        kind: ReceiveKind,
    ) -> Self {
        let is_probe = kind == ReceiveKind::Probe;
        let index = record_post(state, &transfer, call.site.id, is_probe);
        let mut pending =
            PendingReceive { pattern: transfer.to_pattern(), decision: PendingDecision::NATIVE };
        let decision = pending.pattern.source.is_none().then(|| {
            let settings = &state.config().recv;
            let is_enabled = match kind {
                ReceiveKind::Blocking => settings.blocking,
                ReceiveKind::Nonblocking => settings.nonblocking,
                ReceiveKind::Probe | ReceiveKind::MatchedProbe => settings.probes,
            };
            let key = ScopeKey::new(transfer.tag, transfer.communicator.handle);
            let point = admit_call(state, call, key).filter(|_| is_enabled);
            if state.is_polling {
                pending.decision = state.scheduler.open_decision(DecisionKind::Match, point);
            }
            open_match_decision(state, point.is_some())
        });
        let role = Role::Receive { decision, is_matched: false, is_probe };
        Self { operation: Operation { role, transfer, site: call.site.id, index }, pending }
    }

    /// Whether it is a wildcard that the settings ask to be held.
    pub fn is_in_scope(&self) -> bool {
        matches!(self.operation.role, Role::Receive { decision: Some(decision), .. } if decision.is_in_scope)
    }

    fn get_wait_target<'a>(&self) -> WaitTarget<'a, B::Request> {
        WaitTarget::for_message(self.operation.site, Direction::Receive, self.pending.pattern)
    }

    /// Waits for a message and records it, before the receive that may crash on it. Returns its
    /// envelope, or the program's own if the MPI has an error to report.
    #[inline]
    pub fn await_message(
        &mut self,
        guard: &mut impl StateGuard<B>,
        pending_send: Option<&Pattern>,
    ) -> RawEnvelope<B::Communicator> {
        let target = WaitTarget { pending_send, ..self.get_wait_target() };
        let message = block_until(guard, target, |guard, context| {
            let RankState { matcher, scheduler, communicators, .. } = &mut **guard;
            let message =
                matcher.find_message(&mut self.pending, scheduler, communicators, context);
            let has_probe_failed = std::mem::take(&mut communicators.has_probe_failed);
            (message.is_some() || has_probe_failed).then_some(message)
        });
        match message {
            Some(message) => record_match(guard, &mut self.operation, message),
            None => post_all_deferred(guard),
        }
        let transfer = &self.operation.transfer;
        let narrowed =
            message.and_then(|message| transfer.communicator.to_arguments(message.into()));
        narrowed.unwrap_or(transfer.to_arguments())
    }

    /// Runs the completion hook, once the call that followed [`Self::await_message`] has returned.
    #[inline]
    pub fn complete(mut self, state: &mut RankState<B>) {
        let site = self.operation.site;
        complete_operation(state, &mut self.operation, None, site);
    }

    /// Makes the program's `call` natively, and records the message that its status names.
    #[inline]
    pub fn observe_natively(
        mut self,
        guard: &mut impl StateGuard<B>,
        call: &B::Call,
        status: Option<B::Statuses<'_>>,
    ) -> MpiResult {
        let mut storage = [UNSET_STATUS];
        let (status, site) = (B::view_statuses(status, &mut storage), self.operation.site);
        let native_call = move || B::forward_with_status(call, status);
        let result = call_natively(guard, B::get_caller(call), self.get_wait_target(), native_call);
        complete_operation(guard, &mut self.operation, Some(status), site);
        result
    }

    /// Rule 10: the receive itself is the MPI's blocking one, so its errors reach the same handler.
    #[inline]
    pub fn receive_blocking(
        mut self,
        guard: &mut impl StateGuard<B>,
        pending_send: Option<&Pattern>,
        status: Option<B::Statuses<'_>>,
    ) -> MpiResult {
        let from = self.await_message(guard, pending_send);
        let buffer = &self.operation.transfer.buffer;
        let result = guard.allow_callbacks(move || match Fault::ReceiveNonblocking.is_injected() {
            false => B::recv(Origin::Program, buffer, from, status),
            true => {
                let mut request = B::irecv(Origin::Program, buffer, from)?;
                loop {
                    if let Some(result) = B::test_request(Origin::Program, &mut request, status) {
                        return result;
                    }
                }
            }
        });
        self.complete(guard);
        result
    }

    /// Posts or defers a nonblocking receive, and returns the program's handle for it.
    #[inline]
    pub fn start_nonblocking(
        mut self,
        guard: &mut impl StateGuard<B>,
        restart: Option<Restart<B::Request>>,
    ) -> MpiResult<B::Request> {
        let may_defer = !guard.threads.has_several_callers || Fault::DeferWithThreads.is_injected();
        if !(may_defer && guard.scheduler.can_hold(&self.pending.decision)) {
            self.pending.decision = PendingDecision::NATIVE;
        }
        let is_deferred =
            !self.pending.decision.is_native() || guard.matcher.must_defer(&self.pending.pattern);
        let started = create_request(guard, &self.operation.transfer, restart, is_deferred);
        let (handle, request_state) =
            started.inspect_err(|_| record_cancellation(guard, self.operation.index))?;
        if self.is_in_scope() && guard.threads.has_several_callers {
            guard.header.add(HeaderField::UncontrolledCount, 1);
        }
        let mut request = TrackedRequest::new(self.operation, request_state);
        if guard.is_polling {
            request.receive_bytes = request.operation.measure_receive_bytes();
        }
        request.is_persistent = restart.is_some();
        request.pins_datatype = restart.is_some_and(|restart| restart.pins_datatype);
        if is_deferred {
            guard.requests.pin_datatype(&mut request);
            guard.matcher.defer_receive(self.pending, handle);
        }
        guard.requests.insert(handle, request);
        if is_deferred && guard.matcher.is_full() {
            post_all_deferred(guard);
        }
        Ok(handle)
    }
}

/// The program's handle for a nonblocking receive, and its first state.
#[inline]
fn create_request<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    transfer: &Transfer<B>,
    restart: Option<Restart<B::Request>>,
    is_deferred: bool,
) -> MpiResult<(B::Request, RequestState<B::Request>)> {
    let (buffer, from) = (&transfer.buffer, transfer.to_arguments());
    let post = move || B::irecv(Origin::Program, buffer, from);
    Ok(match restart {
        Some(Restart { handle, .. }) if is_deferred => (handle, RequestState::Deferred),
        // Rule 8: a peek makes some MPIs deactivate a persistent request, so a plain one does its work.
        Some(Restart { handle, .. })
            if guard.is_polling && !Fault::PeekAtPersistentRequest.is_injected() =>
        {
            (handle, RequestState::new_proxied(guard.allow_callbacks(post)?))
        }
        Some(Restart { mut handle, .. }) => {
            guard.allow_callbacks(|| B::start_request(&mut handle))?;
            (handle, RequestState::Native)
        }
        None if is_deferred => (
            guard.allow_callbacks(move || B::recv_init(Origin::Layer, buffer, from))?,
            RequestState::Deferred,
        ),
        None => {
            let native = guard.allow_callbacks(post)?;
            guard.requests.choose_handle(native, None)
        }
    })
}

/// `MPI_Recv`.
#[inline]
pub fn recv<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    from: &MessageArguments<B>,
    status: Option<B::Statuses<'_>>,
) -> CallResult {
    require_observable(guard, from.envelope.peer)?;
    let transfer = validate_transfer(guard, Direction::Receive, from)?;
    let located_call = begin_call(guard, B::get_caller(call));
    let receive = OpenReceive::new(guard, located_call, transfer, ReceiveKind::Blocking);
    Ok(match guard.is_polling {
        true => receive.receive_blocking(guard, None, status),
        false => receive.observe_natively(guard, call, status),
    }?)
}

/// `MPI_Irecv`.
#[inline]
pub fn irecv<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    from: &MessageArguments<B>,
    request: B::Requests<'_>,
) -> CallResult {
    require_tracking(guard)?;
    require_observable(guard, from.envelope.peer)?;
    let transfer = validate_transfer(guard, Direction::Receive, from)?;
    let call = begin_call(guard, caller);
    let receive = OpenReceive::new(guard, call, transfer, ReceiveKind::Nonblocking);
    request.set(0, receive.start_nonblocking(guard, None)?);
    Ok(())
}

/// `MPI_Imrecv`. Its message is already matched, so all that matters is when the transfer ends.
pub fn imrecv<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    request: B::Requests<'_>,
) -> CallResult {
    if !guard.is_polling {
        return Err(CallError::Declined);
    }
    guard.unlocked(|| B::forward(call))?;
    if !guard.requests.is_shared(request.get(0)) {
        guard.detached.matched_receives.insert(request.get(0));
    }
    Ok(())
}
