//! Sends (MPI 4.1, 3.4 and 3.7.2).

use jitter_trace::{CallPoint, Event, Pattern, Perturbation, SendMode as RecordedMode, SiteId};

use super::complete::wait_for_own_request;
use super::outcome::{CallError, CallResult};
use super::receive::Restart;
use super::transfer::{MessageArguments, validate_transfer};
use crate::admission::{LocatedCall, ScopeKey, admit_call, begin_call, delay_send};
use crate::backend::{
    Direction, MpiBackend, MpiResult, Origin, RawEnvelope, RequestArray, SendMode,
};
use crate::completion::complete_operation;
use crate::fault::Fault;
use crate::progress::{WaitTarget, block_until, call_natively, can_block_natively};
use crate::recording::{
    count_send, mark_applicable, mark_applied, record_cancellation, record_detached,
};
use crate::requests::{
    DetachedKind, Operation, RequestState, Role, SendSnapshot, TrackedRequest, Transfer,
};
use crate::state::{RankState, StateGuard};

/// No MPI buffers a larger message, so a larger send already waits for its receive.
const MAX_SNAPSHOT_BYTES: u64 = 1 << 20;
const MAX_TOTAL_SNAPSHOT_BYTES: usize = 4 << 20;

/// Rule 5: the receive of a ready send may be deferred, so the send becomes a standard one.
pub fn to_native_mode(mode: SendMode) -> SendMode {
    match mode {
        SendMode::Ready if !Fault::KeepReadyMode.is_injected() => SendMode::Standard,
        SendMode::Synchronous if Fault::WeakenSynchronousSend.is_injected() => SendMode::Standard,
        mode => mode,
    }
}

/// Admits and delays a send to `to`. Returns its point, if it may be perturbed.
#[inline]
pub fn admit_send<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: LocatedCall<B>,
    to: RawEnvelope<B::Communicator>,
) -> Option<CallPoint> {
    let point = admit_call(guard, call, ScopeKey::new(to.tag, to.communicator));
    delay_send(guard, point.filter(|_| to.peer != B::proc_null()));
    point
}

/// A send that has been recorded and has not started.
pub struct OpenSend<B: MpiBackend> {
    operation: Operation<B>,
    mode: SendMode,
    may_perturb: bool,
    /// The data, if the send is made synchronous.
    snapshot: Option<Vec<u8>>,
}

/// A send that has started, and that the layer itself waits for.
pub struct StartedSend<B: MpiBackend> {
    pub pattern: Pattern,
    site: SiteId,
    request: B::Request,
    /// `None` if the request is tracked, and so has the operation.
    operation: Option<Operation<B>>,
}

impl<B: MpiBackend> OpenSend<B> {
    #[inline]
    fn begin(
        guard: &mut impl StateGuard<B>,
        caller: B::Caller,
        mode: SendMode,
        to: &MessageArguments<B>,
    ) -> CallResult<Self> {
        let call = begin_call(guard, caller);
        let point = admit_send(guard, call, to.envelope);
        let transfer = validate_transfer(guard, Direction::Send, to)?;
        let point = point.filter(|_| !guard.has_unknown_import);
        Ok(Self::new(guard, transfer, mode, call.site.id, point))
    }

