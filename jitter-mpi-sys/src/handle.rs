//! The values that MPI functions take and return. On x86-64 and AArch64 each fits one register.

use std::num::NonZeroI32;

/// An integer, handle or pointer as the calling convention passes it.
pub type RawArgument = usize;
/// A return value other than `MPI_SUCCESS`.
pub type ErrorCode = NonZeroI32;
/// The result of an MPI function.
pub type MpiResult<T = ()> = Result<T, ErrorCode>;

/// Interprets the `int` that an MPI function returned.
#[inline(always)]
pub(crate) fn to_result(return_value: i32) -> MpiResult {
    ErrorCode::new(return_value).map_or(Ok(()), Err)
}

/// The `int` that an MPI function returns for `result`.
#[inline(always)]
pub fn to_return_value(result: MpiResult) -> i32 {
    result.err().map_or(0, ErrorCode::get)
}

/// An opaque MPI handle, zero-extended to a word where the ABI uses an `int`.
pub trait Handle: Copy + Eq {
    /// Wraps `raw`.
    ///
    /// # Safety
    /// The program or the MPI must have supplied `raw` as a handle of this type.
    unsafe fn from_raw(raw: RawArgument) -> Self;

    /// The value to pass to the MPI.
    fn to_raw(self) -> RawArgument;
}

macro_rules! define_handles {
    ($($name:ident $c_name:literal,)*) => {$(
        #[doc = concat!("An `", $c_name, "`. The default value is only storage for an output.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(crate) RawArgument);

        impl Handle for $name {
            #[inline(always)]
            unsafe fn from_raw(raw: RawArgument) -> Self {
                Self(raw)
            }

            #[inline(always)]
            fn to_raw(self) -> RawArgument {
                self.0
            }
        }
    )*};
}

define_handles! {
    Communicator "MPI_Comm",
    Datatype "MPI_Datatype",
    ErrorHandler "MPI_Errhandler",
    Group "MPI_Group",
    Operation "MPI_Op",
    Request "MPI_Request",
}

/// An element count, which selects the `_c` form of a call if it is an `MPI_Count`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    /// The number of elements.
    pub value: i64,
    /// Whether it is an `MPI_Count`, not an `int`.
    pub is_large: bool,
}

impl From<i32> for Count {
    #[inline(always)]
    fn from(value: i32) -> Self {
        Self { value: value.into(), is_large: false }
    }
}
