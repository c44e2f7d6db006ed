//! System calls that several parts of the sandbox use.

use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;

/// Converts the return value of a libc function that sets `errno`.
pub fn check_status(return_value: impl Into<i64>) -> io::Result<()> {
    if return_value.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Allocates a `T` that the rank shares with its children, and that is never freed.
///
/// # Safety
/// Zeroes must be a valid `T`.
pub unsafe fn allocate_shared<T>() -> Option<&'static T> {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
    // SAFETY: the new mapping is page-aligned and never unmapped.
    unsafe {
        let start = libc::mmap(null_mut(), size_of::<T>(), protection, flags, -1, 0);
        (start != libc::MAP_FAILED).then(|| &*start.cast())
    }
}

/// Runs `action` with every signal blocked in this thread.
pub fn with_signals_blocked<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: zeroes are a valid set, and both sets outlive the calls.
    unsafe {
        let mut all_signals = zeroed();
        let mut previous_mask = zeroed();
        libc::sigfillset(&mut all_signals);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all_signals, &mut previous_mask);
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, &previous_mask, null_mut());
        result
    }
}

/// Exits without flushing the program's streams or running its exit handlers.
pub fn exit_sandbox() -> ! {
    loop {
        // SAFETY: it has no precondition. A sanitizer would intercept `_exit`.
        unsafe { libc::syscall(libc::SYS_exit_group, 0) };
    }
}
