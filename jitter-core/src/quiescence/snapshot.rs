//! Reads every slot of an idle node.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use jitter_trace::WaitState;

use super::collective_id::CollectiveId;
use super::shared_state::RankSlot;

/// The width of the miss count in `RankSlot::epoch_and_misses`.
pub const MISS_BITS: u32 = 28;
pub const MAX_MISSES: u64 = (1 << MISS_BITS) - 1;
/// The values of `RankSlot::wait_info` for a wait that has been described.
pub const UNPROVABLE_WAIT: u64 = 1;
pub const PROVABLE_WAIT: u64 = 2;

/// A rank's first miss in an epoch may have begun before that epoch.
const MIN_IDLE_MISSES: u64 = 2;
// Estimates of the polls that the MPI needs to deliver what is in transit.
const POLLS_PER_MESSAGE: u64 = 8;
const MAX_COUNTED_MESSAGES: u64 = 10_000;
const BYTES_PER_POLL: u64 = 2048;

/// The state of all ranks during one epoch in which none was running.
pub struct NodeSnapshot {
    /// The fewest misses of any blocked rank.
    min_miss_count: u64,
    /// Whether some rank may resume without a message or a collective.
    pub has_unprovable_wait: bool,
    /// Whether some rank is inside a blocking call of the MPI, and cannot poll.
    pub has_native_wait: bool,
    /// The capacity of all posted receives.
    receive_bytes: u64,
    pub unreceived_count: u64,
}

/// The sum of all activity, which identifies an interval in which no rank made progress.
pub fn read_epoch(slots: &[RankSlot]) -> u64 {
    slots.iter().map(|slot| slot.activity.load(Acquire)).sum()
}

impl NodeSnapshot {
    /// `None` unless every rank is idle in `epoch`.
    pub fn capture(slots: &[RankSlot], epoch: u64, spans_nodes: bool) -> Option<Self> {
        let mut snapshot = Self {
            min_miss_count: u64::MAX,
            has_unprovable_wait: false,
            has_native_wait: false,
            receive_bytes: 0,
            unreceived_count: 0,
        };
        let (mut balance, mut checked_collective) = (0, None);
        for slot in slots {
            let state = slot.get_state();
            let epoch_and_misses = slot.epoch_and_misses.load(Acquire);
            let miss_count = epoch_and_misses & MAX_MISSES;
            let is_current = epoch_and_misses - miss_count == epoch << MISS_BITS;
            match state {
                WaitState::Running => return None,
                WaitState::Native => snapshot.has_native_wait = true,
                _ if !is_current || miss_count < MIN_IDLE_MISSES => return None,
                WaitState::Polling => snapshot.has_unprovable_wait = true,
                WaitState::Blocked => {
                    snapshot.min_miss_count = snapshot.min_miss_count.min(miss_count)
                }
            }
            let wait_info = slot.wait_info.load(Acquire);
            snapshot.has_unprovable_wait |= wait_info < PROVABLE_WAIT;
            snapshot.receive_bytes =
                snapshot.receive_bytes.saturating_add(wait_info.saturating_sub(PROVABLE_WAIT));
            balance += slot.message_balance.load(Relaxed);

            // A collective that all members have entered completes, however long it takes.
            if let Some(collective) = CollectiveId::decode(slot.awaited_collective.load(Relaxed))
                && checked_collective != Some(collective)
            {
                if !spans_nodes && !slots.iter().any(|slot| slot.is_absent_from(collective)) {
                    return None;
                }
                checked_collective = Some(collective);
            }
        }
        snapshot.unreceived_count = balance.unsigned_abs();
        (read_epoch(slots) == epoch).then_some(snapshot)
    }

    /// Whether every rank has missed `min_misses` times more than it takes to deliver whatever
    /// may be in transit.
    pub fn is_drained(&self, min_misses: u64) -> bool {
        let message_polls = self.unreceived_count.min(MAX_COUNTED_MESSAGES) * POLLS_PER_MESSAGE;
        self.min_miss_count >= min_misses + message_polls + self.receive_bytes / BYTES_PER_POLL
    }
}

/// Whether some unfinished send matches some unfinished receive.
pub fn has_matched_transfer(slots: &[RankSlot]) -> bool {
    slots.iter().enumerate().any(|(source_index, sender)| {
        sender.transfers.iter().filter(|transfer| transfer.is_send()).any(|send| {
            (slots.iter().enumerate())
                .filter(|&(destination_index, _)| send.accepts_peer(destination_index))
                .flat_map(|(_, receiver)| receiver.transfers.iter())
                .any(|receive| {
                    !receive.is_send()
                        && receive.accepts_peer(source_index)
                        && receive.overlaps(send)
                })
        })
    })
}
