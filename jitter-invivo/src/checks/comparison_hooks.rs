//! Records the comparisons of code that was compiled with `-fsanitize-coverage=trace-cmp`.
//!
//! Such code calls hooks, which may be the header's empty ones or a sanitizer runtime's. This
//! library exports none of its own. It overwrites the linked ones with a jump, in the sandbox's
//! private copy of the code, so the program itself is never affected.
#![allow(unsafe_code)]
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, unused_imports))]

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use jitter_mpi_sys::memory::MIN_PAGE_SIZE;

use crate::search::{Comparison, Number};

/// The hooks for 1, 2, 4 and 8 bytes, the same with a constant, then `switch`, `float`, `double`.
/// A missing hook has the address 0.
pub type HookAddresses = [usize; 11];

// Indices in `HookAddresses`.
const FIRST_CONSTANT_HOOK: u8 = 4;
const SWITCH_HOOK: u8 = 8;
const FLOAT_HOOK: u8 = 9;

const MAX_SWITCH_CASES: u64 = 64;
const MAX_RECORDED_COMPARISONS: usize = 2048;

/// The buffer of the current [`record_comparisons`], or null. It is not behind a lock, because a
/// signal may abandon a call inside a hook.
static RECORDING: AtomicPtr<Vec<Comparison>> = AtomicPtr::new(std::ptr::null_mut());

/// The comparisons that `call_reducer` executes, or none if it returns `false`.
pub fn record_comparisons(call_reducer: impl FnOnce() -> bool) -> Vec<Comparison> {
    // A hook must not allocate.
    let mut comparisons = Vec::with_capacity(MAX_RECORDED_COMPARISONS);
    RECORDING.store(&raw mut comparisons, Relaxed);
    let has_returned = call_reducer();
    RECORDING.store(std::ptr::null_mut(), Relaxed);
    if has_returned { comparisons } else { Vec::new() }
}

/// Redirects `hooks` to this module, and returns whether that succeeded. Only a sandbox may do so.
#[cfg(target_arch = "x86_64")]
pub fn patch_hooks(hooks: &HookAddresses) -> bool {
    (0..).zip(hooks).all(|(index, &address)| address == 0 || patch_hook(index, address))
}

#[cfg(not(target_arch = "x86_64"))]
pub fn patch_hooks(_: &HookAddresses) -> bool {
    false
}

#[cfg(target_arch = "x86_64")]
fn patch_hook(hook_index: u8, address: usize) -> bool {
    let target = (enter_hook as *const () as usize).to_le_bytes();
    // mov dl, hook_index; mov rax, enter_hook; jmp rax
    let code = [&[0xb2, hook_index, 0x48, 0xb8], &target[..], &[0xff, 0xe0]].concat();
    let page_start = address & !(MIN_PAGE_SIZE - 1);
    let length = address + code.len() - page_start;
    // SAFETY: every hook has 16 bytes to itself: the header's and the module's are padded, and
    // the runtimes align their functions. No other thread exists to run in the page.
    unsafe {
        let protect =
            |access| libc::mprotect(page_start as *mut _, length, libc::PROT_READ | access) == 0;
        if !protect(libc::PROT_WRITE | libc::PROT_EXEC) {
            return false;
        }
        (address as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len());
        protect(libc::PROT_EXEC)
    }
}

/// Passes the hook's return address as the fourth integer argument.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
extern "C" fn enter_hook() {
    core::arch::naked_asm!("mov rcx, qword ptr [rsp]", "jmp {}", sym record_hook_call)
}

/// A hook has either two integer or two floating-point arguments. Only the low byte of
/// `hook_index` is set.
extern "C" fn record_hook_call(
    first_integer: u64,
    second_integer: u64,
    hook_index: u64,
    location: u64,
    first_float: f64,
    second_float: f64,
) {
    // SAFETY: the buffer outlives the recorded call, and a sandbox has one thread.
    let Some(comparisons) = (unsafe { RECORDING.load(Relaxed).as_mut() }) else { return };
    let mut record = |comparison| {
        if comparisons.len() < MAX_RECORDED_COMPARISONS {
            comparisons.push(comparison);
        }
    };
    match hook_index as u8 {
        hook_index @ ..SWITCH_HOOK => {
            let size = 1 << (hook_index % FIRST_CONSTANT_HOOK);
            let operands = [first_integer, second_integer].map(|bits| sign_extend(bits, size));
            record(Comparison {
                location,
                size,
                operands,
                has_constant: hook_index >= FIRST_CONSTANT_HOOK,
            });
        }
        SWITCH_HOOK => {
            // SAFETY: the compiler's table holds the number of cases, their width, and the cases.
            let read_table =
                |index: u64| unsafe { (second_integer as *const u64).add(index as usize).read() };
            let size = (read_table(1) as usize / 8).clamp(1, 8);
            for case in 0..read_table(0).min(MAX_SWITCH_CASES) {
                let operands =
                    [read_table(2 + case), first_integer].map(|bits| sign_extend(bits, size));
                // The top byte of an address is free to tell the cases apart.
                let location = location ^ (case + 1) << 56;
                record(Comparison { location, size, operands, has_constant: true });
            }
        }
        FLOAT_HOOK => {
            let operands = [first_float, second_float]
                .map(|register| Number::Float(f32::from_bits(register.to_bits() as u32).into()));
            record(Comparison { location, size: 4, operands, has_constant: false });
        }
        _ => {
            let operands = [first_float, second_float].map(Number::Float);
            record(Comparison { location, size: 8, operands, has_constant: false });
        }
    }
}

fn sign_extend(bits: u64, size: usize) -> Number {
    let unused_bits = 64 - 8 * size;
    Number::Integer(((bits << unused_bits) as i64 >> unused_bits).into())
}
