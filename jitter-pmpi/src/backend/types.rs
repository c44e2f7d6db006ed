//! The types of `jitter-mpi-sys` under the traits of `jitter-core`.

use jitter_core::backend::{self, MpiResult, RequestArray};
use jitter_mpi_sys::{Call, Caller, HandleArray, Request, StatusArray, functions};

use crate::call_class::CallClass;

#[derive(Clone, Copy)]
pub struct NativeMpi;

#[derive(Clone, Copy)]
pub struct NativeCaller(pub Caller);

impl backend::Caller for NativeCaller {
    #[inline(always)]
    fn get_function_name(self) -> &'static str {
        self.0.call.to_base_form().name()
    }

    #[inline(always)]
    fn get_function_index(self) -> u32 {
        self.0.call as u32
    }

    fn moves_message(self) -> bool {
        use CallClass::*;
        // A macro of `jitter.h` has no class.
        (self.0.call as usize) < Call::INTERCEPTED.len()
            && matches!(
                CallClass::from_call(self.0.call),
                Send(_) | Isend(_) | Recv | Irecv | Probe(_) | Wait(_)
            )
    }
}

#[derive(Clone, Copy)]
pub struct NativeRequests<'a>(pub HandleArray<'a, Request>);

impl RequestArray<Request> for NativeRequests<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn get(self, index: usize) -> Request {
        self.0.get(index)
    }

    #[inline(always)]
    fn set(self, index: usize, request: Request) {
        self.0.set(index, request);
    }

    #[inline(always)]
    fn select(self, index: usize) -> Self {
        Self(self.0.select(index))
    }
}

#[derive(Clone, Copy)]
pub struct NativeStatuses<'a>(pub StatusArray<'a>);

impl backend::StatusArray for NativeStatuses<'_> {
    #[inline(always)]
    fn select(self, index: usize) -> Self {
        Self(self.0.select(index))
    }

    #[inline(always)]
    fn get_source_and_tag(self) -> (i32, i32) {
        self.0.get_source_and_tag()
    }

    fn get_error(self) -> MpiResult {
        self.0.get_error()
    }

    fn set_error(self, result: MpiResult) {
        self.0.set_error(result);
    }

    #[allow(unsafe_code)]
    fn is_cancelled(self) -> bool {
        let mut flag = 0;
        // SAFETY: the status exists, and the output is a local.
        _ = unsafe { functions::Test_cancelled(self.0.select(0).as_ptr(), &mut flag) };
        flag != 0
    }

    fn swap(self, first_index: usize, second_index: usize) {
        self.0.swap(first_index, second_index);
    }
}
