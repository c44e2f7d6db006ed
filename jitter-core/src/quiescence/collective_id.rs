//! The identity of one collective call, in one word that can be stored atomically.

use jitter_trace::CommunicatorId;

/// The high half of a communicator's id, and the low half of the call's number on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CollectiveId(u64);

impl CollectiveId {
    /// Collective `number` on `communicator`. Number 0 is the communicator's creation.
    pub fn new(communicator: CommunicatorId, number: u64) -> Self {
        Self((communicator.0 | 1 << 63) & !0xffff_ffff | number & 0xffff_ffff)
    }

    /// `None` is 0, which no id is.
    pub(super) fn encode(id: Option<Self>) -> u64 {
        id.map_or(0, |id| id.0)
    }

    pub(super) fn decode(word: u64) -> Option<Self> {
        (word != 0).then_some(Self(word))
    }

    pub(super) fn get_communicator_hash(self) -> usize {
        (self.0 >> 32) as usize
    }

    /// Whether `self` is an earlier collective on the communicator of `other`.
    pub(super) fn precedes(self, other: Self) -> bool {
        self.get_communicator_hash() == other.get_communicator_hash()
            && (other.0 as u32).wrapping_sub(self.0 as u32).cast_signed() > 0
    }
}