    /// `point` is given if the send may be made synchronous, and its buffer checked.
    #[inline]
    pub fn new(
        state: &mut RankState<B>,
        transfer: Transfer<B>,
        mode: SendMode,
        site: SiteId,
        point: Option<CallPoint>,
    ) -> Self {
        let mut snapshot = None;
        if mode == SendMode::Standard {
            mark_applicable(state, Perturbation::SyncSends);
            if point.is_some() && state.scheduler.perturbations.contains(Perturbation::SyncSends) {
                let available =
                    MAX_TOTAL_SNAPSHOT_BYTES.saturating_sub(state.requests.totals.snapshot_bytes);
                snapshot =
                    B::pack_buffer(&transfer.buffer, (available as u64).min(MAX_SNAPSHOT_BYTES));
            }
        }
        let recorded_mode = match mode {
            _ if snapshot.is_some() => {
                mark_applied(state, Perturbation::SyncSends);
                RecordedMode::MadeSynchronous
            }
            SendMode::Standard | SendMode::Ready => RecordedMode::Standard,
            SendMode::Synchronous => RecordedMode::Synchronous,
            SendMode::Buffered => RecordedMode::Buffered,
        };
        let destination = transfer.to_pattern().source.unwrap_or_default();
        count_send(state, destination);
        let index = state.recorder.start_operation(Event::Send {
            site,
            communicator: transfer.communicator.index,
            destination,
            tag: transfer.tag as u32,
            mode: recorded_mode,
        });
        let operation = Operation { role: Role::new_send(mode), transfer, site, index };
        if mode == SendMode::Buffered && state.is_polling {
            record_detached(state, &operation);
        }
        Self { operation, mode, may_perturb: point.is_some(), snapshot }
    }

    /// Starts the nonblocking form, from `packed` if that is given, and returns the native request.
    #[inline]
    fn start_native(
        &self,
        guard: &mut impl StateGuard<B>,
        packed: Option<&[u8]>,
    ) -> MpiResult<B::Request> {
        let (buffer, to) =
            (&self.operation.transfer.buffer, self.operation.transfer.to_arguments());
        let (mode, snapshot) = (to_native_mode(self.mode), self.snapshot.as_deref());
        let result = guard.allow_callbacks(move || match (snapshot, packed) {
            (Some(snapshot), _) => B::isend_packed(SendMode::Synchronous, snapshot, to),
            (None, Some(packed)) => B::isend_packed(mode, packed, to),
            (None, None) => B::isend(mode, buffer, to),
        });
        result.inspect_err(|_| record_cancellation(guard, self.operation.index))
    }

    #[inline]
    fn take_snapshot(&mut self) -> Option<Box<SendSnapshot>> {
        let bytes = self.snapshot.take()?;
        Some(Box::new(SendSnapshot { bytes, start_time: B::get_time() }))
    }

    /// Tracks the send under the program's `handle`, and starts the check of its buffer.
    #[inline]
    fn track_for_program(
        self,
        state: &mut RankState<B>,
        (handle, request_state): (B::Request, RequestState<B::Request>),
        restart: Option<Restart<B::Request>>,
    ) -> B::Request {
        let mut request = TrackedRequest::new(self.operation, request_state);
        request.is_persistent = restart.is_some();
        request.pins_datatype = restart.is_some_and(|restart| restart.pins_datatype);
        let settings = &state.scheduler.config.send;
        if self.may_perturb && settings.check_buffers {
            let buffer = &request.operation.transfer.buffer;
            let buffer_hash =
                B::hash_buffer(buffer, settings.check_bytes, &mut state.packing_scratch);
            request.operation.role = Role::Send { mode: self.mode, buffer_hash };
            state.requests.pin_datatype(&mut request);
        }
        state.requests.insert(handle, request);
        handle
    }

    /// Starts a persistent send, and returns its handle.
    pub fn restart(
        mut self,
        guard: &mut impl StateGuard<B>,
        restart: Restart<B::Request>,
    ) -> MpiResult<B::Request> {
        let mut handle = restart.handle;
        // Rule 8: a peek makes some MPIs deactivate a persistent request, so a plain one does its work.
        let request_state = if guard.is_polling {
            let native = self.start_native(guard, None)?;
            RequestState::Proxied { native, snapshot: self.take_snapshot(), post_error: None }
        } else {
            B::start_request(&mut handle)
                .inspect_err(|_| record_cancellation(guard, self.operation.index))?;
            RequestState::Native
        };
        Ok(self.track_for_program(guard, (handle, request_state), Some(restart)))
    }

