//! Records operations and decisions in the trace, and keeps the message counts in step with them.

use jitter_trace::{
    DecisionKind, Envelope, Event, HeaderField, Pattern, Perturbation, PollMisses, Rank, SiteId,
};

use crate::backend::{Direction, MpiBackend};
use crate::quiescence::OpenTransfer;
use crate::recorder::OperationIndex;
use crate::requests::{MatchDecision, Operation, Role, Transfer};
use crate::state::RankState;

/// Records the start of a receive, or with `is_probe` of a probe that leaves its message queued.
#[inline]
pub fn record_post<B: MpiBackend>(
    state: &mut RankState<B>,
    transfer: &Transfer<B>,
    site: SiteId,
    is_probe: bool,
) -> OperationIndex {
    let Pattern { source, tag, .. } = transfer.to_pattern();
    let communicator = transfer.communicator.index;
    state.recorder.start_operation(Event::Post { site, communicator, source, tag, is_probe })
}

/// Counts a wildcard receive or blocking probe, and assigns its decision the next index.
#[inline(always)]
pub fn open_match_decision<B: MpiBackend>(
    state: &mut RankState<B>,
    is_in_scope: bool,
) -> MatchDecision {
    state.header.add(HeaderField::WildcardCount, 1);
    MatchDecision { index: state.scheduler.take_decision_index(DecisionKind::Match), is_in_scope }
}

/// Records that `operation`, a receive or probe, has `message`.
#[inline(always)]
pub fn record_match<B: MpiBackend>(
    state: &mut RankState<B>,
    operation: &mut Operation<B>,
    message: Envelope,
) {
    let Role::Receive { decision, is_matched, is_probe } = &mut operation.role else { return };
    *is_matched = true;
    let Envelope { source, tag, .. } = message;
    state.recorder.write_operation_event(operation.index, |age| Event::Matched {
        age,
        source,
        tag,
    });
    if state.is_polling && *is_probe {
        state.revealed_messages.insert(message);
    } else if state.is_polling {
        state.revealed_messages.remove(message);
        state.communicators.traffic.count_receipt(source);
        state.detector.message_balance -= 1;
    }
    if let Some(decision) = decision.take() {
        record_match_decision(state, decision, operation.site, source.0);
    }
}

#[inline(always)]
pub fn record_match_decision<B: MpiBackend>(
    state: &mut RankState<B>,
    decision: MatchDecision,
    site: SiteId,
    pick: u32,
) {
    if state.recorder.records_decisions() {
        state.recorder.write_event(Event::Decision {
            kind: DecisionKind::Match,
            index: decision.index,
            site,
            pick,
            misses: PollMisses::default(),
            has_more_picks: false,
            in_scope: decision.is_in_scope,
        });
    }
}

/// Records the success of a poll, or of an "any" or "some" call.
#[inline]
pub fn record_success<B: MpiBackend>(
    state: &mut RankState<B>,
    kind: DecisionKind,
    site: SiteId,
    in_scope: bool,
    picks: impl ExactSizeIterator<Item = u32>,
) {
    state.mark_progress();
    let (index, mut misses) = state.scheduler.count_success(kind, site);
    if state.recorder.records_decisions() {
        let pick_count = picks.len();
        for (position, pick) in picks.enumerate() {
            state.recorder.write_event(Event::Decision {
                kind,
                index,
                site,
                pick,
                misses: std::mem::take(&mut misses),
                has_more_picks: position + 1 < pick_count,
                in_scope,
            });
        }
    }
}

/// Records the success of a test, which has only its timing to decide.
#[inline]
pub fn record_test_success<B: MpiBackend>(state: &mut RankState<B>, site: SiteId) {
    record_success(state, DecisionKind::Poll, site, false, [0].into_iter());
}

/// Records that `operation` was cancelled, or that the MPI refused to start it.
pub fn record_cancellation<B: MpiBackend>(state: &mut RankState<B>, operation: OperationIndex) {
    state.recorder.write_operation_event(operation, |age| Event::Cancelled { age });
}

/// Counts a message to `destination` as in transit.
#[inline(always)]
pub fn count_send<B: MpiBackend>(state: &mut RankState<B>, destination: Rank) {
    state.communicators.traffic.count_send(destination);
    state.detector.message_balance += 1;
}

/// Records that this rank has made a call that `perturbation` can change, whether or not it is on.
#[inline(always)]
pub fn mark_applicable<B: MpiBackend>(state: &RankState<B>, perturbation: Perturbation) {
    state.header.insert_perturbation(HeaderField::ApplicablePerturbations, perturbation);
}

/// Records that `perturbation` has changed a call.
pub fn mark_applied<B: MpiBackend>(state: &RankState<B>, perturbation: Perturbation) {
    state.header.insert_perturbation(HeaderField::AppliedPerturbations, perturbation);
}

/// The description of a transfer for a deadlock proof.
pub fn describe_transfer<B: MpiBackend>(
    state: &RankState<B>,
    direction: Direction,
    pattern: Pattern,
) -> OpenTransfer {
    let peer_slot = pattern.source.and_then(|peer| state.communicators.traffic.find_slot(peer));
    OpenTransfer::new(direction, peer_slot, pattern.communicator, pattern.tag)
}

/// Records that `operation` continues where the layer cannot observe its completion.
pub fn record_detached<B: MpiBackend>(state: &mut RankState<B>, operation: &Operation<B>) {
    let transfer =
        describe_transfer(state, operation.get_direction(), operation.transfer.to_pattern());
    state.detached.add_transfer(transfer);
}
