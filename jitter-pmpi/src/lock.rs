//! Mutual exclusion on the rank's state. It takes a mutex only under `MPI_THREAD_MULTIPLE`.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use jitter_core::{PollWindow, ThreadKey};
use jitter_mpi_sys::os;
use parking_lot::{Mutex, MutexGuard};

/// Every acquisition closes it.
pub static POLL_WINDOW: PollWindow = PollWindow::new_closed();
/// The key of every thread of a program that serializes its MPI calls itself.
pub const ANY_THREAD: ThreadKey = ThreadKey(1);
const NO_THREAD: usize = 0;
/// The most milliseconds that [`wait_for_unlocked_owner`] waits.
const MAX_OWNER_WAIT: u32 = 1000;

static IS_LOCKING: AtomicBool = AtomicBool::new(false);
static MUTEX: Mutex<()> = Mutex::new(());
/// The key of the thread that has the state.
static OWNER: AtomicUsize = AtomicUsize::new(NO_THREAD);

thread_local! {
    /// It has no destructor, so it stays usable while the thread exits.
    static HELD_MUTEX: Cell<Option<ManuallyDrop<MutexGuard<'static, ()>>>> = const { Cell::new(None) };
}

#[inline(always)]
pub fn is_locking() -> bool {
    IS_LOCKING.load(Relaxed)
}

/// Makes every later acquisition take the mutex. Returns whether that is a change.
pub fn enable_locking() -> bool {
    !IS_LOCKING.swap(true, SeqCst)
}

/// After [`enable_locking`], waits for a thread that has acquired the state without the mutex.
/// The wait is bounded because that may be this very thread, inside a `dlopen`.
pub fn wait_for_unlocked_owner() {
    for _ in 0..MAX_OWNER_WAIT {
        std::thread::sleep(Duration::from_millis(1));
        if OWNER.load(SeqCst) != ANY_THREAD.0 {
            break;
        }
    }
}

#[inline(always)]
pub fn get_thread_key() -> ThreadKey {
    if is_locking() { ThreadKey(os::get_pthread_id()) } else { ANY_THREAD }
}

#[inline(always)]
pub fn is_owner(thread: ThreadKey) -> bool {
    OWNER.load(Relaxed) == thread.0
}

#[inline(always)]
pub fn acquire_ownership(thread: ThreadKey) {
    if thread != ANY_THREAD {
        lock_mutex();
    }
    OWNER.store(thread.0, Relaxed);
    POLL_WINDOW.close();
}

/// Gives up the state but keeps the mutex, so that only this thread can acquire the state next.
#[inline(always)]
pub fn lend_ownership() {
    OWNER.store(NO_THREAD, Relaxed);
}

#[inline(always)]
pub fn release_ownership() {
    let has_mutex = !is_owner(ANY_THREAD);
    OWNER.store(NO_THREAD, Relaxed);
    if has_mutex {
        unlock_mutex();
    }
}

#[inline(never)]
fn lock_mutex() {
    let held = HELD_MUTEX.take().unwrap_or_else(|| ManuallyDrop::new(MUTEX.lock()));
    HELD_MUTEX.set(Some(held));
}

/// Fair unlocking gives every polling thread its turn.
#[inline(never)]
fn unlock_mutex() {
    if let Some(held) = HELD_MUTEX.take() {
        MutexGuard::unlock_fair(ManuallyDrop::into_inner(held));
    }
}
