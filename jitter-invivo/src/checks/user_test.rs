//! `JITTER_TEST`.
#![allow(unsafe_code)]

use std::ffi::c_void;

use crate::context::RankContext;
use crate::findings::FailureSite;
use crate::policy::NextAttempt;
use crate::runner::{self, Check};
use crate::sandbox::{self, Interruption, Outcome};

type TestFunction = unsafe extern "C-unwind" fn(*mut c_void) -> i32;

/// Runs `function(state)` in a sandbox.
///
/// # Safety
/// `function` must be a test function that accepts `state`.
pub unsafe fn check_test(
    context: &'static RankContext,
    name: &str,
    function: *const c_void,
    state: *mut c_void,
    locate: impl FnOnce() -> Option<FailureSite>,
) -> NextAttempt {
    // SAFETY: see above.
    let call_test =
        || unsafe { std::mem::transmute::<*const c_void, TestFunction>(function)(state) };
    runner::run_check(context, Check::for_test(name), locate, || {
        match sandbox::call_guarded(call_test) {
            Ok(0) | Err(Interruption::Exit(0)) => Outcome::Passed,
            Ok(return_value) => Outcome::Returned(return_value),
            Err(interruption) => Outcome::Interrupted(interruption),
        }
    })
}
