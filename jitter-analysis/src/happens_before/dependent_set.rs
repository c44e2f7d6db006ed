//! Everything that depends on one step or decision. The rest of the job can happen before it.

use std::mem::replace;

use jitter_trace::Rank;

use super::relation::{Prerequisite, Semantics, get_prerequisite, must_match_after};
use crate::execution::{
    CollectiveIndex, Decision, Execution, Operation, OperationId, OperationIndex, OperationKind,
    StepIndex,
};

/// On a rank with more operations, the scan for dependent receives stops at an equal receive. That
/// keeps it linear, and misses only a rare kind of dependency.
const MAX_OPERATIONS_FOR_FULL_SCAN: usize = 4096;

/// Which kinds of member of a collective call are known not to start.
#[derive(Clone, Copy, Default)]
struct AbsentMembers {
    root: bool,
    other: bool,
}

/// The steps and operations that cannot happen while one step or decision is withheld.
pub struct DependentSet<'a> {
    execution: &'a Execution,
    /// Each rank's first dependent step.
    first_steps: Vec<StepIndex>,
    /// For each rank and operation, whether it cannot match or complete.
    is_blocked: Vec<Vec<bool>>,
    absent_members: Vec<AbsentMembers>,
    /// Blocked operations whose consequences have not been propagated.
    worklist: Vec<OperationId>,
}

impl<'a> DependentSet<'a> {
    /// `step` of `rank`, and everything that depends on it.
    pub fn from_step(execution: &'a Execution, rank: Rank, step: StepIndex) -> Self {
        let mut set = Self::new(execution);
        set.stop_rank(rank, step);
        set.drain_worklist();
        set
    }

    /// Everything that depends on `decision` of `rank`.
    pub fn from_decision(execution: &'a Execution, rank: Rank, decision: &Decision) -> Self {
        if !decision.kind.picks_source() {
            return Self::from_step(execution, rank, decision.next_step);
        }
        let mut set = Self::new(execution);
        if let Some(index) = decision.operation {
            set.block_operation(OperationId { rank, index });
        }
        set.drain_worklist();
        set
    }

    /// Whether `step` of `rank` is in the set.
    #[inline]
    pub fn contains_step(&self, rank: Rank, step: StepIndex) -> bool {
        step >= self.first_steps[rank.as_usize()]
    }

    /// Whether the match or completion of `operation` is in the set.
    #[inline]
    pub fn contains_operation(&self, operation: OperationId) -> bool {
        self.is_blocked[operation.rank.as_usize()][operation.index.as_usize()]
    }

    /// Whether `decision` of `rank` is in the set. A match whose receive is not recorded counts.
    pub fn contains_decision(&self, rank: Rank, decision: &Decision) -> bool {
        if decision.kind.picks_source() {
            let is_blocked = |index| self.contains_operation(OperationId { rank, index });
            return decision.operation.is_none_or(is_blocked);
        }
        // Each pick is followed by the completion step of its request.
        let end_step = decision.next_step.as_usize() + decision.picks.len();
        end_step > self.first_steps[rank.as_usize()].as_usize()
    }

    fn new(execution: &'a Execution) -> Self {
        let ranks = execution.ranks.iter();
        Self {
            execution,
            first_steps: ranks.clone().map(|rank| rank.end_step()).collect(),
            is_blocked: ranks.map(|rank| vec![false; rank.operations.len()]).collect(),
            absent_members: vec![AbsentMembers::default(); execution.collective_count()],
            worklist: Vec::new(),
        }
    }

    fn block_operation(&mut self, id: OperationId) {
        if !replace(&mut self.is_blocked[id.rank.as_usize()][id.index.as_usize()], true) {
            self.worklist.push(id);
        }
    }

    fn drain_worklist(&mut self) {
        let execution = self.execution;
        while let Some(id) = self.worklist.pop() {
            let operation = &execution[id];
            if let Some(completion) = operation.completion {
                self.stop_rank(id.rank, completion);
            }
            if operation.kind != OperationKind::Receive {
                continue;
            }
            if let Some(send) = operation.partner()
                && self.get_prerequisite(send) == Prerequisite::Receive(id)
            {
                self.block_operation(send);
            }
            self.block_later_receives(id);
        }
    }

    fn get_prerequisite(&self, id: OperationId) -> Prerequisite {
        get_prerequisite(&self.execution[id], Semantics::WEAKEST)
    }

    /// Blocks the receives and probes that can match only after the receive `id`.
    fn block_later_receives(&mut self, id: OperationId) {
        let execution = self.execution;
        let operations = &execution[id.rank].operations;
        let receive = &execution[id];
        for (index, later) in operations.iter().enumerate().skip(id.index.as_usize() + 1) {
            if self.contains_step(id.rank, later.start) {
                break;
            }
            if must_match_after(execution, receive, later) {
                self.block_operation(OperationId { index: OperationIndex::new(index), ..id });
                // An equal receive continues the scan when the worklist reaches it.
                if operations.len() > MAX_OPERATIONS_FOR_FULL_SCAN
                    && later.kind == OperationKind::Receive
                    && execution.get_posted_pattern(later) == execution.get_posted_pattern(receive)
                {
                    break;
                }
            }
        }
    }

    /// Stops `rank` before `step`, and blocks whatever waits for the operations that it would have
    /// started.
    fn stop_rank(&mut self, rank: Rank, step: StepIndex) {
        if self.contains_step(rank, step) {
            return;
        }
        let execution = self.execution;
        let previous_first = replace(&mut self.first_steps[rank.as_usize()], step);
        let added_steps = &execution[rank].steps[step.as_usize()..previous_first.as_usize()];
        for start in added_steps.iter().filter(|step| !step.is_completion()) {
            let id = OperationId { rank, index: start.operation() };
            let operation = &execution[id];
            self.block_operation(id);
            if operation.is_send() {
                for receive in execution.list_matching_operations(operation) {
                    self.block_operation(receive);
                }
            } else if let Some(collective) = operation.collective() {
                self.block_waiting_members(collective, operation);
            }
        }
    }

    /// Blocks the members of `collective` that wait for `absent`.
    fn block_waiting_members(&mut self, collective: CollectiveIndex, absent: &Operation) {
        let known = &mut self.absent_members[collective.as_usize()];
        let is_known = if absent.is_root() { &mut known.root } else { &mut known.other };
        if replace(is_known, true) {
            return;
        }
        for &member in self.execution.get_members(collective) {
            match self.get_prerequisite(member) {
                Prerequisite::AllMembers(_) => self.block_operation(member),
                Prerequisite::Root(_) if absent.is_root() => self.block_operation(member),
                _ => {}
            }
        }
    }
}
