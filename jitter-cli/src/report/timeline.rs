//! Logical time for one job (Lamport, 1978): a step follows its rank's previous one, and whatever
//! it waited for. Traces hold no wall-clock time.

use jitter_analysis::execution::{
    Decision, Execution, Operation, OperationId, OperationKind, RankExecution, StepIndex,
};
use jitter_analysis::happens_before::{Semantics, traverse};
use jitter_trace::{Rank, SendMode};
use serde::Serialize;

/// Counted from 1.
pub type LogicalTime = u32;
/// A position in a diagram.
pub type Point = (Rank, LogicalTime);

/// In a trace without operations, consecutive decisions are this far apart.
pub const DECISION_SPACING: LogicalTime = 2;

/// A message, from its send to its receive.
#[derive(Clone, Copy, Serialize)]
pub struct Arrow {
    pub from: Point,
    /// `None` if no receive of it completed.
    pub to: Option<Point>,
}

impl Arrow {
    pub fn get_send_time(&self) -> LogicalTime {
        self.from.1
    }
}

pub fn has_only_decisions(trace: &RankExecution) -> bool {
    trace.operations.is_empty()
}

pub struct Timeline<'a> {
    pub execution: &'a Execution,
    /// By rank and step.
    step_times: Vec<Vec<LogicalTime>>,
    /// By rank.
    end_times: Vec<LogicalTime>,
}

/// Whether the completion of `operation` waits for the start of its partner.
fn waits_for_partner(operation: &Operation) -> bool {
    operation.is_receive_or_probe()
        || matches!(
            operation.kind,
            OperationKind::Send(SendMode::Synchronous | SendMode::MadeSynchronous)
        )
}

fn compute_step_times(execution: &Execution) -> Vec<Vec<LogicalTime>> {
    let get_next_time = |times: &[LogicalTime]| times.last().map_or(1, |last| last + 1);
    let mut step_times = vec![Vec::new(); execution.ranks.len()];
    // For each collective, the latest start among the members that have started it.
    let mut latest_starts = vec![0; execution.collective_count()];
    traverse(execution, Semantics::WEAKEST, |rank, step| {
        let operation = &execution[rank][step.operation()];
        let mut time = get_next_time(&step_times[rank.as_usize()]);
        if let Some(collective) = operation.collective() {
            let latest_start = &mut latest_starts[collective.as_usize()];
            if step.is_completion() {
                time = time.max(*latest_start + 1);
            } else {
                *latest_start = time.max(*latest_start);
            }
        } else if step.is_completion()
            && waits_for_partner(operation)
            && let Some(partner) = operation.partner()
            && let Some(start_time) =
                step_times[partner.rank.as_usize()].get(execution[partner].start.as_usize())
        {
            time = time.max(start_time + 1);
        }
        step_times[rank.as_usize()].push(time);
    });
    // The traversal can stall where threads or lost events make the order inconsistent.
    for (times, trace) in step_times.iter_mut().zip(&execution.ranks) {
        times.extend((get_next_time(times)..).take(trace.steps.len() - times.len()));
    }
    step_times
}

impl<'a> Timeline<'a> {
    pub fn new(execution: &'a Execution) -> Self {
        let timeline =
            Self { execution, step_times: compute_step_times(execution), end_times: Vec::new() };
        let end_times = execution.enumerate_ranks().map(|(rank, trace)| {
            let decisions_end = DECISION_SPACING * trace.decisions.len() as u32;
            let last_time =
                timeline.step_times[rank.as_usize()].last().copied().unwrap_or(decisions_end);
            // A rank can die in a receive that has matched, which leaves no completion step.
            let incomplete =
                trace.operations.iter().filter(|operation| operation.completion.is_none());
            incomplete
                .filter_map(|operation| timeline.get_arrival_time(operation))
                .fold(last_time, u32::max)
                + 1
        });
        Self { end_times: end_times.collect(), ..timeline }
    }

    /// `step` must be a step of `rank`.
    pub fn get_step_time(&self, rank: Rank, step: StepIndex) -> LogicalTime {
        self.step_times[rank.as_usize()][step.as_usize()]
    }

    /// The time just after the last step of `rank`.
    pub fn get_end_time(&self, rank: Rank) -> LogicalTime {
        self.end_times[rank.as_usize()]
    }

    /// The end time of the last rank.
    pub fn get_length(&self) -> LogicalTime {
        self.end_times.iter().copied().max().unwrap_or(1)
    }

    /// When the program learned the outcome of `decision`, or else when that was made.
    pub fn get_decision_time(&self, rank: Rank, decision: &Decision) -> LogicalTime {
        let operation = decision.operation.map(|index| &self.execution[rank][index]);
        let step = match operation.and_then(|operation| operation.completion) {
            Some(completion) => completion.as_usize(),
            None => decision.next_step.as_usize().saturating_sub(1),
        };
        let end_time = self.get_end_time(rank);
        let step_time = self.step_times[rank.as_usize()].get(step).copied().unwrap_or(end_time);
        let arrival_time = operation.and_then(|operation| self.get_arrival_time(operation));
        step_time.max(arrival_time.unwrap_or(0)).min(end_time)
    }

    /// The earliest time at which a receive or probe can have had its message.
    fn get_arrival_time(&self, operation: &Operation) -> Option<LogicalTime> {
        operation.is_receive_or_probe().then_some(self.get_partner_time(operation)? + 1)
    }

    /// The time at the other end of the message of `operation`.
    pub fn get_partner_time(&self, operation: &Operation) -> Option<LogicalTime> {
        let partner = operation.partner()?;
        let step = match operation.kind {
            OperationKind::Send(_) => self.execution[partner].completion?,
            OperationKind::Receive | OperationKind::Probe => self.execution[partner].start,
            OperationKind::Collective { .. } | OperationKind::Cancelled => return None,
        };
        Some(self.get_step_time(partner.rank, step))
    }

    pub fn get_arrow(&self, send: OperationId) -> Arrow {
        let operation = &self.execution[send];
        Arrow {
            from: (send.rank, self.get_step_time(send.rank, operation.start)),
            to: operation.peer().zip(self.get_partner_time(operation)),
        }
    }
}
