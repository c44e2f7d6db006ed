//! Keeps tests that depend on timing apart from the load of the others.

use std::sync::{Condvar, Mutex};

use super::load::count_cores;

/// How much concurrent load a test tolerates. Tests of different classes never overlap, and the
/// classes run in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LoadClass {
    /// The result does not depend on load.
    Tolerant,
    /// The test relies on sleeps of a few milliseconds to order messages, or on a short timeout.
    TimingSensitive,
    /// The test measures time.
    Exclusive,
}

impl LoadClass {
    /// The number of tests of this class that may run at once.
    pub fn max_concurrency(self) -> usize {
        match self {
            // A test mostly waits for a launcher, a hold or a timeout.
            Self::Tolerant => 2 * count_cores() + 1,
            Self::TimingSensitive => count_cores(),
            Self::Exclusive => 1,
        }
    }
}

/// The class of each running test.
static RUNNING: Mutex<Vec<LoadClass>> = Mutex::new(Vec::new());
static TEST_FINISHED: Condvar = Condvar::new();

/// Counts a test as running until it is dropped.
pub struct Permit(());

impl Permit {
    /// Blocks until a test of `class` may start.
    pub fn acquire(class: LoadClass) -> Self {
        let must_wait = |running: &mut Vec<LoadClass>| {
            let has_other_class = running.iter().any(|&other| other != class);
            // The pool's size limits the tolerant tests, so that `--test-threads` can raise it.
            let is_full = class != LoadClass::Tolerant && running.len() >= class.max_concurrency();
            has_other_class || is_full
        };
        TEST_FINISHED.wait_while(RUNNING.lock().unwrap(), must_wait).unwrap().push(class);
        Self(())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        RUNNING.lock().unwrap().pop();
        TEST_FINISHED.notify_all();
    }
}
