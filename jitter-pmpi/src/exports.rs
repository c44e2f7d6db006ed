//! The exported `MPI_*` symbols. Each is a stub that jumps to its redirection, if it has one.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicPtr;

use jitter_mpi_sys::{Call, MpiResult, RawCall};

use crate::entry_point::entry_point;
use crate::redirection::TARGETS;
use crate::{init, session, wrappers};

static GENERAL_ENTRY: AtomicPtr<()> =
    AtomicPtr::new(entry_point!(|index: usize| Call::INTERCEPTED[index], handle_call));

#[inline(always)]
fn handle_call(call: &RawCall) -> MpiResult {
    match call.function() {
        Call::Init | Call::Init_thread => init::initialize(call),
        Call::Session_init => session::initialize_session(call),
        _ => wrappers::dispatch_call(call),
    }
}

#[cfg(target_arch = "x86_64")]
macro_rules! stub_body {
    ($call:expr) => {
        core::arch::naked_asm!(
            "movq xmm0, qword ptr [rsp]",
            "lea r11, [rsp + 8]",
            "movq xmm1, r11",
            "mov r11, qword ptr [rip + {targets} + 8 * {index}]",
            "test r11, r11",
            "jz 2f",
            "jmp r11",
            "2:",
            "mov r11d, {index}",
            "movq xmm2, r11",
            "jmp qword ptr [rip + {general}]",
            index = const $call as usize,
            targets = sym TARGETS,
            general = sym GENERAL_ENTRY,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! stub_body {
    ($call:expr) => {
        core::arch::naked_asm!(
            "fmov d0, x30",
            "mov x16, sp",
            "fmov d1, x16",
            "mov x16, #{index}",
            "fmov d2, x16",
            "adrp x17, {targets}",
            "add x17, x17, :lo12:{targets}",
            "ldr x16, [x17, x16, lsl #3]",
            "cbnz x16, 2f",
            "adrp x17, {general}",
            "ldr x16, [x17, :lo12:{general}]",
            "2:",
            "br x16",
            index = const $call as usize,
            targets = sym TARGETS,
            general = sym GENERAL_ENTRY,
        )
    };
}

macro_rules! define_stub {
    ($prefix:ident $name:ident) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = concat!(stringify!($prefix), stringify!($name)))]
            extern "C" fn stub() {
                stub_body!(Call::$name)
            }
        };
    };
}

macro_rules! define_stubs {
    (
        intercepted { $($prefix:ident {
            $([$($name:ident $(/$large:ident)?)*] $parameters:tt;)*
        })* }
        $($rest:tt)*
    ) => {
        $($($(define_stub!($prefix $name); $(define_stub!($prefix $large);)?)*)*)*
    };
}
jitter_mpi_sys::with_signatures!(define_stubs);
