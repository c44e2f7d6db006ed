//! The point-to-point operations that a blocked rank has not finished.
//!
//! A send and a receive that match each other may be a transfer in progress. That takes any length
//! of time, so it rules out the proof of a deadlock.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use jitter_trace::{CommunicatorId, Tag};

use crate::backend::Direction;

/// The capacity of a rank's list. A longer list is replaced by wildcards.
const MAX_TRANSFERS: usize = 128;
const ANY_PEER: u64 = 0x1fff;
const ANY_COMMUNICATOR: u64 = 0x3_ffff;
const ANY_TAG: u64 = 0xffff_ffff;

/// An unfinished send or receive, in one word. Communicator ids are truncated, which can only add
/// matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpenTransfer(u64);

impl OpenTransfer {
    /// Any send and any receive.
    pub const WILDCARDS: [Self; 2] = [Self(u64::MAX), Self(u64::MAX >> 1)];

    /// A send to, or a receive from, the rank in `peer_slot`. `None` is a wildcard.
    pub fn new(
        direction: Direction,
        peer_slot: Option<usize>,
        communicator: CommunicatorId,
        tag: Option<Tag>,
    ) -> Self {
        let peer = peer_slot.map_or(ANY_PEER, |slot| slot as u64);
        let tag = tag.map_or(ANY_TAG, u64::from);
        let is_send = u64::from(direction == Direction::Send);
        Self(is_send << 63 | peer << 50 | (communicator.0 & ANY_COMMUNICATOR) << 32 | tag)
    }

    pub(super) fn is_send(self) -> bool {
        self.0 >> 63 == 1
    }

    /// Whether the other end may be the rank in `slot`.
    pub(super) fn accepts_peer(self, slot: usize) -> bool {
        [ANY_PEER, slot as u64].contains(&(self.0 >> 50 & ANY_PEER))
    }

    /// Whether both may have the same communicator and tag.
    pub(super) fn overlaps(self, other: Self) -> bool {
        [(32, ANY_COMMUNICATOR), (0, ANY_TAG)].into_iter().all(|(shift, wildcard)| {
            let (own, other) = (self.0 >> shift & wildcard, other.0 >> shift & wildcard);
            own == other || own == wildcard || other == wildcard
        })
    }
}

/// One rank's list in shared memory. The store to `RankSlot::wait_info` publishes it.
#[repr(C)]
pub(super) struct TransferList {
    length: AtomicU32,
    words: [AtomicU64; MAX_TRANSFERS],
}

impl Default for TransferList {
    fn default() -> Self {
        Self { length: 0.into(), words: std::array::from_fn(|_| 0.into()) }
    }
}

impl TransferList {
    pub(super) fn store(&self, transfers: &[OpenTransfer]) {
        let transfers =
            if transfers.len() > MAX_TRANSFERS { &OpenTransfer::WILDCARDS } else { transfers };
        for (word, transfer) in self.words.iter().zip(transfers) {
            word.store(transfer.0, Relaxed);
        }
        self.length.store(transfers.len() as u32, Relaxed);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = OpenTransfer> {
        let words = self.words.iter().take(self.length.load(Relaxed) as usize);
        words.map(|word| OpenTransfer(word.load(Relaxed)))
    }
}
