//! The fast path of blocking sends and receives.

use jitter_trace::{Pattern, SiteId};

use super::start::{
    can_skip_general_path, count_standard_send, create_operation, open_recorded_wildcard,
    try_skip_call,
};
use crate::admission::find_call_site;
use crate::backend::{MpiBackend, MpiResult, Origin, RawStatus, SendMode};
use crate::calls::{MessageArguments, UNSET_STATUS, prepare_call};
use crate::completion::complete_operation;
use crate::progress::{WaitTarget, block_until, spin_briefly};
use crate::requests::{Operation, Role};
use crate::state::StateGuard;

/// `MPI_Recv` of a recorded wildcard. `None` if its communicator is foreign.
#[inline(always)]
pub fn record_recv<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    from: &MessageArguments<B>,
    status: Option<B::Statuses<'_>>,
) -> Option<MpiResult> {
    let mut storage = [UNSET_STATUS];
    let status = B::view_statuses(status, &mut storage);
    let mut operation = open_recorded_wildcard(guard, caller, from)?;
    let MessageArguments { buffer, envelope } = *from;
    let result = guard.unlocked(move || B::recv(Origin::Program, &buffer, envelope, Some(status)));
    let site = operation.site;
    complete_operation(guard, &mut operation, Some(status), site);
    Some(result)
}

/// `MPI_Send`, `MPI_Recv` or `MPI_Sendrecv`, whichever has these halves. They share a communicator.
///
/// A rank that samples must poll while it waits, so it starts the nonblocking forms. For a receive,
/// that also saves the MPI from queueing and copying the message, as it would for a probe. A
/// wildcard receive takes the general path, which records its source before a truncation can end
/// the job.
#[inline(always)]
pub fn try_blocking_transfer<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    to: Option<&MessageArguments<B>>,
    from: Option<&MessageArguments<B>>,
    status: Option<B::Statuses<'_>>,
) -> Option<MpiResult> {
    let has_named_peer =
        |half: Option<&MessageArguments<B>>| half.is_none_or(|half| half.envelope.peer >= 0);
    if !(has_named_peer(to) && has_named_peer(from) && can_skip_general_path(guard)) {
        return None;
    }
    let communicator = guard.find_communicator(to.or(from)?.envelope.communicator)?;
    if let Some(to) = to {
        try_skip_call(guard, caller, to.envelope)?;
    }
    let receive = match from {
        Some(from) => Some((from, B::irecv(Origin::Program, &from.buffer, from.envelope))),
        None => None,
    };
    let mut send = None;
    let mut send_result = Ok(());
    if let Some(to) = to {
        match B::isend(SendMode::Standard, &to.buffer, to.envelope) {
            Ok(request) => {
                count_standard_send(guard, &communicator, to.envelope.peer);
                let role = Role::new_send(SendMode::Standard);
                send = Some((
                    request,
                    create_operation(role, to, communicator.clone(), SiteId::default()),
                ));
            }
            Err(code) => send_result = Err(code),
        }
    }
    let mut receive_result = Ok(());
    match receive {
        Some((from, Ok(request))) => {
            let mut storage = [RawStatus::default()];
            let status = B::view_statuses(status, &mut storage);
            let operation =
                create_operation(Role::new_receive(None), from, communicator, SiteId::default());
            let pending_send = send.as_ref().map(|(_, operation)| operation);
            receive_result =
                wait_for_half(guard, caller, request, operation, pending_send, Some(status));
        }
        Some((_, Err(code))) => receive_result = Err(code),
        None => {}
    }
    if let Some((request, operation)) = send {
        send_result = wait_for_half(guard, caller, request, operation, None, None);
    }
    Some(receive_result.and(send_result))
}

#[inline(always)]
fn wait_for_half<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    mut request: B::Request,
    mut operation: Operation<B>,
    pending_send: Option<&Operation<B>>,
    status: Option<B::Statuses<'_>>,
) -> MpiResult {
    let Some(result) =
        spin_briefly(guard, || B::test_request(Origin::Program, &mut request, status))
    else {
        let pending_send = pending_send.map(|send| send.transfer.to_pattern());
        return block_for_half(guard, caller, request, operation, pending_send, status);
    };
    complete_operation(guard, &mut operation, status, SiteId::default());
    result
}

/// A wait that lasts is published, with the capacity of every open receive.
#[cold]
#[inline(never)]
fn block_for_half<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    mut request: B::Request,
    mut operation: Operation<B>,
    pending_send: Option<Pattern>,
    status: Option<B::Statuses<'_>>,
) -> MpiResult {
    prepare_call(guard);
    let (receive_bytes, site) =
        (operation.measure_receive_bytes(), find_call_site(guard, caller).site.id);
    let target =
        WaitTarget::for_message(site, operation.get_direction(), operation.transfer.to_pattern());
    let target = WaitTarget { pending_send: pending_send.as_ref(), ..target };
    guard.requests.totals.receive_bytes += receive_bytes;
    let result =
        block_until(guard, target, |_, _| B::test_request(Origin::Program, &mut request, status));
    guard.requests.totals.receive_bytes -= receive_bytes;
    complete_operation(guard, &mut operation, status, site);
    result
}
