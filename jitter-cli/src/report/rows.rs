//! The rows of a diagram: one for each operation, or in a trace without those, for each decision.

use jitter_analysis::execution::{Decision, Operation, OperationKind};
use jitter_trace::{DecisionKind, Rank, SiteId, Tag};

use super::calls::CallIndex;
use super::timeline::{DECISION_SPACING, LogicalTime, Timeline, has_only_decisions};

/// `page/model.js` has the same numbers.
#[derive(Clone, Copy)]
enum RowKind {
    Send,
    Receive,
    Probe,
    Collective,
    Cancelled,
    MatchDecision,
    CompletionDecision,
    PollDecision,
}

pub struct Row {
    kind: RowKind,
    pub site: SiteId,
    start: LogicalTime,
    end: Option<LogicalTime>,
    /// The other rank, the index of a collective, or the pick of a decision.
    peer: Option<u32>,
    tag: Option<Tag>,
    partner_time: Option<LogicalTime>,
    is_wildcard: bool,
}

/// The start time of each row of `rank`, in ascending order.
pub fn list_start_times(timeline: &Timeline, rank: Rank) -> impl Iterator<Item = LogicalTime> {
    let trace = &timeline.execution[rank];
    let decision_count = if has_only_decisions(trace) { trace.decisions.len() as u32 } else { 0 };
    let operation_times =
        trace.operations.iter().map(move |operation| timeline.get_step_time(rank, operation.start));
    operation_times.chain((0..decision_count).map(|index| DECISION_SPACING * index + 1))
}

impl Row {
    /// The row of `rank` at `index` in [`list_start_times`], where the time is `start`.
    pub fn new(timeline: &Timeline, rank: Rank, index: usize, start: LogicalTime) -> Self {
        let trace = &timeline.execution[rank];
        match trace.operations.get(index) {
            Some(operation) => Self::from_operation(timeline, rank, operation, start),
            None => Self::from_decision(&trace.decisions[index], start),
        }
    }

    fn from_operation(
        timeline: &Timeline,
        rank: Rank,
        operation: &Operation,
        start: LogicalTime,
    ) -> Self {
        let peer_rank = operation.peer().map(|peer| peer.0);
        let (kind, peer) = match operation.kind {
            OperationKind::Send(_) => (RowKind::Send, peer_rank),
            OperationKind::Receive => (RowKind::Receive, peer_rank),
            OperationKind::Probe => (RowKind::Probe, peer_rank),
            OperationKind::Collective { .. } => {
                (RowKind::Collective, operation.collective().map(|index| index.get()))
            }
            OperationKind::Cancelled => (RowKind::Cancelled, None),
        };
        Self {
            kind,
            site: operation.site,
            start,
            end: operation.completion.map(|step| timeline.get_step_time(rank, step)),
            peer,
            tag: operation.tag(),
            partner_time: timeline.get_partner_time(operation),
            is_wildcard: operation.is_wildcard(),
        }
    }

    fn from_decision(decision: &Decision, start: LogicalTime) -> Self {
        Self {
            kind: match decision.kind {
                DecisionKind::Match | DecisionKind::Probe => RowKind::MatchDecision,
                DecisionKind::Any => RowKind::CompletionDecision,
                DecisionKind::Poll => RowKind::PollDecision,
            },
            site: decision.site,
            start,
            end: Some(start),
            peer: decision.picks.first().copied(),
            tag: None,
            partner_time: None,
            is_wildcard: false,
        }
    }

    /// The fields as `decodeRun` in `page/model.js` reads them, with -1 for `None`.
    pub fn encode_fields(&self, rank: Rank, call: CallIndex) -> [i32; 9] {
        let Self { kind, start, end, peer, tag, partner_time, is_wildcard, .. } = *self;
        [
            Some(rank.0),
            Some(kind as u32),
            Some(call),
            Some(start),
            end,
            peer,
            tag,
            partner_time,
            Some(is_wildcard.into()),
        ]
        .map(|field| field.map_or(-1, u32::cast_signed))
    }
}
