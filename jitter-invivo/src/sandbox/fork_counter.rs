//! Lets a new sandbox wake the collector thread.
//!
//! If the rank issued the wake-up, the scheduler would use it to run the child on the rank's
//! processor, and the rank would stall for the whole check.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use rustix::thread::futex::{self, Flags, Timespec};

use super::system::allocate_shared;

/// A sandbox may be killed before it increments the counter, so a wait is bounded.
const MAX_WAIT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// The number of sandboxes that have started, as a futex in shared memory.
#[repr(transparent)]
pub struct ForkCounter(AtomicU32);

static COUNTER: OnceLock<Option<&'static ForkCounter>> = OnceLock::new();

impl ForkCounter {
    /// `None` if the shared memory cannot be allocated.
    pub fn get_or_allocate() -> Option<&'static Self> {
        // SAFETY: zeroes are a valid count.
        *COUNTER.get_or_init(|| unsafe { allocate_shared() })
    }

    pub fn load(&self) -> u32 {
        self.0.load(Acquire)
    }

    /// Sleeps while the count is `previous_count`. It may return early.
    pub fn wait_for_change(&self, previous_count: u32) {
        _ = futex::wait(&self.0, Flags::empty(), previous_count, Some(&MAX_WAIT));
    }
}

/// Called by a new sandbox, before its shared memory becomes private.
pub fn notify_collector() {
    if let Some(Some(ForkCounter(count))) = COUNTER.get() {
        count.fetch_add(1, Release);
        _ = futex::wake(count, Flags::empty(), 1);
    }
}
