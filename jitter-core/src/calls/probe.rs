//! The four probes (MPI 4.1, 3.8).

use jitter_trace::{DecisionKind, HeaderField, Pattern, SiteId};

use super::outcome::CallResult;
use super::receive::{OpenReceive, ReceiveKind};
use super::transfer::{require_observable, validate_probe};
use crate::admission::{
    ScopeKey, admit_poll, begin_call, can_suspend_poll, find_call_site, register_rotating_poll,
    resume_poll, suspend_poll,
};
use crate::backend::{Direction, MpiBackend, RawEnvelope, RawStatus, StatusArray};
use crate::completion::complete_operation;
use crate::matching::{MessageQueue, PendingReceive};
use crate::progress::{ProgramPoll, WaitTarget, answer_poll, post_all_deferred};
use crate::recording::{record_match, record_post, record_success};
use crate::requests::{Operation, Role, Transfer};
use crate::scheduler::PendingDecision;
use crate::state::{PollKey, RankState, StateGuard};

/// What a probe does with its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    /// `MPI_Probe` and `MPI_Iprobe` leave it queued.
    Plain,
    /// `MPI_Mprobe` and `MPI_Improbe` take it, as a receive does.
    Matched,
}

fn get_decision_kind(pattern: Pattern) -> DecisionKind {
    if pattern.source.is_none() { DecisionKind::Probe } else { DecisionKind::Poll }
}

/// `MPI_Probe` and `MPI_Mprobe`.
pub fn probe<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    kind: ProbeKind,
    from: RawEnvelope<B::Communicator>,
    status: Option<B::Statuses<'_>>,
) -> CallResult {
    require_observable(guard, from.peer)?;
    let transfer = validate_probe(guard, from)?;
    let located_call = begin_call(guard, B::get_caller(call));
    let kind =
        if kind == ProbeKind::Plain { ReceiveKind::Probe } else { ReceiveKind::MatchedProbe };
    let mut receive = OpenReceive::new(guard, located_call, transfer, kind);
    if !guard.is_polling {
        return Ok(receive.observe_natively(guard, call, status)?);
    }
    let from = receive.await_message(guard, None);
    let result = guard.allow_callbacks(|| B::forward_probe(call, from));
    receive.complete(guard);
    Ok(result?)
}

/// `MPI_Iprobe` and `MPI_Improbe`. Returns the flag. A hold answers "not yet", and continues in
/// the next call.
pub fn iprobe<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    probe_kind: ProbeKind,
    from: RawEnvelope<B::Communicator>,
    status: Option<B::Statuses<'_>>,
) -> CallResult<bool> {
    let mut storage = [RawStatus::default()];
    let status = B::view_statuses(status, &mut storage);
    let transfer = validate_probe(guard, from)?;
    let (pattern, located_call) =
        (transfer.to_pattern(), find_call_site(guard, B::get_caller(call)));
    let (kind, site) = (get_decision_kind(pattern), located_call.site.id);

    let point = admit_poll(guard, located_call, ScopeKey::new(from.tag, from.communicator));
    let must_succeed = guard.revealed_messages.has_match(&pattern);
    let answer = guard.scheduler.choose_answer(kind, point).restrict_denial(|| !must_succeed);
    let may_hold = can_suspend_poll(guard);
    let point = point.filter(|_| guard.config().recv.probes);
    let mut receive = PendingReceive { pattern, decision: PendingDecision::NATIVE };
    let mut rotating_poll = None;
    if kind == DecisionKind::Probe {
        receive.decision = resume_poll(guard, PollKey::Probe(pattern), kind, point);
    } else if let Some(point) = point.filter(|_| !must_succeed) {
        rotating_poll = register_rotating_poll(guard, pattern, point);
    }

    let target = WaitTarget::for_message(site, Direction::Receive, pattern);
    // Rule 6: the deferred receives before a probe that must succeed have to decide now.
    let poll = ProgramPoll { kind, answer, target, must_decide: must_succeed };
    let result = answer_poll(guard, poll, |guard, context| {
        let RankState { matcher, scheduler, communicators, threads, .. } = &mut **guard;
        if let Some(poll) = rotating_poll {
            let is_ready = communicators.probe_message(pattern).is_some();
            if threads.current.rotation.must_miss(scheduler, poll, is_ready, context) {
                return None;
            }
        }
        let mut from = from;
        if !(receive.decision.is_native() && matcher.is_empty()) {
            context.must_decide |= !may_hold && receive.decision.get_forced_pick().is_none();
            match matcher.find_message(&mut receive, scheduler, communicators, context) {
                Some(message) => from = transfer.communicator.to_arguments(message.into())?,
                // The MPI is to report the error to the program's own probe.
                None if std::mem::take(&mut communicators.has_probe_failed) => {
                    post_all_deferred(guard)
                }
                None => return None,
            }
        }
        guard.allow_callbacks(move || B::forward_iprobe(call, from, status))
    });
    let Some(result) = result else {
        suspend_poll(guard, PollKey::Probe(pattern), receive.decision);
        return Ok(false);
    };
    result?;
    finish_iprobe(guard, transfer, probe_kind, status, site, point.is_some());
    Ok(true)
}

/// Records the message that a nonblocking probe has found.
pub fn finish_iprobe<B: MpiBackend>(
    state: &mut RankState<B>,
    transfer: Transfer<B>,
    probe_kind: ProbeKind,
    status: B::Statuses<'_>,
    site: SiteId,
    is_in_scope: bool,
) {
    let Some(message) = transfer.communicator.to_envelope(status.get_source_and_tag()) else {
        return;
    };
    let (kind, is_probe) =
        (get_decision_kind(transfer.to_pattern()), probe_kind == ProbeKind::Plain);
    let mut pick = 0;
    if kind == DecisionKind::Probe {
        state.header.add(HeaderField::WildcardCount, 1);
        pick = message.source.0;
    }
    let index = record_post(state, &transfer, site, is_probe);
    let role = Role::Receive { decision: None, is_matched: false, is_probe };
    let mut operation = Operation { role, transfer, site, index };
    record_match(state, &mut operation, message);
    record_success(state, kind, site, is_in_scope, [pick].into_iter());
    complete_operation(state, &mut operation, None, site);
}
