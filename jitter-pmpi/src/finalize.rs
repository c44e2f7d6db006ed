//! Ends the layer inside `MPI_Finalize`.
//!
//! The delete callbacks of `MPI_COMM_SELF` may still communicate, and they run newest first
//! (MPI 4.1, 11.2.4). So the layer ends in a callback that it registers at the start.

use std::ffi::c_void;
use std::ptr::null_mut;

use jitter_core::finalize::{FinalizeOrder, close_rank, drain_rank};
use jitter_mpi_sys::{functions, get_abi, get_library};

use crate::guard::{acquire_state, retire_state};
use crate::{diagnostics, imports};

pub fn get_finalize_order() -> FinalizeOrder {
    match get_library().is_finalize_wrapped {
        false => FinalizeOrder::Plain,
        true if imports::can_create_keyvals() => FinalizeOrder::WrappedWithCallbacks,
        true => FinalizeOrder::Wrapped,
    }
}

/// Makes [`finish_rank`] the last code that can use the MPI.
#[allow(unsafe_code)]
pub fn register_delete_callback() {
    extern "C" fn decline_copy(
        _: usize,
        _: i32,
        _: usize,
        _: usize,
        _: usize,
        is_copied: &mut i32,
    ) -> i32 {
        *is_copied = 0;
        0
    }
    let (copy, delete, mut key) = (decline_copy as *const c_void, finish_rank as *const c_void, 0);
    // SAFETY: the callbacks have the required signatures, or take no argument; the key is a local.
    unsafe {
        _ = functions::Comm_create_keyval(copy, delete, &mut key, null_mut());
        _ = functions::Comm_set_attr(get_abi().comm_self, key, null_mut());
        _ = functions::Comm_free_keyval(&mut key);
    }
}

extern "C-unwind" fn finish_rank() -> i32 {
    if let Some(mut guard) = acquire_state() {
        drain_rank(&mut guard, get_finalize_order());
        jitter_invivo::finalize();
        retire_state();
        if guard.config().counters {
            diagnostics::report_counters(guard.get_rank(), guard.header());
        }
        close_rank(&mut guard);
    }
    0
}
