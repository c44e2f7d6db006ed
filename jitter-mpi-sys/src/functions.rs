//! A typed call for each function in the table of signatures.
//!
//! An intercepted function takes a [`Route`] first, and uses its large-count form if a
//! [`Count`] requires that. An internal function always goes to the MPI itself.
#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_void};

use crate::arrays::RawStatus;
use crate::call::Call;
use crate::handle::{Communicator, Datatype, ErrorHandler, Group, MpiResult, Operation, Request};
use crate::library::{Route, invoke_function};
use crate::parameter::{self, Argument, Parameter};

macro_rules! define_intercepted_function {
    ($name:ident (..)) => {};
    ($name:ident ($($parameter:ident),*)) => {
        #[doc = concat!("Calls `MPI_", stringify!($name), "`.")]
        ///
        /// # Safety
        /// Each pointer must be valid for as long as the MPI standard requires.
        #[inline(always)]
        pub unsafe fn $name(
            route: Route,
            $($parameter: <parameter::$parameter as Parameter>::Value),*
        ) -> MpiResult {
            let is_large = false $(|| $parameter.is_large())*;
            let call = if is_large { Call::$name.to_large_form() } else { Call::$name };
            // SAFETY: the table gives the signature, and the caller guarantees the pointers.
            unsafe { invoke_function(route, call, &[$($parameter.encode()),*]) }
        }
    };
}

macro_rules! define_functions {
    (
        intercepted { $($prefix:ident {
            $([$($name:ident $(/$large:ident)?)*] $parameters:tt;)*
        })* }
        internal { $($internal:ident($($parameter:ident: $type:ty),*);)* }
        header $header:tt
    ) => {
        $($($(define_intercepted_function!($name $parameters);)*)*)*
        $(
            #[doc = concat!("Calls the MPI's own `MPI_", stringify!($internal), "`.")]
            ///
            /// # Safety
            /// Each pointer must be valid for as long as the MPI standard requires.
            #[inline(always)]
            pub unsafe fn $internal($($parameter: $type),*) -> MpiResult {
                // SAFETY: the table gives the signature, and the caller guarantees the pointers.
                unsafe { invoke_function(Route::Pmpi, Call::$internal, &[$($parameter.encode()),*]) }
            }
        )*
    };
}
crate::with_signatures!(define_functions);
