//! Reads the seed as a number in mixed radix, one digit per decision (a Lehmer code), so that
//! n! consecutive seeds give the n! orders of n candidates.

use jitter_trace::{DecisionKindMap, Rank, hash_words};
use smallvec::SmallVec;

use super::interface::{DecisionPoint, Strategy};

/// Seeds are rotated within blocks of at most this factorial.
const MAX_BLOCK_CANDIDATES: u64 = 12;

pub struct Enumerate {
    rank: Rank,
    /// One for each kind, so that a `Waitany` between two receives consumes no digit of theirs.
    readers: DecisionKindMap<DigitReader>,
}

struct DigitReader {
    unread_digits: u64,
    /// A hash of the digits read. It offsets the next one, which keeps the seeds' orders distinct
    /// and keeps a small seed, whose high digits are all 0, from always making the same pick.
    history: Option<u64>,
}

impl Enumerate {
    pub fn new(seed: u64, rank: Rank) -> Self {
        let readers =
            DecisionKindMap::from_fn(|_| DigitReader { unread_digits: seed, history: None });
        Self { rank, readers }
    }
}

/// Rotates `seed` within its block of `candidate_count!` seeds. Otherwise all receivers would read
/// the same digits, and most combinations of their orders would never occur.
fn decorrelate_seed(seed: u64, rank: Rank, candidate_count: u64) -> u64 {
    if rank == Rank(0) {
        return seed;
    }
    let block_size: u64 = (1..=candidate_count.min(MAX_BLOCK_CANDIDATES)).product();
    let rotation = hash_words([seed / block_size, rank.0.into()]) % block_size;
    (seed - seed % block_size).wrapping_add((seed % block_size + rotation) % block_size)
}

impl Strategy for Enumerate {
    fn pick_candidate(&mut self, decision: &DecisionPoint) -> usize {
        let radix = decision.candidates.len() as u64;
        if radix == 1 {
            return 0;
        }
        let reader = &mut self.readers[decision.kind];
        if reader.history.is_none() {
            reader.unread_digits = decorrelate_seed(reader.unread_digits, self.rank, radix);
        }
        let history = reader.history.unwrap_or(0);
        let digit = reader.unread_digits % radix;
        reader.unread_digits /= radix;
        reader.history = Some(hash_words([history, digit, self.rank.0.into()]));

        let mut indices: SmallVec<usize, 16> = (0..decision.candidates.len()).collect();
        indices.sort_unstable_by_key(|&index| decision.candidates[index]);
        indices[((digit + (history >> 32)) % radix) as usize]
    }
}
