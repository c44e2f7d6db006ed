//! The one export behind `jitter.h` and `jitter.f90`.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};

use jitter_mpi_sys::{Call, Caller};
use jitter_trace::hash_text;

use crate::checks::{self, HookAddresses, ReducerArguments};
use crate::context::{RankContext, get_context, is_forked_process};
use crate::host_access::{locate_macro, swap_region};
use crate::policy::{Mark, NextAttempt, SamplingRate, SkipReason};
use crate::runner;

// The header's `request`, for each of its macros.
const REQUEST_PERTURB: i32 = 0;
const REQUEST_ASSERT: i32 = 1;
const REQUEST_TEST: i32 = 2;
const REQUEST_REDUCER: i32 = 3;

/// Passes the return address and the stack pointer in floating-point registers, which leaves the
/// header's integer arguments where they are.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn jitter_entry_v1() {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!(
        "movq xmm0, qword ptr [rsp]",
        "lea r11, [rsp + 8]",
        "movq xmm1, r11",
        "jmp {}",
        sym dispatch_request,
    );
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!("fmov d0, x30", "mov x16, sp", "fmov d1, x16", "b {}", sym dispatch_request);
}

/// From `request` on, the parameters are those of the header's `jitter_entry_`.
#[allow(clippy::too_many_arguments)]
unsafe extern "C" fn dispatch_request(
    return_address: f64,
    stack_pointer: f64,
    request: i32,
    mark: Option<&Mark>,
    name: *const c_char,
    expression: *const c_char,
    function: *const c_void,
    data: *mut c_void,
    count: usize,
    element_size: usize,
    element_format: *const c_char,
    result_format: *const c_char,
    hooks: Option<&HookAddresses>,
) -> i32 {
    // SAFETY: the header passes C strings or null.
    let [name, expression, element_format, result_format] =
        [name, expression, element_format, result_format]
            .map(|text| unsafe { read_c_string(text) });
    let locate = |call| {
        locate_macro(Caller {
            call,
            return_address: return_address.to_bits() as usize,
            stack_pointer: stack_pointer.to_bits() as usize,
        })
    };
    // Fortran passes 0 for a line number or an element size.
    let to_optional = |value: usize| (value != 0).then_some(value);
    match (request, mark) {
        (REQUEST_PERTURB, _) => return swap_region(count != 0).into(),
        (REQUEST_ASSERT, _) => {
            let source_line = to_optional(count).map(|line| (&*name, line));
            checks::report_assertion(&expression, source_line, || locate(Call::JITTER_ASSERT));
        }
        (_, Some(mark)) if is_forked_process() => mark.disable(),
        (REQUEST_TEST, Some(mark)) => {
            sample_mark(mark, &name, SamplingRate::for_test, |context, _| {
                // SAFETY: the header has checked the function's type.
                unsafe {
                    checks::check_test(context, &name, function, data, || locate(Call::JITTER_TEST))
                }
            })
        }
        (REQUEST_REDUCER, Some(mark)) => {
            let arguments = ReducerArguments {
                name: &name,
                function_expression: &expression,
                function,
                list: data,
                element_count: count,
                element_size: to_optional(element_size),
                element_format: &element_format,
                result_format: &result_format,
                hooks,
            };
            sample_mark(mark, &name, SamplingRate::for_reducer, |context, call_number| {
                // SAFETY: the header has checked the function's type, and measured the elements.
                unsafe {
                    checks::check_reducer(context, &arguments, call_number, || {
                        locate(Call::JITTER_REDUCER)
                    })
                }
            });
        }
        _ => {}
    }
    0
}

/// # Safety
/// `text` must be null or a C string that is valid for `'a`.
unsafe fn read_c_string<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: see above.
    if text.is_null() { "".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}

/// Calls `run_check` with this call's number if `mark` samples it.
fn sample_mark(
    mark: &Mark,
    name: &str,
    select_rate: fn(&jitter_config::InvivoConfig, &str, u32) -> SamplingRate,
    run_check: impl FnOnce(&'static RankContext, i64) -> NextAttempt,
) {
    let Some(context) = get_context() else { return runner::record_skip(SkipReason::BeforeInit) };
    let rate = select_rate(&context.settings, name, context.world_size);
    let key = [context.seed, context.rank.0.into(), hash_text(name)];
    mark.sample(rate, key, |call_number| run_check(context, call_number));
}
