//! Queries on datatypes and reduction operations.

use crate::abi::get_abi;
use crate::functions;
use crate::handle::{Datatype, Operation};

impl Datatype {
    /// The bytes of data in one element.
    #[inline]
    pub fn get_size(self) -> i64 {
        let mut size = 0;
        // SAFETY: the output is a local.
        _ = unsafe { functions::Type_size_x(self, &mut size) };
        size
    }

    /// The distance between consecutive elements.
    pub fn get_extent(self) -> i64 {
        let (mut lower_bound, mut extent) = (0, 0);
        // SAFETY: the outputs are locals.
        _ = unsafe { functions::Type_get_extent_x(self, &mut lower_bound, &mut extent) };
        extent
    }

    /// The offsets from the first byte of data in an element to the end of the last.
    pub fn get_true_bounds(self) -> std::ops::Range<i64> {
        let (mut lower_bound, mut extent) = (0, 0);
        // SAFETY: the outputs are locals.
        _ = unsafe { functions::Type_get_true_extent_x(self, &mut lower_bound, &mut extent) };
        lower_bound..lower_bound + extent
    }

    /// The name, which is the one property of a predefined datatype that every ABI shares.
    pub fn get_name(self) -> String {
        // SAFETY: the outputs are as `read_object_name` describes.
        read_object_name(|name, length| _ = unsafe { functions::Type_get_name(self, name, length) })
    }
}

impl Operation {
    /// Whether the MPI, not the program, defines it.
    pub fn is_predefined(self) -> bool {
        get_abi().operations.contains(&self)
    }

    /// Whether it was declared commutative.
    pub fn is_commutative(self) -> bool {
        let mut flag = 0;
        // SAFETY: the output is a local.
        _ = unsafe { functions::Op_commutative(self, &mut flag) };
        flag != 0
    }
}

/// Calls `get_name` with space for `MPI_MAX_OBJECT_NAME` characters and for their number.
pub(crate) fn read_object_name(get_name: impl FnOnce(*mut std::ffi::c_char, *mut i32)) -> String {
    const CAPACITY: usize = 256;
    let (mut name, mut length) = ([0_u8; CAPACITY], 0);
    get_name(name.as_mut_ptr().cast(), &mut length);
    // Fortran pads names with blanks.
    String::from_utf8_lossy(&name[..length.clamp(0, CAPACITY as i32) as usize]).trim_end().into()
}
