//! Detects that the ranks of a node share a path. Only hashes of paths are stored.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jitter_trace::hash_words;

const CAPACITY: usize = 8192;
const MAX_PROBES: usize = 64;
// An entry holds the high bits of the hash, the slot of the first rank, and these two flags.
const MODIFIED: u64 = 1;
const SEVERAL_RANKS: u64 = 2;
const SLOT_SHIFT: u32 = 2;
const HASH_MASK: u64 = !0xffff;

/// A hash table in shared memory. It takes no lock and allocates nothing, because a signal handler
/// may open a file. All zeroes is an empty one.
#[repr(C)]
pub struct PathTable([AtomicU64; CAPACITY]);

impl Default for PathTable {
    fn default() -> Self {
        Self(std::array::from_fn(|_| 0.into()))
    }
}

impl PathTable {
    /// Records an access by the rank in `slot` to the path made of `components`, and a read of each
    /// directory above it. Returns whether one of these paths is now both shared and modified.
    pub fn record_access<'a>(
        &self,
        components: impl Iterator<Item = &'a [u8]>,
        slot: usize,
        modifies: bool,
    ) -> bool {
        let mut components = components.filter(|name| !matches!(*name, b"" | b".")).peekable();
        let (mut hash, mut conflict) = (0_u64, false);
        while let Some(name) = components.next() {
            hash = hash_words([hash].into_iter().chain(name.iter().map(|&byte| byte.into())));
            conflict |= self.insert_hash(hash, slot, modifies && components.peek().is_none());
        }
        conflict
    }

    /// A full table counts as a conflict.
    fn insert_hash(&self, hash: u64, slot: usize, modifies: bool) -> bool {
        let (key, owner) = (hash & HASH_MASK | 1 << 63, (slot as u64) << SLOT_SHIFT);
        for probe in 0..MAX_PROBES {
            let cell = &self.0[(hash as usize).wrapping_add(probe) % CAPACITY];
            let entry = cell.compare_exchange(0, key | owner, Relaxed, Relaxed);
            let entry = entry.map_or_else(|existing| existing, |_| key | owner);
            if entry & HASH_MASK == key {
                let is_other = entry & !(HASH_MASK | MODIFIED | SEVERAL_RANKS) != owner;
                let flags =
                    (u64::from(modifies) * MODIFIED) | (u64::from(is_other) * SEVERAL_RANKS);
                return !(cell.fetch_or(flags, Relaxed) | flags) & (MODIFIED | SEVERAL_RANKS) == 0;
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_conflict(accesses: &[(usize, &str, bool)]) -> bool {
        let table = PathTable::default();
        accesses.iter().any(|&(slot, path, modifies)| {
            table.record_access(path.split('/').map(str::as_bytes), slot, modifies)
        })
    }

    #[test]
    fn a_conflict_needs_two_ranks_and_a_modification() {
        assert!(has_conflict(&[(0, "/run/a", true), (1, "/run//./a", false)]));
        assert!(has_conflict(&[(1, "/run/out/1", true), (0, "/run/out", true)]));
        assert!(!has_conflict(&[(0, "/run/a", false), (1, "/run/a", false)]));
        assert!(!has_conflict(&[(0, "/run/a", true), (0, "/run/a", false)]));
        assert!(!has_conflict(&[(0, "/run/0/a", true), (1, "/run/1/a", true)]));
    }
}
