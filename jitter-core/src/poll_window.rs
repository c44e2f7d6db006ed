//! Lets a run of unperturbed polls go straight to the MPI, without the rank's state.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use jitter_trace::{DecisionKind, RankHeader};

/// A program may poll every 20 ns, and the general path takes three times that. So after a miss,
/// it opens this window for the rest of a batch that is not admitted. A poll inside the window
/// only counts its miss in the header.
///
/// Whoever acquires the rank's state must close the window, so that nothing that allowed it to
/// open can change while it is open.
pub struct PollWindow {
    is_open: AtomicBool,
    /// For each kind, the miss count at which the window ends.
    miss_limits: [AtomicU32; DecisionKind::COUNT],
}

impl PollWindow {
    /// A window that is closed.
    pub const fn new_closed() -> Self {
        Self { is_open: AtomicBool::new(false), miss_limits: [const { AtomicU32::new(0) }; _] }
    }

    pub(crate) fn open(&self, header: &RankHeader, poll_count: u32) {
        for (limit, kind) in self.miss_limits.iter().zip(DecisionKind::ALL) {
            // The first miss of a kind is recorded with its site, which takes the general path.
            let miss_count = header.get_misses(kind).count;
            limit.store(
                if miss_count == 0 { 0 } else { miss_count.saturating_add(poll_count) },
                Relaxed,
            );
        }
        self.is_open.store(true, Relaxed);
    }

    /// Sends the next poll through the general path.
    #[inline(always)]
    pub fn close(&self) {
        self.is_open.store(false, Relaxed);
    }

    /// Whether polls may skip the general path at all.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Whether the next poll of `kind` may skip the general path.
    #[inline(always)]
    pub fn admits_poll(&self, header: &RankHeader, kind: DecisionKind) -> bool {
        self.is_open()
            && header.get_misses(kind).count < self.miss_limits[kind as usize].load(Relaxed)
    }
}
