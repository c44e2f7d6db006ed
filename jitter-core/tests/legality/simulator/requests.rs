//! Request objects. As in a real MPI, the handle of a freed one is soon reused.

use jitter_core::backend::SendMode;
use jitter_trace::Nanos;

use super::collectives::CollectiveTicket;
use crate::types::{Buffer, Envelope, Request, Status};
use crate::verdict::require;

#[derive(Clone, Copy, Debug)]
pub enum RequestState {
    Inactive,
    Unmatched,
    /// Complete from `time` on.
    Matched {
        time: Nanos,
        status: Status,
    },
    Collective(CollectiveTicket),
}

impl RequestState {
    pub const fn new_complete(status: Status) -> Self {
        Self::Matched { time: 0, status }
    }
}

/// The arguments of a persistent request. A receive has no `mode`.
#[derive(Clone, Copy, Debug)]
pub struct PersistentArguments {
    pub mode: Option<SendMode>,
    pub buffer: Buffer,
    pub envelope: Envelope,
}

#[derive(Debug)]
pub struct RequestObject {
    pub state: RequestState,
    pub persistent: Option<PersistentArguments>,
    pub was_peeked: bool,
    is_freed: bool,
}

pub struct RequestTable {
    /// Indexed by handle.
    objects: Vec<RequestObject>,
    reusable_handles: Vec<Request>,
}

impl RequestTable {
    pub fn new() -> Self {
        let mut table = Self { objects: Vec::new(), reusable_handles: Vec::new() };
        assert_eq!(table.create_request(RequestState::Inactive), Request::NULL);
        assert_eq!(
            table.create_request(RequestState::new_complete(Status::EMPTY)),
            Request::SHARED
        );
        table
    }

    pub fn create_request(&mut self, state: RequestState) -> Request {
        let object = RequestObject { state, persistent: None, was_peeked: false, is_freed: false };
        let Some(request) = self.reusable_handles.pop() else {
            self.objects.push(object);
            return Request(self.objects.len() - 1);
        };
        self.objects[request.0] = object;
        request
    }

    /// The object of a handle that has been passed to the MPI.
    pub fn get_object(&mut self, request: Request) -> &mut RequestObject {
        let object = &mut self.objects[request.0];
        require!(HandleLifetime, !object.is_freed, "freed {request:?} is used");
        object
    }

    /// Sets the outcome of `request`, which may have been freed while it was unmatched.
    pub fn set_outcome(&mut self, request: Request, time: Nanos, status: Status) {
        self.objects[request.0].state = RequestState::Matched { time, status };
    }

    pub fn free_request(&mut self, request: Request) {
        require!(HandleLifetime, request != Request::NULL, "MPI_REQUEST_NULL is freed");
        if request == Request::SHARED {
            return;
        }
        let object = self.get_object(request);
        object.is_freed = true;
        if !matches!(object.state, RequestState::Unmatched) {
            self.reusable_handles.push(request);
        }
    }

    /// Ends `request`, which is complete or inactive, and returns the new value of its handle.
    pub fn finish_request(&mut self, request: Request) -> Request {
        let object = self.get_object(request);
        if object.persistent.is_some() || matches!(object.state, RequestState::Inactive) {
            object.state = RequestState::Inactive;
            object.was_peeked = false;
            return request;
        }
        self.free_request(request);
        Request::NULL
    }

    /// The program frees its persistent requests, so one that remains is a proxy.
    pub fn check_final_state(&self) {
        let is_leaked = |object: &&RequestObject| {
            !object.is_freed && matches!(object.state, RequestState::Inactive)
        };
        let leaked = self.objects[Request::SHARED.0..].iter().find(is_leaked);
        require!(HandleLifetime, leaked.is_none(), "{leaked:?} is never freed");
    }
}
