//! Access to the rank's state.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::ptr::{NonNull, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use jitter_core::ThreadKey;
use jitter_core::fallback::observe_thread;
use jitter_core::state::{JobContext, RankState, StateGuard};

use crate::backend::NativeMpi;
use crate::lock::{self, ANY_THREAD};

type State = RankState<NativeMpi>;

/// Set inside `MPI_Init`, before the state.
pub static JOB: OnceLock<JobContext<NativeMpi>> = OnceLock::new();
static STATE: AtomicPtr<State> = AtomicPtr::new(null_mut());

pub fn install_state(state: State) {
    STATE.store(Box::into_raw(Box::new(state)), Release);
}

/// From now on every call is passed on. The state is not freed, because a guard may still exist.
pub fn retire_state() {
    STATE.store(null_mut(), Release);
}

/// Whether the rank is between `MPI_Init` and `MPI_Finalize`.
pub fn is_active() -> bool {
    !STATE.load(Acquire).is_null()
}

/// Makes every later access take a mutex. A session has a thread level of its own, which
/// `MPI_Query_thread` does not report (MPI 4.1, 11.3.1).
pub fn enable_locking() {
    if lock::enable_locking() && is_active() {
        lock::wait_for_unlocked_owner();
    }
}

/// Exclusive access to the state.
pub struct Guard {
    state: NonNull<State>,
}

/// `None` if the rank is not active, or if the MPI has called back into the program while this
/// thread has the state and has not lent it.
#[inline(always)]
pub fn acquire_state() -> Option<Guard> {
    let state = NonNull::new(STATE.load(Acquire))?;
    let thread = lock::get_thread_key();
    if lock::is_owner(thread) {
        return None;
    }
    lock::acquire_ownership(thread);
    let mut guard = Guard { state };
    if thread != ANY_THREAD {
        enter_thread(&mut guard, thread);
    }
    Some(guard)
}

#[inline(never)]
fn enter_thread(guard: &mut Guard, thread: ThreadKey) {
    guard.activate_thread(thread);
    observe_thread(guard, thread);
}

/// Acquires the state again when it is dropped, even if a C++ exception passes through.
struct Reacquisition<'a>(&'a mut Guard);

impl Drop for Reacquisition<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let thread = lock::get_thread_key();
        lock::acquire_ownership(thread);
        if thread != ANY_THREAD {
            self.0.activate_thread(thread);
        }
    }
}

impl StateGuard<NativeMpi> for Guard {
    #[inline(always)]
    fn unlocked<T>(&mut self, action: impl FnOnce() -> T + Send) -> T {
        lock::release_ownership();
        let _reacquisition = Reacquisition(self);
        action()
    }

    #[inline(always)]
    fn lend_to_callbacks<T>(&mut self, action: impl FnOnce() -> T + Send) -> T {
        lock::lend_ownership();
        let _reacquisition = Reacquisition(self);
        action()
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        lock::release_ownership();
    }
}

impl Deref for Guard {
    type Target = State;

    #[inline(always)]
    fn deref(&self) -> &State {
        // SAFETY: the state is never freed, and a guard that is not borrowed by one of its two
        // methods is the owner. An `Rc` of the state is used only by the owner; see `StateGuard`.
        unsafe { self.state.as_ref() }
    }
}

impl DerefMut for Guard {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State {
        // SAFETY: as in `deref`.
        unsafe { self.state.as_mut() }
    }
}
