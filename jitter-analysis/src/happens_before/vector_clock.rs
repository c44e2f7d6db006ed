//! Vector clocks over a subset of the ranks.
//!
//! They follow the edges that carry data, and omit those from a receive to its synchronous send and
//! between receives. So they may call ordered steps concurrent, but never the reverse.

use std::rc::Rc;

use jitter_trace::Rank;
use rustc_hash::FxHashMap;

use super::relation::{Prerequisite, Semantics, get_prerequisite};
use super::traversal::traverse;
use crate::execution::{CollectiveIndex, Execution, OperationId, OperationKind, Step, StepIndex};

/// For each tracked rank, the number of its steps that happen before. Copy-on-write, so that
/// consecutive sends share one clock.
type SharedClock = Rc<Vec<u32>>;

/// What is known to happen before one step.
pub struct VectorClock<'a> {
    columns: &'a [Option<u32>],
    step_counts: &'a [u32],
    rank: Rank,
    step: StepIndex,
}

impl VectorClock<'_> {
    /// The first step of `rank` that is not known to happen before, or `None` if `rank` is not
    /// tracked.
    #[inline]
    pub fn get_frontier(&self, rank: Rank) -> Option<StepIndex> {
        let column = self.columns[rank.as_usize()]? as usize;
        let frontier = StepIndex::new(self.step_counts[column] as usize);
        Some(if rank == self.rank { self.step } else { frontier })
    }
}

/// The clocks of a collective that some member has not yet completed.
struct CollectiveClocks {
    all_members: SharedClock,
    root: SharedClock,
    incomplete_count: usize,
}

struct ClockState<'a> {
    execution: &'a Execution,
    /// Each rank's column in a clock, if it is tracked.
    columns: Vec<Option<u32>>,
    zero: SharedClock,
    /// Each rank's clock. Its own column is stale: whoever merges the clock fills that in.
    rank_clocks: Vec<SharedClock>,
    /// The clock of each send whose receive has not completed.
    send_clocks: FxHashMap<OperationId, SharedClock>,
    collective_clocks: FxHashMap<CollectiveIndex, CollectiveClocks>,
}

/// As [`traverse`] under the weakest semantics, and gives `visit` each step's clock over
/// `tracked_ranks`. Time and memory grow with their number, so callers track them in batches.
pub fn traverse_with_clocks(
    execution: &Execution,
    tracked_ranks: &[Rank],
    mut visit: impl FnMut(Rank, Step, VectorClock),
) {
    let mut columns = vec![None; execution.ranks.len()];
    for (column, rank) in (0..).zip(tracked_ranks) {
        columns[rank.as_usize()] = Some(column);
    }
    let zero = Rc::new(vec![0; tracked_ranks.len()]);
    let mut state = ClockState {
        execution,
        columns,
        rank_clocks: vec![zero.clone(); execution.ranks.len()],
        zero,
        send_clocks: FxHashMap::default(),
        collective_clocks: FxHashMap::default(),
    };
    traverse(execution, Semantics::WEAKEST, |rank, step| {
        let id = OperationId { rank, index: step.operation() };
        let step_index = match execution[id].completion {
            Some(completion) if step.is_completion() => {
                state.complete_operation(id);
                completion
            }
            _ => {
                state.start_operation(id);
                execution[id].start
            }
        };
        let step_counts = &state.rank_clocks[rank.as_usize()];
        let clock = VectorClock { columns: &state.columns, step_counts, rank, step: step_index };
        visit(rank, step, clock);
    });
}

fn merge_clock(clock: &mut SharedClock, other: &[u32]) {
    if clock.iter().zip(other).any(|(own, other)| own < other) {
        for (own, &other) in Rc::make_mut(clock).iter_mut().zip(other) {
            *own = other.max(*own);
        }
    }
}

/// Adds `step`, of the rank with `column`, to the past of `clock`.
fn include_step(clock: &mut SharedClock, column: Option<u32>, step: StepIndex) {
    if let Some(column) = column
        && clock[column as usize] <= step.get()
    {
        Rc::make_mut(clock)[column as usize] = step.get() + 1;
    }
}

impl ClockState<'_> {
    #[inline]
    fn start_operation(&mut self, id: OperationId) {
        let operation = &self.execution[id];
        let clock = &self.rank_clocks[id.rank.as_usize()];
        if operation.is_send() {
            self.send_clocks.insert(id, clock.clone());
        } else if let Some(collective) = operation.collective() {
            let clocks =
                self.collective_clocks.entry(collective).or_insert_with(|| CollectiveClocks {
                    all_members: self.zero.clone(),
                    root: self.zero.clone(),
                    incomplete_count: self.execution.get_members(collective).len(),
                });
            let publish_to = |target: &mut SharedClock| {
                merge_clock(target, clock);
                include_step(target, self.columns[id.rank.as_usize()], operation.start);
            };
            publish_to(&mut clocks.all_members);
            if operation.is_root() {
                publish_to(&mut clocks.root);
            }
        }
    }

    #[inline]
    fn complete_operation(&mut self, id: OperationId) {
        let operation = &self.execution[id];
        let clock = &mut self.rank_clocks[id.rank.as_usize()];
        match get_prerequisite(operation, Semantics::WEAKEST) {
            Prerequisite::Send(send) => {
                let send_clock = match operation.kind {
                    OperationKind::Probe => self.send_clocks.get(&send).cloned(),
                    _ => self.send_clocks.remove(&send),
                };
                if let Some(send_clock) = send_clock {
                    merge_clock(clock, &send_clock);
                }
                include_step(clock, self.columns[send.rank.as_usize()], self.execution[send].start);
            }
            Prerequisite::AllMembers(collective) => {
                merge_clock(clock, &self.collective_clocks[&collective].all_members);
            }
            Prerequisite::Root(collective) => {
                merge_clock(clock, &self.collective_clocks[&collective].root);
            }
            Prerequisite::None | Prerequisite::Receive(_) | Prerequisite::MissingReceive => {}
        }
        if let Some(collective) = operation.collective()
            && let Some(clocks) = self.collective_clocks.get_mut(&collective)
        {
            clocks.incomplete_count -= 1;
            if clocks.incomplete_count == 0 {
                self.collective_clocks.remove(&collective);
            }
        }
    }
}
