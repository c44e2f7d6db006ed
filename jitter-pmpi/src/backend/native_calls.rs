//! The point-to-point and completion calls of the MPI, on checked arguments.
#![allow(unsafe_code)]

use std::ffi::c_void;

use jitter_core::backend::{CompletionForm, RawEnvelope, Selection, SelectionForm, SendMode};
use jitter_mpi_sys::Route::{self, NextTool};
use jitter_mpi_sys::{
    Buffer, Communicator, Count, Datatype, HandleArray, MpiResult, Request, StatusArray, UNDEFINED,
    functions,
};

type Envelope = RawEnvelope<Communicator>;

/// The signature of `MPI_Isend`, `MPI_Irecv` and their persistent forms.
pub type StartFunction = unsafe fn(
    Route,
    *mut c_void,
    Count,
    Datatype,
    i32,
    i32,
    Communicator,
    *mut Request,
) -> MpiResult;

/// Whether an "any", "some", "all" or single completion call returns only once it has succeeded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blocking {
    Wait,
    Test,
}

#[inline(always)]
pub fn select_isend(mode: SendMode) -> StartFunction {
    match mode {
        SendMode::Standard => functions::Isend,
        SendMode::Synchronous => functions::Issend,
        SendMode::Buffered => functions::Ibsend,
        SendMode::Ready => functions::Irsend,
    }
}

pub fn select_send_init(mode: SendMode) -> StartFunction {
    match mode {
        SendMode::Standard => functions::Send_init,
        SendMode::Synchronous => functions::Ssend_init,
        SendMode::Buffered => functions::Bsend_init,
        SendMode::Ready => functions::Rsend_init,
    }
}

#[inline(always)]
pub fn start_transfer(
    start: StartFunction,
    route: Route,
    buffer: &Buffer,
    envelope: Envelope,
) -> MpiResult<Request> {
    let (RawEnvelope { peer, tag, communicator }, mut request) = (envelope, Request::default());
    // SAFETY: a buffer is valid by construction, and the output is a local.
    unsafe {
        start(
            route,
            buffer.address(),
            buffer.count(),
            buffer.datatype(),
            peer,
            tag,
            communicator,
            &mut request,
        )?
    };
    Ok(request)
}

#[inline(always)]
pub fn send_message(mode: SendMode, buffer: &Buffer, to: Envelope) -> MpiResult {
    let send = match mode {
        SendMode::Standard => functions::Send,
        SendMode::Synchronous => functions::Ssend,
        SendMode::Buffered => functions::Bsend,
        SendMode::Ready => functions::Rsend,
    };
    // SAFETY: a buffer is valid by construction.
    unsafe {
        send(
            NextTool,
            buffer.address(),
            buffer.count(),
            buffer.datatype(),
            to.peer,
            to.tag,
            to.communicator,
        )
    }
}

#[inline(always)]
pub fn receive_message(
    route: Route,
    buffer: &Buffer,
    from: Envelope,
    status: Option<StatusArray>,
) -> MpiResult {
    let RawEnvelope { peer, tag, communicator } = from;
    let status = StatusArray::as_ptr_or_ignore(status.map(|status| status.select(0)));
    // SAFETY: a buffer is valid by construction, and the status exists.
    unsafe {
        functions::Recv(
            route,
            buffer.address(),
            buffer.count(),
            buffer.datatype(),
            peer,
            tag,
            communicator,
            status,
        )
    }
}

/// `None` if a test has missed.
#[inline(always)]
pub fn complete_requests(
    blocking: Blocking,
    form: CompletionForm,
    requests: HandleArray<Request>,
    statuses: StatusArray,
) -> Option<MpiResult> {
    let count = if form == CompletionForm::Single { 1 } else { requests.len() };
    assert!(requests.len() == count && statuses.has_capacity(count));
    let (count, requests, statuses, mut flag) =
        (count as i32, requests.as_ptr(), statuses.as_ptr(), 0);
    // SAFETY: both arrays have `count` elements, and the flag is a local.
    let result = unsafe {
        match (blocking, form) {
            (Blocking::Wait, CompletionForm::Single) => {
                return Some(functions::Wait(NextTool, requests, statuses));
            }
            (Blocking::Wait, CompletionForm::All) => {
                return Some(functions::Waitall(NextTool, count, requests, statuses));
            }
            (Blocking::Test, CompletionForm::Single) => {
                functions::Test(NextTool, requests, &mut flag, statuses)
            }
            (Blocking::Test, CompletionForm::All) => {
                functions::Testall(NextTool, count, requests, &mut flag, statuses)
            }
        }
    };
    (flag != 0 || result.is_err()).then_some(result)
}

#[inline]
pub fn select_requests(
    blocking: Blocking,
    form: SelectionForm,
    requests: HandleArray<Request>,
    indices: &mut [i32],
    statuses: StatusArray,
) -> Selection {
    let capacity = if form == SelectionForm::Any { 1 } else { requests.len() };
    assert!(indices.len() >= capacity && statuses.has_capacity(capacity));
    let (count, requests, statuses) = (requests.len() as i32, requests.as_ptr(), statuses.as_ptr());
    if form == SelectionForm::Some {
        let function =
            if blocking == Blocking::Wait { functions::Waitsome } else { functions::Testsome };
        let mut completed_count = UNDEFINED;
        // SAFETY: each array has `count` elements, and the output is a local.
        let result = unsafe {
            function(
                NextTool,
                count,
                requests,
                &mut completed_count,
                indices.as_mut_ptr(),
                statuses,
            )
        };
        return Selection { completed_count: completed_count.try_into().ok(), result };
    }
    let (index, mut flag) = (&mut indices[0], i32::from(blocking == Blocking::Wait));
    *index = UNDEFINED;
    // SAFETY: there are `count` requests, and one of each output.
    let result = unsafe {
        match blocking {
            Blocking::Wait => functions::Waitany(NextTool, count, requests, index, statuses),
            Blocking::Test => {
                functions::Testany(NextTool, count, requests, index, &mut flag, statuses)
            }
        }
    };
    let completed_count = if *index >= 0 { Some(1) } else { (flag == 0).then_some(0) };
    Selection { completed_count, result }
}
