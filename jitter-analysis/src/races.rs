//! The other messages and requests that each decision could have taken.
//!
//! A message could have matched a wildcard receive unless the receive's completion happens before
//! its send. Vector clocks decide that in linear time. They omit a few edges, so [`find_races`] may
//! report too many races, never too few; [`Race::is_feasible`] is the precise test.

use std::collections::VecDeque;

use jitter_trace::{DecisionKind, Rank};
use rustc_hash::FxHashMap;

use crate::execution::{
    Candidate, ChannelKey, Decision, Execution, OperationId, OperationIndex, OperationKind,
    RankExecution, StepIndex,
};
use crate::happens_before::{DependentSet, must_match_after, traverse_with_clocks};

/// The number of ranks that one traversal keeps clocks for.
const MAX_CLOCK_WIDTH: usize = 256;

/// Another outcome for a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Race {
    /// The deciding rank.
    pub rank: Rank,
    /// The decision's position in [`RankExecution::decisions`].
    pub decision_position: u32,
    /// The other source or array index.
    pub pick: u32,
    /// The other send, on rank `pick`; or the other request, on the deciding rank.
    operation: OperationIndex,
}

impl Race {
    /// The decision that could have had another outcome.
    #[inline]
    pub fn get_decision(self, execution: &Execution) -> &Decision {
        &execution[self.rank].decisions[self.decision_position as usize]
    }

    /// The send or request that the decision could have taken.
    #[inline]
    pub fn get_alternative(self, execution: &Execution) -> OperationId {
        let picks_source = self.get_decision(execution).kind.picks_source();
        let rank = if picks_source { Rank(self.pick) } else { self.rank };
        OperationId { rank, index: self.operation }
    }

    /// Whether the other outcome can happen, given the `dependents` of the decision.
    pub fn is_feasible(self, execution: &Execution, dependents: &DependentSet) -> bool {
        let decision = self.get_decision(execution);
        let alternative = self.get_alternative(execution);
        let Some(receive_index) = decision.operation.filter(|_| decision.kind.picks_source())
        else {
            return !dependents.contains_operation(alternative);
        };
        let send = &execution[alternative];
        if dependents.contains_step(alternative.rank, send.start) {
            return false;
        }
        // No earlier receive that is still unmatched may have priority.
        let receiver = &execution[self.rank];
        let receive = receiver[receive_index].with_match(alternative, send.tag());
        !receiver.enumerate_operations().take(receive_index.as_usize()).any(|(index, earlier)| {
            let is_unmatched = earlier.partner().is_none()
                || dependents.contains_operation(OperationId { rank: self.rank, index });
            is_unmatched && must_match_after(execution, earlier, &receive)
        })
    }
}

/// Calls `report_race` with at most `max_per_decision` races for each decision of `execution`.
pub fn find_races(
    execution: &Execution,
    max_per_decision: usize,
    mut report_race: impl FnMut(Race),
) {
    let has_decided_operation =
        |rank: &RankExecution| rank.decisions.iter().any(|decision| decision.operation.is_some());
    let deciding_ranks: Vec<Rank> = execution
        .enumerate_ranks()
        .filter_map(|(rank, rank_execution)| has_decided_operation(rank_execution).then_some(rank))
        .collect();
    let frontiers = compute_frontiers(execution, &deciding_ranks);
    let finder = RaceFinder { execution, frontiers, max_per_decision };
    let mut queues = build_wildcard_queues(execution);
    for rank in deciding_ranks {
        finder.find_message_races(rank, &mut queues[rank.as_usize()], &mut report_race);
        finder.find_request_races(rank, &mut report_race);
    }
}

/// For each send to one of `destinations`, by rank and operation, the first step of the destination
/// that does not happen before it.
fn compute_frontiers(execution: &Execution, destinations: &[Rank]) -> Vec<Vec<StepIndex>> {
    let create_row = |rank: &RankExecution| vec![StepIndex::new(0); rank.operations.len()];
    let mut frontiers: Vec<_> = execution.ranks.iter().map(create_row).collect();
    for batch in destinations.chunks(MAX_CLOCK_WIDTH) {
        traverse_with_clocks(execution, batch, |rank, step, clock| {
            let operation = &execution[rank][step.operation()];
            if operation.is_send()
                && !step.is_completion()
                && let Some(destination) = operation.peer()
                && let Some(frontier) = clock.get_frontier(destination)
            {
                frontiers[rank.as_usize()][step.operation().as_usize()] = frontier;
            }
        });
    }
    frontiers
}

/// The sends of one source that match a wildcard pattern, and that no earlier receive took.
struct SourceQueue {
    source: Rank,
    sends: VecDeque<OperationIndex>,
}

/// One rank's source queues, for each communicator and tag that its wildcards were posted with.
type WildcardQueues = FxHashMap<ChannelKey, Vec<SourceQueue>>;

