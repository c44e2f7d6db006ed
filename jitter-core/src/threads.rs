//! The state that belongs to one thread of a rank.

use jitter_trace::CallSite;
use rustc_hash::FxHashMap;

use crate::hold_kind::HoldKind;
use crate::scheduler::{MissStreak, PollRotation};

/// Identifies a thread among those of its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadKey(pub usize);

#[derive(Default)]
pub struct ThreadState {
    pub streak: MissStreak,
    pub rotation: PollRotation,
    /// A release that the detector granted after the thread's last poll.
    pub released_hold: Option<HoldKind>,
    /// The site of the thread's last call from Python, if its Python stack has not been read.
    pub unread_python_site: Option<CallSite>,
}

impl ThreadState {
    #[inline]
    pub fn clear_poll_sequence(&mut self) {
        self.streak.clear();
        self.rotation.clear();
    }
}

struct SuspendedThread {
    state: ThreadState,
    /// The rank's progress count when the thread last had the rank's state.
    progress_count: u64,
}

pub struct ThreadTable {
    /// The state of the thread that has the rank's state. A program that serializes its MPI calls
    /// itself counts as one thread.
    pub current: ThreadState,
    current_key: ThreadKey,
    suspended: FxHashMap<ThreadKey, SuspendedThread>,
    /// The thread that initialized MPI.
    pub initial_key: ThreadKey,
    /// Whether threads may call MPI concurrently.
    pub is_multiple: bool,
    /// Whether a second thread has done so.
    pub has_several_callers: bool,
}

impl ThreadTable {
    pub fn new(initial_key: ThreadKey, is_multiple: bool) -> Self {
        Self {
            current: ThreadState::default(),
            current_key: initial_key,
            suspended: FxHashMap::default(),
            initial_key,
            is_multiple,
            has_several_callers: false,
        }
    }

    #[inline]
    pub fn is_current(&self, key: ThreadKey) -> bool {
        self.current_key == key
    }

    /// Makes `key` the current thread. Progress by any thread ends the poll sequences of all.
    #[cold]
    pub fn switch_thread(&mut self, key: ThreadKey, progress_count: u64) {
        let resumed = self.suspended.remove(&key).map_or_default(|mut thread| {
            if thread.progress_count != progress_count {
                thread.state.clear_poll_sequence();
            }
            thread.state
        });
        let state = std::mem::replace(&mut self.current, resumed);
        let previous_key = std::mem::replace(&mut self.current_key, key);
        self.suspended.insert(previous_key, SuspendedThread { state, progress_count });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_keeps_its_own_misses_until_the_rank_makes_progress() {
        let mut threads = ThreadTable::new(ThreadKey(1), true);
        threads.current.streak.add_misses(5);
        threads.switch_thread(ThreadKey(2), 0);
        assert_eq!(threads.current.streak.miss_count(), 0);
        threads.current.streak.add_misses(3);
        threads.switch_thread(ThreadKey(1), 0);
        assert_eq!(threads.current.streak.miss_count(), 5);
        threads.switch_thread(ThreadKey(2), 1);
        assert_eq!(threads.current.streak.miss_count(), 0);
    }
}
