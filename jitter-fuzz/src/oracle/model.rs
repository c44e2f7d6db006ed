//! An abstract machine for MPI, and a depth-first search of its runs.
//!
//! Ranks advance as far as they can, which never disables a match. A run is therefore determined
//! by its matches, and the search branches only on those.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use crate::feature::{CollectiveCall, CommKind, CompletionCall, ReceiveCall, SendMode};
use crate::id::{Rank, impl_index};
use crate::program::{CollectiveKind, Instruction, Program, Task, TaskId};

/// Maps each receive to the send that it matched.
pub(crate) type Matching = BTreeMap<TaskId, TaskId>;

#[derive(Clone, Copy, Default)]
struct RankSet(u32);

impl RankSet {
    fn all_except(rank: Rank) -> Self {
        Self(!(1 << rank))
    }

    fn insert(&mut self, rank: Rank) {
        self.0 |= 1 << rank;
    }

    fn contains(self, rank: Rank) -> bool {
        self.0 >> rank & 1 == 1
    }

    fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// Returns the ranks that must enter the collective `task` before `rank` can leave it, on any MPI.
pub(super) fn find_required_ranks(program: &Program, task: TaskId, rank: Rank) -> Vec<Rank> {
    use CollectiveCall::{Bcast, Gather, Reduce, Scan};
    let collective = program.get_collective(task);
    let comm = &program.comms[collective.comm];
    match collective.kind {
        // A member's local rank depends on the colors and keys of all ranks.
        CollectiveKind::CreateComm
            if comm.kind != CommKind::Dup && comm.find_membership(rank).is_some() =>
        {
            (0..program.rank_count()).collect()
        }
        CollectiveKind::CreateComm | CollectiveKind::FreeComm => Vec::new(),
        CollectiveKind::Call { call, root, .. } => {
            let peers = comm.get_peers(rank);
            let local_rank = comm.get_local_rank(rank);
            match call {
                Bcast => vec![peers[root]],
                Reduce | Gather if local_rank != root => Vec::new(),
                Scan => peers[..local_rank].to_vec(),
                _ => peers.to_vec(),
            }
        }
    }
}

pub(crate) struct Model<'a> {
    program: &'a Program,
    /// By task: the send waits for its receive, or the collective for all ranks, although the
    /// standard does not require it.
    is_synchronizing: Vec<bool>,
    /// The sends and receives of each rank in turn, in start order.
    point_to_point_tasks: Vec<TaskId>,
}

#[derive(Clone)]
struct State {
    /// By rank: the index of the instruction that it has entered.
    program_counters: Vec<usize>,
    tasks: Vec<TaskState>,
}

impl State {
    fn record_match(&mut self, receive: TaskId, send: TaskId) {
        self.tasks[receive].partner = Some(send);
        self.tasks[send].partner = Some(receive);
    }
}

#[derive(Clone, Copy, Default)]
struct TaskState {
    started_by: RankSet,
    partner: Option<TaskId>,
    is_cancelled: bool,
    /// The sources that a receive may not match in this branch of the search.
    excluded_sources: RankSet,
}

impl_index!(TaskId => TaskState);

impl TaskState {
    fn is_matched_or_cancelled(self) -> bool {
        self.partner.is_some() || self.is_cancelled
    }
}

enum Outcome {
    Finished(Matching),
    Deadlock,
}

impl<'a> Model<'a> {
    /// Models the most permissive MPI: it buffers every send that it may, and no collective
    /// synchronizes more than it must.
    pub fn new(program: &'a Program) -> Self {
        let point_to_point_tasks = program
            .iter_started_tasks()
            .filter(|&task| matches!(program.tasks[task], Task::Send(_) | Task::Receive(_)))
            .collect();
        Self { program, is_synchronizing: vec![false; program.tasks.len()], point_to_point_tasks }
    }