fn build_wildcard_queues(execution: &Execution) -> Vec<WildcardQueues> {
    let create_empty_queues = |rank: &RankExecution| {
        let mut queues = WildcardQueues::default();
        // Not `collect`, which would reserve an entry for each wildcard.
        for wildcard in rank.operations.iter().filter(|operation| operation.is_wildcard()) {
            queues.entry(wildcard.get_channel_key(wildcard.posted_tag())).or_default();
        }
        queues
    };
    let mut queues_by_rank: Vec<_> = execution.ranks.iter().map(create_empty_queues).collect();
    for (source, sender) in execution.enumerate_ranks() {
        for (index, send) in sender.enumerate_operations() {
            let Some(destination) = send.peer().filter(|_| send.is_send()) else { continue };
            for tag in [send.tag(), None] {
                let key = send.get_channel_key(tag);
                let Some(queues) = queues_by_rank[destination.as_usize()].get_mut(&key) else {
                    continue;
                };
                match queues.last_mut() {
                    Some(queue) if queue.source == source => queue.sends.push_back(index),
                    _ => queues.push(SourceQueue { source, sends: [index].into() }),
                }
            }
        }
    }
    queues_by_rank
}

struct RaceFinder<'a> {
    execution: &'a Execution,
    frontiers: Vec<Vec<StepIndex>>,
    max_per_decision: usize,
}

impl RaceFinder<'_> {
    /// Whether `send` can start before `step` of its destination.
    #[inline]
    fn can_precede(&self, send: OperationId, step: StepIndex) -> bool {
        self.frontiers[send.rank.as_usize()][send.index.as_usize()] <= step
    }

    /// Drops the sends that a receive before `receive` took, and returns the first that remains.
    #[inline]
    fn advance_queue(
        &self,
        queue: &mut SourceQueue,
        receive: OperationIndex,
    ) -> Option<OperationId> {
        loop {
            let send = OperationId { rank: queue.source, index: *queue.sends.front()? };
            if self.execution[send].partner().is_none_or(|taker| taker.index >= receive) {
                return Some(send);
            }
            queue.sends.pop_front();
        }
    }

    fn find_message_races(
        &self,
        rank: Rank,
        wildcard_queues: &mut WildcardQueues,
        report_race: &mut impl FnMut(Race),
    ) {
        let receiver = &self.execution[rank];
        let mut receives: Vec<(OperationIndex, u32)> = (0..)
            .zip(&receiver.decisions)
            .filter(|(_, decision)| decision.kind.picks_source())
            .filter_map(|(position, decision)| Some((decision.operation?, position)))
            .collect();
        receives.sort();
        for (receive_index, decision_position) in receives {
            let receive = &receiver[receive_index];
            let key = receive.get_channel_key(receive.posted_tag());
            let Some(queues) = wildcard_queues.get_mut(&key) else { continue };
            let mut race_count = 0;
            let mut has_empty_queue = false;
            // Rotating the first source spreads a capped search over all of them.
            let first_source = decision_position as usize % queues.len().max(1);
            let (before, after) = queues.split_at_mut(first_source);
            for queue in after.iter_mut().chain(before) {
                let Some(send) = self.advance_queue(queue, receive_index) else {
                    has_empty_queue = true;
                    continue;
                };
                if Some(send.rank) != receive.peer()
                    && receive.completion.is_none_or(|step| self.can_precede(send, step))
                {
                    let pick = send.rank.0;
                    report_race(Race { rank, decision_position, pick, operation: send.index });
                    race_count += 1;
                    if race_count == self.max_per_decision {
                        break;
                    }
                }
            }
            if has_empty_queue {
                queues.retain(|queue| !queue.sends.is_empty());
            }
        }
    }

    fn find_request_races(&self, rank: Rank, report_race: &mut impl FnMut(Race)) {
        let rank_execution = &self.execution[rank];
        for (decision_position, decision) in (0..).zip(&rank_execution.decisions) {
            if decision.kind != DecisionKind::Any {
                continue;
            }
            let can_complete_first = |candidate: &&Candidate| {
                let request = &rank_execution[candidate.operation];
                match request.kind {
                    _ if candidate.array_index == decision.picks[0] => false,
                    OperationKind::Cancelled => false,
                    OperationKind::Receive | OperationKind::Probe => request
                        .partner()
                        .is_some_and(|send| self.can_precede(send, decision.next_step)),
                    OperationKind::Send(_) | OperationKind::Collective { .. } => true,
                }
            };
            let candidates = rank_execution.get_candidates(decision).iter();
            for candidate in candidates.filter(can_complete_first).take(self.max_per_decision) {
                let &Candidate { operation, array_index: pick } = candidate;
                report_race(Race { rank, decision_position, pick, operation });
            }
        }
    }
}
