//! The layer's own calls on requests.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::abi::get_abi;
use crate::arrays::{RawStatus, StatusArray};
use crate::buffer::Buffer;
use crate::functions;
use crate::handle::{Communicator, Count, Datatype, MpiResult, Request};
use crate::library::Route::{self, Pmpi};

/// The signature of `MPI_Isend`, `MPI_Irecv` and their persistent forms.
type StartFunction = unsafe fn(
    Route,
    *mut c_void,
    Count,
    Datatype,
    i32,
    i32,
    Communicator,
    *mut Request,
) -> MpiResult;

fn start_empty_transfer(start: StartFunction, peer: i32, communicator: Communicator) -> Request {
    let (buffer, mut request) = (Buffer::empty(), Request::default());
    let (address, count, datatype) = (buffer.address(), buffer.count(), buffer.datatype());
    // SAFETY: the buffer is empty, and the output is a local.
    _ = unsafe { start(Pmpi, address, count, datatype, peer, 0, communicator, &mut request) };
    request
}

fn start_null_transfer(start: StartFunction) -> Request {
    start_empty_transfer(start, get_abi().proc_null, get_abi().comm_world)
}

impl Request {
    /// An inactive persistent request, whose handle is unique until it is freed.
    pub fn create_inactive() -> Self {
        start_null_transfer(functions::Recv_init)
    }

    /// A request that is complete.
    pub fn create_complete() -> Self {
        start_null_transfer(functions::Isend)
    }

    /// A request that reports its cancellation. No message may ever be sent on `private`.
    pub fn create_cancelled(private: Communicator) -> Self {
        let mut request = start_empty_transfer(functions::Irecv, 0, private);
        // SAFETY: the argument is a local.
        _ = unsafe { functions::Cancel(Pmpi, &mut request) };
        request
    }

    /// A generalized request that stays pending until [`Request::free_generalized`].
    pub fn create_generalized() -> Self {
        extern "C" fn return_success() -> i32 {
            0
        }
        let (callback, mut request) = (return_success as *const c_void, Self::default());
        // SAFETY: the callback ignores its arguments, and the output is a local.
        _ = unsafe {
            functions::Grequest_start(callback, callback, callback, null_mut(), &mut request)
        };
        request
    }

    /// Completes and frees a request from [`Request::create_generalized`].
    pub fn free_generalized(self) {
        // SAFETY: the function takes no pointer.
        _ = unsafe { functions::Grequest_complete(self) };
        _ = self.free(Pmpi);
    }

    /// The handles that the MPI gives to every send, and every receive, that is complete at once.
    pub fn find_shared_handles() -> [Option<Self>; 2] {
        [functions::Isend as StartFunction, functions::Irecv].map(|start| {
            let mut requests = [start_null_transfer(start), start_null_transfer(start)];
            let shared = (requests[0] == requests[1]).then_some(requests[0]);
            for request in &mut requests {
                request.test(Pmpi, None);
            }
            shared
        })
    }

    /// `MPI_Request_free`.
    #[inline]
    pub fn free(mut self, route: Route) -> MpiResult {
        // SAFETY: the argument is a local.
        unsafe { functions::Request_free(route, &mut self) }
    }

    /// `MPI_Test`. Returns `None` if the request is pending.
    #[inline(always)]
    pub fn test(&mut self, route: Route, status: Option<StatusArray>) -> Option<MpiResult> {
        assert!(status.is_none_or(|status| status.has_capacity(1)));
        let (mut flag, status) = (0, StatusArray::as_ptr_or_ignore(status));
        // SAFETY: each pointer is valid for one element.
        let result = unsafe { functions::Test(route, self, &mut flag, status) };
        (flag != 0 || result.is_err()).then_some(result)
    }

    /// Whether an active request is complete. The request does not change.
    pub fn is_complete(self) -> bool {
        let (mut flag, mut status) = (0, RawStatus::default());
        // SAFETY: the outputs are locals.
        let result = unsafe { functions::Request_get_status(Pmpi, self, &mut flag, &mut status) };
        flag != 0 || result.is_err()
    }
}
