//! The floating-point environment of a search.

use super::guarded_call::{call_guarded, start_call_timer};
use crate::search::Rounding;

unsafe extern "C" {
    safe fn fesetround(mode: i32) -> i32;
    safe fn feclearexcept(flags: i32) -> i32;
    safe fn fetestexcept(flags: i32) -> i32;
    safe fn fedisableexcept(flags: i32) -> i32;
}

// From `fenv.h`, for x86-64 and for AArch64.
const FE_TONEAREST: i32 = 0;
const FE_UPWARD: i32 = if cfg!(target_arch = "x86_64") { 0x800 } else { 0x40_0000 };
const FE_DOWNWARD: i32 = if cfg!(target_arch = "x86_64") { 0x400 } else { 0x80_0000 };
const FE_INEXACT: i32 = if cfg!(target_arch = "x86_64") { 0x20 } else { 0x10 };
const ALL_EXCEPTIONS: i32 = !0;

/// Generated inputs may make the search's own arithmetic trap, or the program's code loop forever.
pub fn prepare_for_search() {
    fedisableexcept(ALL_EXCEPTIONS);
    start_call_timer();
}

/// A guarded call under `rounding`. If `body` returns, the result is whether it rounded anything.
pub fn call_with_rounding(rounding: Rounding, body: impl FnOnce()) -> Option<bool> {
    let is_inexact = call_guarded(|| {
        fedisableexcept(ALL_EXCEPTIONS);
        fesetround(match rounding {
            Rounding::Nearest => FE_TONEAREST,
            Rounding::Up => FE_UPWARD,
            Rounding::Down => FE_DOWNWARD,
        });
        feclearexcept(FE_INEXACT);
        body();
        fetestexcept(FE_INEXACT) != 0
    });
    fesetround(FE_TONEAREST);
    is_inexact.ok()
}
