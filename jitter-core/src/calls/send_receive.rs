//! `MPI_Sendrecv` and `MPI_Isendrecv`, each with its `_replace` form (MPI 4.1, 3.10).

use jitter_trace::{CallPoint, HeaderField, SiteId};

use super::native::require_tracking;
use super::outcome::{CallError, CallResult};
use super::receive::{OpenReceive, ReceiveKind};
use super::send::{OpenSend, admit_send};
use super::transfer::{MessageArguments, require_observable, validate_half};
use crate::admission::{LocatedCall, begin_call};
use crate::backend::{Direction, MpiBackend, Origin, RequestArray, SendMode};
use crate::fault::Fault;
use crate::progress::{WaitTarget, call_natively, flush_deferred};
use crate::requests::Transfer;
use crate::state::{RankState, StateGuard};

/// A call that has to send a copy stays native above this size.
const MAX_COPY_BYTES: u64 = 64 << 20;

/// The arguments of a send-receive.
pub struct SendReceiveArguments<B: MpiBackend> {
    /// The send half.
    pub to: MessageArguments<B>,
    /// The receive half.
    pub from: MessageArguments<B>,
    /// Whether both use one buffer.
    pub is_replace: bool,
}

/// A call with at least one half whose peer is not `MPI_PROC_NULL`.
struct Halves<B: MpiBackend> {
    call: LocatedCall<B>,
    send_point: Option<CallPoint>,
    to: Option<Transfer<B>>,
    from: Option<Transfer<B>>,
}

impl<B: MpiBackend> Halves<B> {
    fn begin(
        guard: &mut impl StateGuard<B>,
        call: &B::Call,
        arguments: &SendReceiveArguments<B>,
    ) -> CallResult<Self> {
        require_observable(guard, arguments.from.envelope.peer)?;
        let call = begin_call(guard, B::get_caller(call));
        let send_point = admit_send(guard, call, arguments.to.envelope);
        let to = validate_half(guard, Direction::Send, &arguments.to)?;
        let from = validate_half(guard, Direction::Receive, &arguments.from)?;
        if to.is_none() && from.is_none() {
            return Err(CallError::Declined);
        }
        Ok(Self { call, send_point, to, from })
    }

    /// A copy of the data to send. The outer `None` means that it cannot be copied.
    fn copy_send_data(&self) -> Option<Option<Vec<u8>>> {
        match &self.to {
            Some(to) => B::pack_buffer(&to.buffer, MAX_COPY_BYTES).map(Some),
            None => Some(None),
        }
    }

    fn record_halves(
        self,
        state: &mut RankState<B>,
        kind: ReceiveKind,
    ) -> (Option<OpenSend<B>>, Option<OpenReceive<B>>) {
        let site = self.call.site.id;
        let send =
            self.to.map(|to| OpenSend::new(state, to, SendMode::Standard, site, self.send_point));
        (send, self.from.map(|from| OpenReceive::new(state, self.call, from, kind)))
    }

    /// Records a call that is made natively, and returns its receive.
    fn record_unsplit(
        mut self,
        guard: &mut impl StateGuard<B>,
        kind: ReceiveKind,
    ) -> Option<OpenReceive<B>> {
        let site = self.call.site.id;
        self.send_point = None;
        let (_, receive) = self.record_halves(guard, kind);
        flush_deferred(guard, site);
        let is_uncontrolled = receive.as_ref().is_some_and(OpenReceive::is_in_scope);
        guard.header.add(HeaderField::UncontrolledCount, is_uncontrolled.into());
        receive
    }
}

fn forward_natively<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    site: SiteId,
) -> CallResult {
    Ok(call_natively(guard, B::get_caller(call), WaitTarget::new(site), || B::forward(call))?)
}

/// `MPI_Sendrecv` and `MPI_Sendrecv_replace`.
pub fn sendrecv<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    arguments: &SendReceiveArguments<B>,
    status: Option<B::Statuses<'_>>,
) -> CallResult {
    let halves = Halves::begin(guard, call, arguments)?;
    let send_data = match guard.is_polling {
        // Without polling, splitting the call gains nothing.
        false => None,
        true if arguments.is_replace && !Fault::ReplaceWithoutSnapshot.is_injected() => {
            halves.copy_send_data()
        }
        true => Some(None),
    };
    let Some(packed) = send_data else {
        let site = halves.call.site.id;
        return match halves.record_unsplit(guard, ReceiveKind::Blocking) {
            Some(receive) => Ok(receive.observe_natively(guard, call, status)?),
            None => forward_natively(guard, call, site),
        };
    };
    let (send, receive) = halves.record_halves(guard, ReceiveKind::Blocking);
    let send = send.map(|send| send.start_blocking(guard, packed.as_deref())).transpose()?;
    let receive_result = match receive {
        Some(receive) => {
            receive.receive_blocking(guard, send.as_ref().map(|send| &send.pattern), status)
        }
        // The MPI fills in the status of a receive from `MPI_PROC_NULL`.
        None => B::recv(Origin::Layer, &arguments.from.buffer, arguments.from.envelope, status),
    };
    let send_result = send.map_or(Ok(()), |send| send.wait_until_complete(guard));
    Ok(receive_result.and(send_result)?)
}

/// `MPI_Isendrecv` and `MPI_Isendrecv_replace`. The program's request is that of the receive.
pub fn isendrecv<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    arguments: &SendReceiveArguments<B>,
    request: B::Requests<'_>,
) -> CallResult {
    require_tracking(guard)?;
    let halves = Halves { send_point: None, ..Halves::begin(guard, call, arguments)? };
    let Some(packed) = halves.copy_send_data() else {
        let site = halves.call.site.id;
        halves.record_unsplit(guard, ReceiveKind::Nonblocking);
        return forward_natively(guard, call, site);
    };
    let (send, receive) = halves.record_halves(guard, ReceiveKind::Nonblocking);
    if let Some((send, packed)) = send.zip(packed) {
        send.start_detached(guard, packed)?;
    }
    let handle = match receive {
        Some(receive) => receive.start_nonblocking(guard, None)?,
        None => B::irecv(Origin::Layer, &arguments.from.buffer, arguments.from.envelope)?,
    };
    request.set(0, handle);
    Ok(())
}
