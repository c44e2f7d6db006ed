//! The memory of the ranks, and the lock on the state of each.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use jitter_core::backend::Platform;
use jitter_core::fast_path::{FastPathMode, select_mode};
use jitter_core::quiescence::{NodeSharedState, NodeView, RankSlot};
use jitter_core::state::{JobContext, RankSetup, RankState, StateGuard};
use jitter_core::{PollWindow, ThreadKey};
use jitter_trace::{Rank, RankHeader, ReplaySchedule};

use super::platform::{DiscardingSink, Simulated};
use crate::simulator::runtime::{wait_until, yield_thread};
use crate::workload::Scenario;

/// Lends `value` to the core, which expects it to live as long as its process.
///
/// # Safety
///
/// The result must not be used after `value` is dropped.
unsafe fn extend_lifetime<T: ?Sized>(value: &T) -> &'static T {
    // SAFETY: the caller guarantees it.
    unsafe { &*std::ptr::from_ref(value) }
}

/// Everything that the states of a job's ranks borrow.
pub struct SharedMemory {
    nodes: Vec<NodeSharedState>,
    slots: Vec<RankSlot>,
    poll_windows: Vec<PollWindow>,
    // `jobs` borrows `headers`, and so is dropped first.
    jobs: Vec<JobContext<Simulated>>,
    headers: Vec<RankHeader>,
}

impl SharedMemory {
    pub fn new(scenario: &Scenario) -> Self {
        let ranks = || 0..scenario.rank_count;
        let node_count = if scenario.first_node_size < scenario.rank_count { 2 } else { 1 };
        let headers: Vec<_> = ranks().map(|_| RankHeader::default()).collect();
        let slots: Vec<_> = ranks().map(|_| RankSlot::default()).collect();
        for (slot, rank) in slots.iter().zip(0..) {
            slot.set_owner(Rank(rank), rank + 1);
        }
        let create_job = |header| {
            // SAFETY: the elements of `headers` never move, and are dropped after `jobs`.
            let header = unsafe { extend_lifetime::<RankHeader>(header) };
            JobContext::new(&scenario.config, scenario.model.quirks.has_stacked_tool, header)
        };
        Self {
            nodes: (0..node_count).map(|_| NodeSharedState::default()).collect(),
            slots,
            poll_windows: ranks().map(|_| PollWindow::new_closed()).collect(),
            jobs: headers.iter().map(create_job).collect(),
            headers,
        }
    }
}

/// One rank.
pub struct Process<'a> {
    pub scenario: &'a Scenario,
    memory: &'a SharedMemory,
    pub rank: usize,
    /// Empty while a thread has the lock.
    state: Cell<Option<Box<RankState<Simulated>>>>,
    pub fast_path_mode: Cell<Option<FastPathMode>>,
    /// Whether a call of the second thread has returned.
    pub has_several_callers: Cell<bool>,
}

impl<'a> Process<'a> {
    pub fn new(scenario: &'a Scenario, memory: &'a SharedMemory, rank: usize) -> Self {
        Self {
            scenario,
            memory,
            rank,
            state: None.into(),
            fast_path_mode: None.into(),
            has_several_callers: false.into(),
        }
    }

    pub fn get_header(&self) -> &RankHeader {
        &self.memory.headers[self.rank]
    }

    pub fn get_poll_window(&self) -> &PollWindow {
        &self.memory.poll_windows[self.rank]
    }

    /// `MPI_Init` on `thread`.
    pub fn create_state(&self, thread: ThreadKey) {
        let (scenario, rank) = (self.scenario, self.rank);
        // SAFETY: only the state keeps the references, and its owner `self` borrows `memory`.
        let memory = unsafe { extend_lifetime(self.memory) };
        let (first_slots, second_slots) = memory.slots.split_at(scenario.first_node_size);
        let node = match rank.checked_sub(first_slots.len()) {
            None => NodeView { shared: &memory.nodes[0], slots: first_slots, slot_index: rank },
            Some(slot_index) => {
                NodeView { shared: &memory.nodes[1], slots: second_slots, slot_index }
            }
        };
        let state = Box::new(RankState::new(RankSetup {
            config: scenario.config.clone(),
            job: &memory.jobs[rank],
            world_size: scenario.rank_count as u32,
            node,
            is_oversubscribed: scenario.is_oversubscribed,
            schedule: ReplaySchedule::new(&scenario.forced),
            sink: DiscardingSink {
                detail: Some(scenario.config.trace_detail),
                scratch: Vec::new(),
            },
            poll_window: &memory.poll_windows[rank],
            thread,
            is_thread_multiple: Simulated::is_locking(),
        }));
        self.fast_path_mode.set(select_mode(&state));
        self.state.set(Some(state));
    }

    pub fn lock_state(&'a self, thread: ThreadKey) -> Guard<'a> {
        let mut guard = Guard { process: self, thread, state: None };
        guard.acquire_state();
        guard
    }
}

pub struct Guard<'a> {
    process: &'a Process<'a>,
    thread: ThreadKey,
    state: Option<Box<RankState<Simulated>>>,
}

impl Guard<'_> {
    fn acquire_state(&mut self) {
        if self.process.scenario.has_threads() {
            // Without this, a thread that releases the lock in a loop would always get it back.
            yield_thread();
        }
        let mut state = wait_until(|| self.process.state.take());
        state.activate_thread(self.thread);
        self.process.get_poll_window().close();
        self.state = Some(state);
    }

    fn release_state(&mut self) {
        if let Some(state) = self.state.take() {
            self.process.state.set(Some(state));
        }
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.release_state();
    }
}

impl Deref for Guard<'_> {
    type Target = RankState<Simulated>;

    fn deref(&self) -> &Self::Target {
        self.state.as_ref().expect("the guard is unlocked")
    }
}

impl DerefMut for Guard<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.state.as_mut().expect("the guard is unlocked")
    }
}

impl StateGuard<Simulated> for Guard<'_> {
    fn unlocked<T>(&mut self, action: impl FnOnce() -> T + Send) -> T {
        self.release_state();
        let result = action();
        self.acquire_state();
        result
    }

    /// The simulated error handler makes no MPI call, so the lock stays held.
    fn lend_to_callbacks<T>(&mut self, action: impl FnOnce() -> T + Send) -> T {
        action()
    }
}
