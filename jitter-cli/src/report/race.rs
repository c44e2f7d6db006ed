//! Locates a finding's decisions in the failing run, and their counterparts in the passing one.

use jitter_analysis::execution::{Decision, Execution, Operation, OperationId};
use jitter_analysis::shrink::ExecutionPair;
use jitter_trace::DecisionKind;
use serde::Serialize;

use super::timeline::{Arrow, LogicalTime, Point, Timeline};
use crate::finding::RequiredDecision;
use crate::finding::explain::find_misses;
use crate::text::format_count;

const MAX_LISTED_PICKS: usize = 8;

/// A race in one run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RaceMark {
    position: Point,
    /// Whether the trace gives `position`, rather than only a bound on it.
    is_exact: bool,
    /// What the call did in this run.
    text: String,
    /// The message that it took.
    taken: Option<Arrow>,
    /// The message that it took in the other run, as that was delivered in this one.
    alternative: Option<Arrow>,
}

impl RaceMark {
    /// The times of the decision and of both sends.
    pub fn list_times(&self) -> impl Iterator<Item = LogicalTime> {
        let send_times = self.taken.iter().chain(&self.alternative).map(Arrow::get_send_time);
        send_times.chain([self.position.1])
    }
}

/// One run, and the racing rank's decision in it.
#[derive(Clone, Copy)]
struct RaceSide<'a> {
    timeline: &'a Timeline<'a>,
    decision: Option<&'a Decision>,
}

impl RaceSide<'_> {
    fn find_matched_send(self, race: &RequiredDecision) -> Option<OperationId> {
        let receive = OperationId { rank: race.rank, index: self.decision?.operation? };
        self.timeline.execution.find_matched_send(receive)
    }
}

/// The marks of `race` in the passing and in the failing run.
pub fn mark_race(
    race: &RequiredDecision,
    pair: ExecutionPair,
    passing: Option<&Timeline>,
    failing: &Timeline,
) -> (Option<RaceMark>, Option<RaceMark>) {
    let RequiredDecision { job, rank, kind, index, is_timing } = *race;
    let Some(trace) = failing.execution.get_rank(rank) else { return (None, None) };
    let failing = RaceSide { timeline: failing, decision: trace.find_decision(kind, index) };
    let passing = passing.and_then(|timeline| {
        let trace = timeline.execution.get_rank(rank)?;
        let decision = if is_timing {
            trace.find_decision(kind, index)
        } else {
            pair.find_counterpart(job, rank, kind, index)
        };
        Some(RaceSide { timeline, decision })
    });
    (
        passing.and_then(|passing| mark_side(race, passing, Some(failing))),
        mark_side(race, failing, passing),
    )
}

fn format_misses(miss_count: u32) -> String {
    match miss_count {
        0 => "succeeded at once".into(),
        _ => format!("heard “not yet” {}", format_count(miss_count, "time")),
    }
}

fn mark_side(
    race: &RequiredDecision,
    side: RaceSide,
    other_side: Option<RaceSide>,
) -> Option<RaceMark> {
    let RaceSide { timeline, decision } = side;
    let rank = race.rank;
    let alternative = other_side.and_then(|other| {
        let send = find_corresponding_send(
            other.timeline.execution,
            other.find_matched_send(race)?,
            timeline.execution,
        )?;
        Some(timeline.get_arrow(send))
    });
    let Some(decision) = decision else {
        if !race.is_timing {
            return None;
        }
        // Misses that no success followed are counted, but have no position among the steps.
        let misses = find_misses(&timeline.execution[rank], race.kind, race.index)?;
        let end_time = timeline.get_end_time(rank);
        let time = alternative.map_or(end_time, |arrow| end_time.min(arrow.get_send_time() + 1));
        let text = format_misses(misses.count);
        return Some(RaceMark {
            position: (rank, time),
            is_exact: false,
            text,
            taken: None,
            alternative,
        });
    };
    let picks = decision
        .picks
        .iter()
        .take(MAX_LISTED_PICKS)
        .map(u32::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    Some(RaceMark {
        position: (rank, timeline.get_decision_time(rank, decision)),
        is_exact: true,
        text: match decision.kind {
            _ if race.is_timing => format_misses(decision.misses.count),
            DecisionKind::Any if decision.picks.len() > 1 => format!("completed requests {picks}"),
            DecisionKind::Any => format!("completed request {picks}"),
            _ => format!("took rank {picks}’s message"),
        },
        taken: side.find_matched_send(race).map(|send| timeline.get_arrow(send)),
        alternative: if race.is_timing { None } else { alternative },
    })
}

/// The send in `target` that corresponds to `send` in `source`: the one of the same rank with the
/// same envelope and the same number of such sends before it.
fn find_corresponding_send(
    source: &Execution,
    send: OperationId,
    target: &Execution,
) -> Option<OperationId> {
    let get_envelope = |execution: &Execution, operation: &Operation| {
        operation
            .is_send()
            .then(|| (execution.get_communicator(operation), operation.peer(), operation.tag()))
    };
    let envelope = get_envelope(source, &source[send]);
    let earlier_operations = &source[send.rank].operations[..send.index.as_usize()];
    let occurrence = earlier_operations
        .iter()
        .filter(|operation| get_envelope(source, operation) == envelope)
        .count();
    let (index, _) = (target.get_rank(send.rank)?.enumerate_operations())
        .filter(|(_, operation)| get_envelope(target, operation) == envelope)
        .nth(occurrence)?;
    Some(OperationId { index, ..send })
}
