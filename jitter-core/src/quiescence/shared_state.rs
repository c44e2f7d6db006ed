//! The layout of the node's shared memory: one [`NodeSharedState`] and a [`RankSlot`] for each rank.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU16, AtomicU32, AtomicU64};

use jitter_trace::{Rank, WaitState};

use super::collective_id::CollectiveId;
use super::open_transfer::TransferList;
use super::path_table::PathTable;
use crate::budget::BudgetUsage;

/// The most ranks that can share one node's state.
pub const MAX_SLOTS: usize = 4096;
const COLLECTIVE_BUCKET_COUNT: usize = 256;

/// Keeps a value that is written often off the cache lines of its neighbors.
#[repr(C, align(128))]
#[derive(Default)]
struct CachePadded<T>(T);

/// The part of the shared memory that belongs to no rank. All zeroes is its initial value.
#[repr(C, align(128))]
#[derive(Default)]
pub struct NodeSharedState {
    /// The number of slots that are taken.
    pub slot_count: AtomicU32,
    /// The number of ranks that are in `MPI_Finalize`.
    pub(crate) finalizing_count: AtomicU32,
    /// The number of ranks whose blocked call has been printed after a deadlock.
    pub(crate) reported_count: AtomicU32,
    pub(super) holder_count: AtomicU32,
    pub(super) is_deadlocked: AtomicU32,
    /// The latest epoch in which a rank began to confirm a deadlock.
    pub(super) suspected_epoch: AtomicU64,
    budget_usage: CachePadded<BudgetUsage>,
    /// The paths that the ranks have accessed.
    pub paths: PathTable,
}

impl NodeSharedState {
    pub(crate) fn get_budget_usage(&self) -> &BudgetUsage {
        &self.budget_usage.0
    }
}

/// One rank's part of the shared memory. All zeroes is a running rank.
#[repr(C, align(128))]
pub struct RankSlot {
    rank: AtomicU32,
    /// The backend's index of the function that the rank is in, during [`WaitState::Native`].
    pub(crate) function_index: AtomicU32,
    pid: AtomicU32,
    pub(super) state: AtomicU64,
    /// Incremented whenever the rank may have given another rank work.
    pub(super) activity: AtomicU64,
    /// The epoch that the rank last read, and in the low bits its misses during that epoch.
    pub(super) epoch_and_misses: AtomicU64,
    /// The kind of its hold and a priority for release, or 0 if it holds nothing.
    pub(super) hold: AtomicU64,
    /// The collective that it waits for.
    pub(super) awaited_collective: AtomicU64,
    /// 0 until it describes its wait; then 1 if that is not provable, else 2 plus its bytes.
    pub(super) wait_info: AtomicU64,
    /// Its messages sent less its messages received.
    pub(super) message_balance: AtomicI64,
    /// The number of messages that each slot has sent to it, modulo 2^16.
    send_counts: CachePadded<[AtomicU16; MAX_SLOTS]>,
    /// Its latest collective on each recent communicator.
    entered_collectives: [AtomicU64; COLLECTIVE_BUCKET_COUNT],
    /// Its unfinished sends and receives, as of `wait_info`.
    pub(super) transfers: TransferList,
}

impl Default for RankSlot {
    fn default() -> Self {
        Self {
            rank: 0.into(),
            function_index: 0.into(),
            pid: 0.into(),
            state: 0.into(),
            activity: 0.into(),
            epoch_and_misses: 0.into(),
            hold: 0.into(),
            awaited_collective: 0.into(),
            wait_info: 0.into(),
            message_balance: 0.into(),
            send_counts: CachePadded(std::array::from_fn(|_| 0.into())),
            entered_collectives: std::array::from_fn(|_| 0.into()),
            transfers: TransferList::default(),
        }
    }
}

impl RankSlot {
    /// Assigns the slot to `rank`, which runs in the process `pid`.
    pub fn set_owner(&self, rank: Rank, pid: u32) {
        self.pid.store(pid, Release);
        self.rank.store(rank.0, Release);
    }

    pub(crate) fn get_rank(&self) -> Rank {
        Rank(self.rank.load(Acquire))
    }

    pub(crate) fn get_pid(&self) -> u32 {
        self.pid.load(Acquire)
    }

    pub(crate) fn get_state(&self) -> WaitState {
        WaitState::from_code(self.state.load(Acquire))
    }

    /// The count of messages from the rank in `sender_index`, which alone writes it.
    #[inline]
    pub(crate) fn get_send_counter(&self, sender_index: usize) -> &AtomicU16 {
        &self.send_counts.0[sender_index]
    }

    #[inline]
    pub(crate) fn enter_collective(&self, id: CollectiveId) {
        self.get_collective_bucket(id).store(CollectiveId::encode(Some(id)), Relaxed);
    }

    /// Whether the rank is known to be a member that has not entered `id`.
    pub(super) fn is_absent_from(&self, id: CollectiveId) -> bool {
        let latest = CollectiveId::decode(self.get_collective_bucket(id).load(Relaxed));
        latest.is_some_and(|latest| latest.precedes(id))
    }

    #[inline]
    fn get_collective_bucket(&self, id: CollectiveId) -> &AtomicU64 {
        &self.entered_collectives[id.get_communicator_hash() % COLLECTIVE_BUCKET_COUNT]
    }
}

/// One rank's view of its node, once every rank has taken a slot.
#[derive(Clone, Copy)]
pub struct NodeView {
    /// The common part.
    pub shared: &'static NodeSharedState,
    /// The slots of the node's ranks.
    pub slots: &'static [RankSlot],
    /// The index of this rank's slot.
    pub slot_index: usize,
}

impl NodeView {
    #[inline]
    pub(crate) fn get_own_slot(&self) -> &'static RankSlot {
        &self.slots[self.slot_index]
    }

    pub(crate) fn are_all_finalizing(&self) -> bool {
        self.shared.finalizing_count.load(Acquire) as usize == self.slots.len()
    }
}