    /// Returns the legal matchings, or the first `max_count` of them.
    pub fn enumerate_matchings(&self, max_count: usize) -> Vec<Matching> {
        let mut matchings = Vec::new();
        let _ = self.explore_runs(self.build_initial_state(), &mut |outcome| {
            if let Outcome::Finished(matching) = outcome {
                matchings.push(matching);
            }
            if matchings.len() < max_count {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        matchings
    }

    /// Whether some run has exactly this `matching`.
    pub fn is_feasible(&self, matching: &Matching) -> bool {
        let mut state = self.build_initial_state();
        for (&receive, &send) in matching {
            state.tasks[receive].excluded_sources = RankSet::all_except(self.get_source(send));
        }
        let search = self.explore_runs(state, &mut |outcome| match outcome {
            Outcome::Finished(found) if found == *matching => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        });
        search.is_break()
    }

    /// Whether one of the first `max_run_count` runs deadlocks, on an MPI that synchronizes the
    /// tasks that `is_synchronizing` selects.
    #[cfg(test)]
    pub fn can_deadlock(
        mut self,
        is_synchronizing: impl FnMut(TaskId) -> bool,
        max_run_count: usize,
    ) -> bool {
        self.is_synchronizing =
            (0..self.program.tasks.len()).map(TaskId).map(is_synchronizing).collect();
        let mut run_count = 0;
        let mut has_deadlock = false;
        let _ = self.explore_runs(self.build_initial_state(), &mut |outcome| {
            run_count += 1;
            has_deadlock = matches!(outcome, Outcome::Deadlock);
            if has_deadlock || run_count == max_run_count {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        has_deadlock
    }

    fn get_source(&self, send: TaskId) -> Rank {
        self.program.get_message(send).source
    }

    fn build_initial_state(&self) -> State {
        let mut state = State {
            program_counters: vec![0; self.program.rank_count()],
            tasks: vec![TaskState::default(); self.program.tasks.len()],
        };
        for rank in 0..self.program.rank_count() {
            self.enter_instruction(&mut state, rank);
        }
        state
    }

    /// Each iteration selects one receive that can match now. It branches on each of its messages,
    /// and last on none of them, so that no matching is visited twice.
    fn explore_runs(
        &self,
        mut state: State,
        visit_outcome: &mut impl FnMut(Outcome) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        loop {
            self.advance_ranks(&mut state);
            let mut has_enabled_match = false;
            let choice = self.iter_pending_receives(&state).find_map(|receive| {
                let mut sends = self.find_matchable_sends(&state, receive);
                has_enabled_match |= !sends.is_empty();
                let excluded_sources = state.tasks[receive].excluded_sources;
                sends.retain(|&send| !excluded_sources.contains(self.get_source(send)));
                (!sends.is_empty()).then_some((receive, sends))
            });
            let Some((receive, mut sends)) = choice else {
                if has_enabled_match {
                    // Only excluded matches remain, and other branches cover those.
                    return ControlFlow::Continue(());
                }
                return visit_outcome(self.classify_final_state(&state));
            };
            let mut excluded_sources = state.tasks[receive].excluded_sources;
            sends.iter().for_each(|&send| excluded_sources.insert(self.get_source(send)));
            let has_later_source = self
                .iter_unmatched_sends(&state, receive)
                .any(|send| !excluded_sources.contains(self.get_source(send)));
            // The last branch reuses `state`, so a run without a choice copies nothing.
            let last_send = if has_later_source { None } else { sends.pop() };
            for send in sends {
                let mut branch = state.clone();
                branch.record_match(receive, send);
                self.explore_runs(branch, visit_outcome)?;
            }
            match last_send {
                Some(send) => state.record_match(receive, send),
                None => state.tasks[receive].excluded_sources = excluded_sources,
            }
        }
    }

    fn classify_final_state(&self, state: &State) -> Outcome {
        let have_all_returned = (0..self.program.rank_count())
            .all(|rank| self.get_current_instruction(state, rank).is_none());
        let mut tasks = self.point_to_point_tasks.iter();
        if !have_all_returned || !tasks.all(|&task| state.tasks[task].is_matched_or_cancelled()) {
            return Outcome::Deadlock;
        }
        let matches =
            self.iter_receives().filter_map(|task| Some((task, state.tasks[task].partner?)));
        Outcome::Finished(matches.collect())
    }

    fn iter_receives(&self) -> impl Iterator<Item = TaskId> {
        let tasks = self.point_to_point_tasks.iter().copied();
        tasks.filter(|&task| matches!(self.program.tasks[task], Task::Receive(_)))
    }

    /// Iterates over the posted receives that await a message, in posting order.
    fn iter_pending_receives(&self, state: &State) -> impl Iterator<Item = TaskId> {
        self.iter_receives().filter(|&receive| {
            let task = state.tasks[receive];
            !task.started_by.is_empty() && !task.is_matched_or_cancelled()
        })
    }

    /// Iterates over the unmatched sends, started or not, that fit the pattern of `receive`.
    fn iter_unmatched_sends(&self, state: &State, receive: TaskId) -> impl Iterator<Item = TaskId> {
        let pattern = self.program.get_receive(receive).pattern;
        self.point_to_point_tasks.iter().copied().filter(move |&task| {
            state.tasks[task].partner.is_none()
                && matches!(&self.program.tasks[task], Task::Send(message) if pattern.matches(message))
        })
    }

    /// Returns the sends that `receive` can match now (MPI 4.1 §3.5, "Order").
    fn find_matchable_sends(&self, state: &State, receive: TaskId) -> Vec<TaskId> {
        let mut sends: Vec<_> = self.iter_unmatched_sends(state, receive).collect();
        sends.dedup_by_key(|send| self.get_source(*send));
        sends.retain(|&send| {
            let message = self.program.get_message(send);
            let fits = |&other: &TaskId| self.program.get_receive(other).pattern.matches(message);
            !state.tasks[send].started_by.is_empty()
                && self.iter_pending_receives(state).find(fits) == Some(receive)
        });
        sends
    }

    /// Returns `None` once `rank` has finished.
    fn get_current_instruction(&self, state: &State, rank: Rank) -> Option<&'a Instruction> {
        self.program.instructions_by_rank[rank].get(state.program_counters[rank])
    }

    fn enter_instruction(&self, state: &mut State, rank: Rank) {
        match self.get_current_instruction(state, rank) {
            Some(&Instruction::Cancel(task)) => state.tasks[task].is_cancelled = true,
            Some(instruction) => {
                for task in instruction.get_started_tasks() {
                    state.tasks[task].started_by.insert(rank);
                }
            }
            None => {}
        }
    }

    fn advance_ranks(&self, state: &mut State) {
        let rank_count = self.program.rank_count();
        while let Some(rank) = (0..rank_count).find(|&rank| self.can_return(state, rank)) {
            state.program_counters[rank] += 1;
            self.enter_instruction(state, rank);
        }
    }

    /// Whether the current instruction of `rank` can return.
    fn can_return(&self, state: &State, rank: Rank) -> bool {
        use CompletionCall::{Waitany, Waitsome};
        let Some(instruction) = self.get_current_instruction(state, rank) else { return false };
        let is_complete = |&task: &TaskId| self.is_task_complete(state, rank, task);
        match instruction {
            Instruction::Complete { tasks, is_single_call: false, .. } => {
                tasks.iter().flatten().all(is_complete)
            }
            Instruction::Complete { call: Waitany | Waitsome, tasks, .. } => tasks
                .iter()
                .flatten()
                .any(|task| is_complete(task) && !self.is_request_inactive(state, rank, *task)),
            // Its `MPI_Mprobe` blocks.
            Instruction::Receive { task, call: ReceiveCall::Imrecv, .. } => is_complete(task),
            _ => {
                !self.program.is_blocking(instruction)
                    || instruction.get_started_tasks().iter().all(is_complete)
            }
        }
    }

    /// Whether an earlier instruction of `rank` has certainly completed `task`.
    fn is_request_inactive(&self, state: &State, rank: Rank, task: TaskId) -> bool {
        let executed = &self.program.instructions_by_rank[rank][..state.program_counters[rank]];
        executed.iter().any(|instruction| {
            matches!(instruction, Instruction::Complete { tasks, is_single_call: false, .. }
                if tasks.contains(&Some(task)))
        })
    }

    fn is_task_complete(&self, state: &State, rank: Rank, task: TaskId) -> bool {
        let task_state = state.tasks[task];
        let is_synchronizing = self.is_synchronizing[task.0];
        match &self.program.tasks[task] {
            Task::ProcNull => true,
            Task::Receive(_) => task_state.is_matched_or_cancelled(),
            Task::Send(message) => match message.mode {
                SendMode::Buffered => true,
                SendMode::Standard | SendMode::Ready if !is_synchronizing => true,
                _ => task_state.partner.is_some(),
            },
            Task::Collective(collective) => {
                let has_entered = |rank| task_state.started_by.contains(rank);
                if is_synchronizing {
                    self.program.comms[collective.get_calling_comm()]
                        .iter_members()
                        .all(has_entered)
                } else {
                    find_required_ranks(self.program, task, rank).into_iter().all(has_entered)
                }
            }
        }
    }
}
