//! Gathers a reduction's operands through the node's shared memory. It makes no MPI call and no
//! rank waits for another, so a lost operand costs one check and cannot stall the job.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use jitter_trace::Rank;

use crate::search::Operand;

const CAPACITY_WORDS: usize = 1 << 15;
const WORD_BYTES: usize = size_of::<u64>();
/// A record starts with its key, byte count, world and local rank, and site key.
const RECORD_HEADER_WORDS: usize = 4;
/// The holder of the lock may have been killed, so the wait for it is bounded.
const MAX_LOCK_ATTEMPTS: u32 = 1000;

/// A log of operands in shared memory, which is cleared when it is full. All zeroes is empty.
#[repr(C)]
pub struct Mailbox {
    lock: AtomicU64,
    used_word_count: AtomicU64,
    words: [AtomicU64; CAPACITY_WORDS],
}

impl Mailbox {
    pub(crate) const MAX_OPERAND_BYTES: usize = 16 << 10;

    /// Stores `operand` under `key`. The last of `expected_count` ranks gets all operands, sorted
    /// by local rank.
    pub(crate) fn post_operand(
        &self,
        key: u64,
        operand: &Operand,
        expected_count: usize,
    ) -> Option<Vec<Operand>> {
        if !self.try_lock() {
            return None;
        }
        self.append_record(key, operand);
        let mut operands = self.find_operands(key);
        self.lock.store(0, Release);
        operands.sort_by_key(|operand| operand.local_rank);
        let have_equal_sizes =
            operands.iter().all(|other| other.bytes.len() == operand.bytes.len());
        (have_equal_sizes && operands.len() == expected_count).then_some(operands)
    }

    fn try_lock(&self) -> bool {
        for _ in 0..MAX_LOCK_ATTEMPTS {
            if self.lock.swap(1, Acquire) == 0 {
                return true;
            }
            std::thread::yield_now();
        }
        false
    }

    fn append_record(&self, key: u64, operand: &Operand) {
        let used_word_count = self.used_word_count.load(Relaxed) as usize;
        let record_words = RECORD_HEADER_WORDS + operand.bytes.len().div_ceil(WORD_BYTES);
        let start =
            if used_word_count + record_words > CAPACITY_WORDS { 0 } else { used_word_count };
        let ranks = u64::from(operand.rank.0) << 32 | u64::from(operand.local_rank);
        let header = [key, operand.bytes.len() as u64, ranks, operand.site_key];
        let pack_word =
            |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let record = header.into_iter().chain(operand.bytes.chunks(WORD_BYTES).map(pack_word));
        for (slot, word) in self.words[start..].iter().zip(record) {
            slot.store(word, Relaxed);
        }
        self.used_word_count.store((start + record_words) as u64, Relaxed);
    }

    fn find_operands(&self, key: u64) -> Vec<Operand> {
        let used_word_count = self.used_word_count.load(Relaxed) as usize;
        let mut remaining = self.words.get(..used_word_count).unwrap_or_default();
        let mut operands = Vec::new();
        while let Some((header, body)) = remaining.split_first_chunk::<RECORD_HEADER_WORDS>() {
            let [record_key, byte_count, ranks, site_key] =
                header.each_ref().map(|word| word.load(Relaxed));
            let byte_count = byte_count as usize;
            let Some((payload, rest)) = body.split_at_checked(byte_count.div_ceil(WORD_BYTES))
            else {
                break;
            };
            if record_key == key {
                let bytes = payload.iter().flat_map(|word| word.load(Relaxed).to_le_bytes());
                operands.push(Operand {
                    rank: Rank((ranks >> 32) as u32),
                    local_rank: ranks as u32,
                    site_key,
                    bytes: bytes.take(byte_count).collect(),
                });
            }
            remaining = rest;
        }
        operands
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_rank_gets_all_operands_even_if_others_are_several_calls_ahead() {
        let words = std::array::from_fn(|_| 0.into());
        let mailbox = Mailbox { lock: 0.into(), used_word_count: 0.into(), words };
        let make_operand = |local_rank: u32, key: u64| Operand {
            rank: Rank(local_rank + 7),
            local_rank,
            site_key: key,
            bytes: vec![key as u8; 1001],
        };
        let mut complete_count = 0;
        for keys in (0..100).map(|round| round * 10..round * 10 + 10) {
            for key in keys.clone() {
                assert_eq!(mailbox.post_operand(key, &make_operand(1, key), 2), None);
            }
            for key in keys {
                if let Some(operands) = mailbox.post_operand(key, &make_operand(0, key), 2) {
                    assert_eq!(operands, [make_operand(0, key), make_operand(1, key)]);
                    complete_count += 1;
                }
            }
        }
        assert!(
            (900..1000).contains(&complete_count),
            "only clearing loses operands: {complete_count}"
        );
    }
}
