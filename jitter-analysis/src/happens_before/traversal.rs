//! A topological traversal of an execution's steps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use jitter_trace::Rank;

use super::relation::{Prerequisite, Semantics, get_prerequisite};
use crate::execution::{CollectiveIndex, Execution, OperationId, Step, StepIndex};

/// Whether a step can be visited.
enum Readiness {
    Ready,
    /// Not before this operation has started.
    WaitingFor(OperationId),
    Never,
}

struct Traversal<'a> {
    execution: &'a Execution,
    semantics: Semantics,
    /// Each rank's first unvisited step.
    next_steps: Vec<StepIndex>,
    /// For each collective, the length of the prefix of its members that is known to have started.
    started_member_counts: Vec<u32>,
    roots: Vec<Option<OperationId>>,
}

/// Calls `visit` with each step, after all steps that happen before it. Returns each rank's first
/// unvisited step, which is its end unless the job stalls under `semantics`.
pub fn traverse(
    execution: &Execution,
    semantics: Semantics,
    mut visit: impl FnMut(Rank, Step),
) -> Vec<StepIndex> {
    let rank_count = execution.ranks.len();
    let mut traversal = Traversal::new(execution, semantics);
    // For each rank, the ranks that wait for one of its steps, earliest step first.
    let mut waiters = vec![BinaryHeap::<Reverse<(StepIndex, Rank)>>::new(); rank_count];
    let mut runnable: Vec<Rank> = (0..rank_count as u32).rev().map(Rank).collect();

    while let Some(rank) = runnable.pop() {
        let mut next_step = traversal.next_steps[rank.as_usize()];
        while let Some(step) = execution[rank].get_step(next_step) {
            match traversal.check_readiness(rank, step) {
                Readiness::Ready => visit(rank, step),
                Readiness::WaitingFor(awaited) => {
                    let waiter = Reverse((execution[awaited].start, rank));
                    waiters[awaited.rank.as_usize()].push(waiter);
                    break;
                }
                Readiness::Never => break,
            }
            next_step = StepIndex::new(next_step.as_usize() + 1);
            traversal.next_steps[rank.as_usize()] = next_step;
        }
        let waiters = &mut waiters[rank.as_usize()];
        while let Some(&Reverse((awaited_step, waiter))) = waiters.peek()
            && awaited_step < next_step
        {
            waiters.pop();
            runnable.push(waiter);
        }
    }
    traversal.next_steps
}

impl<'a> Traversal<'a> {
    fn new(execution: &'a Execution, semantics: Semantics) -> Self {
        let find_root = |index| {
            let members = execution.get_members(CollectiveIndex::new(index));
            members.iter().copied().find(|&member| execution[member].is_root())
        };
        Self {
            execution,
            semantics,
            next_steps: vec![StepIndex::new(0); execution.ranks.len()],
            started_member_counts: vec![0; execution.collective_count()],
            roots: (0..execution.collective_count()).map(find_root).collect(),
        }
    }

    #[inline]
    fn has_started(&self, operation: OperationId) -> bool {
        self.execution[operation].start < self.next_steps[operation.rank.as_usize()]
    }

    #[inline(always)]
    fn check_readiness(&mut self, rank: Rank, step: Step) -> Readiness {
        if !step.is_completion() {
            return Readiness::Ready;
        }
        let operation = &self.execution[rank][step.operation()];
        let awaited = match get_prerequisite(operation, self.semantics) {
            Prerequisite::None => None,
            Prerequisite::MissingReceive => return Readiness::Never,
            Prerequisite::Send(partner) | Prerequisite::Receive(partner) => Some(partner),
            Prerequisite::Root(collective) => self.roots[collective.as_usize()],
            Prerequisite::AllMembers(collective) => self.find_unstarted_member(collective),
        };
        match awaited {
            Some(awaited) if !self.has_started(awaited) => Readiness::WaitingFor(awaited),
            _ => Readiness::Ready,
        }
    }

    /// Resumes where the last call stopped, so that a collective costs time linear in its members.
    fn find_unstarted_member(&mut self, collective: CollectiveIndex) -> Option<OperationId> {
        let known_count = self.started_member_counts[collective.as_usize()] as usize;
        let members = &self.execution.get_members(collective)[known_count..];
        let started_count = members.iter().take_while(|&&member| self.has_started(member)).count();
        self.started_member_counts[collective.as_usize()] += started_count as u32;
        members.get(started_count).copied()
    }
}
