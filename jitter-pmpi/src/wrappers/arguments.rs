//! A call's arguments in the types of the core.

use std::cell::Cell;

use jitter_core::backend::RawEnvelope;
use jitter_core::calls::{CallError, CallResult, MessageArguments, SendReceiveArguments};
use jitter_mpi_sys::{Communicator, RawCall, parameter};

use crate::backend::{NativeMpi, NativeRequests, NativeStatuses};

#[inline(always)]
pub fn get_envelope(call: &RawCall) -> RawEnvelope<Communicator> {
    RawEnvelope {
        peer: call.get(parameter::peer),
        tag: call.get(parameter::tag),
        communicator: call.get(parameter::communicator),
    }
}

/// The only message of a point-to-point call, or the send half of a send-receive.
#[inline(always)]
pub fn get_message(call: &RawCall) -> MessageArguments<NativeMpi> {
    MessageArguments { buffer: call.get_buffer(), envelope: get_envelope(call) }
}

#[inline(always)]
pub fn get_send_receive(call: &RawCall) -> SendReceiveArguments<NativeMpi> {
    let to = get_message(call);
    let envelope = RawEnvelope {
        peer: call.get(parameter::source),
        tag: call.get(parameter::receive_tag),
        ..to.envelope
    };
    let from = MessageArguments { buffer: call.get_receive_buffer(), envelope };
    SendReceiveArguments { to, from, is_replace: call.find(parameter::receive_buffer).is_none() }
}

#[inline(always)]
pub fn get_requests(call: &RawCall) -> CallResult<NativeRequests<'_>> {
    call.get_requests().map(NativeRequests).ok_or(CallError::Declined)
}

/// `None` if the program ignores them.
#[inline(always)]
pub fn get_statuses(call: &RawCall) -> CallResult<Option<NativeStatuses<'_>>> {
    Ok(call.get_statuses().ok_or(CallError::Declined)?.map(NativeStatuses))
}

#[inline(always)]
pub fn get_flag(call: &RawCall) -> CallResult<&Cell<i32>> {
    call.get_output(parameter::flag).ok_or(CallError::Declined)
}
