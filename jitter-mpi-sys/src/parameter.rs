//! A typed key for each parameter of an intercepted function, for [`RawCall::get`].
//!
//! [`RawCall::get`]: crate::RawCall::get
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};

use crate::abi::get_abi;
use crate::arrays::RawStatus;
use crate::call::{Call, ParameterId};
use crate::handle::{
    Communicator, Count, Datatype, ErrorHandler, Group, Handle, Operation, RawArgument, Request,
};
use crate::signatures::with_parameters;

/// A parameter of the table of signatures.
pub trait Parameter: Copy {
    /// The type of its argument.
    type Value: Argument;
    #[doc(hidden)]
    const ID: ParameterId;
}

macro_rules! define_parameters {
    ($($name:ident: $type:ty,)*) => {$(
        #[doc = concat!("The parameter `", stringify!($name), "`.")]
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Parameter for $name {
            type Value = $type;
            const ID: ParameterId = ParameterId::$name;
        }
    )*};
}
with_parameters!(define_parameters);

/// A value that is passed in one register or stack slot.
pub trait Argument: Copy {
    /// Decodes an argument of `call`.
    ///
    /// # Safety
    /// The program must have passed `raw` for a parameter of this type.
    unsafe fn decode(raw: RawArgument, call: Call) -> Self;

    /// The value to pass.
    fn encode(self) -> RawArgument;

    /// Whether the argument requires the large-count form of a function.
    #[inline(always)]
    fn is_large(self) -> bool {
        false
    }
}

macro_rules! implement_by_cast {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Argument for $type {
            #[inline(always)]
            unsafe fn decode(raw: RawArgument, _: Call) -> Self {
                raw as Self
            }

            #[inline(always)]
            fn encode(self) -> RawArgument {
                self as RawArgument
            }
        }
    )*};
}
implement_by_cast!([] i32, [] RawArgument, [T] *const T, [T] *mut T);

macro_rules! implement_for_handles {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            #[inline(always)]
            unsafe fn decode(raw: RawArgument, _: Call) -> Self {
                Self(raw & get_abi().handle_mask)
            }

            #[inline(always)]
            fn encode(self) -> RawArgument {
                self.to_raw()
            }
        }
    )*};
}
implement_for_handles!(Communicator, Datatype, ErrorHandler, Group, Operation, Request);

impl Argument for Count {
    #[inline(always)]
    unsafe fn decode(raw: RawArgument, call: Call) -> Self {
        if call.is_large() {
            Self { value: raw as i64, is_large: true }
        } else {
            (raw as i32).into()
        }
    }

    #[inline(always)]
    fn encode(self) -> RawArgument {
        self.value as RawArgument
    }

    #[inline(always)]
    fn is_large(self) -> bool {
        self.is_large
    }
}