    /// Starts the send of a blocking call, from `packed` if that is given.
    #[inline]
    pub fn start_blocking(
        mut self,
        guard: &mut impl StateGuard<B>,
        packed: Option<&[u8]>,
    ) -> MpiResult<StartedSend<B>> {
        let native = self.start_native(guard, packed)?;
        let (pattern, site) = (self.operation.transfer.to_pattern(), self.operation.site);
        let Some(snapshot) = self.take_snapshot() else {
            return Ok(StartedSend {
                pattern,
                site,
                request: native,
                operation: Some(self.operation),
            });
        };
        let (request, request_state) = guard.requests.choose_handle(native, Some(snapshot));
        guard.requests.insert(request, TrackedRequest::new(self.operation, request_state));
        Ok(StartedSend { pattern, site, request, operation: None })
    }

    /// Sends `packed`, and leaves it to complete by itself. A standard send may always be buffered.
    pub fn start_detached(self, guard: &mut impl StateGuard<B>, packed: Vec<u8>) -> MpiResult {
        let native = self.start_native(guard, Some(&packed))?;
        guard.detached.add_request(native, DetachedKind::Send(packed));
        record_detached(guard, &self.operation);
        Ok(())
    }
}

impl<B: MpiBackend> StartedSend<B> {
    #[inline]
    pub fn wait_until_complete(mut self, guard: &mut impl StateGuard<B>) -> MpiResult {
        let target = WaitTarget::for_message(self.site, Direction::Send, self.pattern);
        let Some(mut operation) = self.operation else {
            let target = WaitTarget { cause: Some(Perturbation::SyncSends), ..target };
            return wait_for_own_request(guard, self.request, target);
        };
        let request = &mut self.request;
        let result = block_until(guard, target, |guard, _| {
            guard.allow_callbacks(|| B::test_request(Origin::Program, request, None))
        });
        complete_operation(guard, &mut operation, None, self.site);
        result
    }
}

/// `MPI_Send` in each mode.
pub fn send<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    mode: SendMode,
    to: &MessageArguments<B>,
) -> CallResult {
    let mut send = OpenSend::begin(guard, caller, mode, to)?;
    if send.snapshot.is_some() || !(mode == SendMode::Buffered || can_block_natively(guard)) {
        return Ok(send.start_blocking(guard, None)?.wait_until_complete(guard)?);
    }
    let (site, pattern) = (send.operation.site, send.operation.transfer.to_pattern());
    let native_call = || B::send(to_native_mode(mode), &to.buffer, to.envelope);
    let result = match mode {
        SendMode::Buffered => guard.allow_callbacks(native_call),
        _ => call_natively(
            guard,
            caller,
            WaitTarget::for_message(site, Direction::Send, pattern),
            native_call,
        ),
    };
    match result {
        Ok(()) => complete_operation(guard, &mut send.operation, None, site),
        Err(_) => record_cancellation(guard, send.operation.index),
    }
    Ok(result?)
}

/// `MPI_Isend` in each mode.
pub fn isend<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    mode: SendMode,
    to: &MessageArguments<B>,
    request: B::Requests<'_>,
) -> CallResult {
    let mut send = OpenSend::begin(guard, caller, mode, to)?;
    let native = send.start_native(guard, None)?;
    if guard.has_unknown_import {
        request.set(0, native);
        return Ok(());
    }
    let binding = guard.requests.choose_handle(native, send.take_snapshot());
    request.set(0, send.track_for_program(guard, binding, None));
    Ok(())
}

/// `MPI_Pready` and its forms. Partitions match at their start, so only a delay is possible.
pub fn pready<B: MpiBackend>(guard: &mut impl StateGuard<B>, caller: B::Caller) -> CallResult {
    let call = begin_call(guard, caller);
    let point = admit_call(guard, call, ScopeKey::NONE);
    delay_send(guard, point);
    Err(CallError::Declined)
}
