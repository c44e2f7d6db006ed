//! Counts the messages between this rank and the others on its node.
//!
//! A probe that misses walks the MPI's whole queue, or gives up the processor. So only the ranks
//! that have an unreceived message are probed.

use std::sync::atomic::Ordering::Relaxed;

use jitter_trace::Rank;

use crate::quiescence::NodeView;

/// The slot index of a rank on another node. No node has this many slots.
const REMOTE_SLOT: u16 = u16::MAX;

/// Both counts wrap around.
#[derive(Clone, Copy, Default)]
struct PeerCounts {
    sent: u16,
    received: u16,
}

pub struct TrafficCounters {
    pub node: NodeView,
    /// Indexed by world rank.
    slot_indices: Vec<u16>,
    /// Indexed by slot.
    counts: Vec<PeerCounts>,
}

impl TrafficCounters {
    pub fn new(node: NodeView, world_size: u32) -> Self {
        let mut slot_indices = vec![REMOTE_SLOT; world_size as usize];
        for (slot, index) in node.slots.iter().zip(0..) {
            slot_indices[slot.get_rank().as_usize()] = index;
        }
        Self { node, slot_indices, counts: vec![PeerCounts::default(); node.slots.len()] }
    }

    /// The index of the slot of `rank`, if it is on this node.
    #[inline(always)]
    pub fn find_slot(&self, rank: Rank) -> Option<usize> {
        let index = *self.slot_indices.get(rank.as_usize())?;
        (index != REMOTE_SLOT).then_some(index.into())
    }

    #[inline]
    pub fn count_send(&mut self, destination: Rank) {
        if let Some(index) = self.find_slot(destination) {
            let sent = &mut self.counts[index].sent;
            *sent = sent.wrapping_add(1);
            self.node.slots[index].get_send_counter(self.node.slot_index).store(*sent, Relaxed);
        }
    }

    #[inline]
    pub fn count_receipt(&mut self, source: Rank) {
        if let Some(index) = self.find_slot(source) {
            self.counts[index].received = self.counts[index].received.wrapping_add(1);
        }
    }

    /// Whether the rank in `slot_index` has sent a message that this rank has not received.
    #[inline]
    pub fn has_unreceived_from_slot(&self, slot_index: usize) -> bool {
        let sent = self.node.get_own_slot().get_send_counter(slot_index).load(Relaxed);
        sent != self.counts[slot_index].received
    }

    /// Whether `source`, or with `None` any rank of the node, may have sent such a message.
    pub fn may_have_unreceived(&self, source: Option<Rank>) -> bool {
        let has_unreceived = |index| self.has_unreceived_from_slot(index);
        match source {
            Some(source) => self.find_slot(source).is_none_or(has_unreceived),
            None => (0..self.counts.len()).any(has_unreceived),
        }
    }
}
