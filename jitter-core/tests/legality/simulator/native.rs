//! The functions of the simulated MPI, as the current thread calls them.

use jitter_core::backend::{
    CompletionForm, MpiResult, RequestArray, Selection, SelectionForm, SendMode,
};

use super::collectives::{CollectiveTicket, Form};
use super::messages::Transfer;
use super::requests::{PersistentArguments, RequestState};
use super::runtime::{World, run_call, wait_until, with_world};
use super::views::{Requests, Statuses};
use crate::types::{Buffer, Collective, Communicator, ERR_IN_STATUS, Envelope, Request, Status};
use crate::verdict::{Situation, record_situation, require};

/// A call that takes `communicator`. `action` gets the calling rank.
fn run_call_on<T>(communicator: Communicator, action: impl FnOnce(&mut World, usize) -> T) -> T {
    run_call(|world| {
        let rank = world.get_rank();
        let is_freed = world.freed_communicators[rank].contains(&communicator);
        require!(EarlyRelease, !is_freed, "rank {rank} uses freed {communicator:?}");
        action(world, rank)
    })
}

pub fn check_communicator(communicator: Communicator) {
    run_call_on(communicator, |_, _| ());
}

pub fn check_datatype(buffer: &Buffer) {
    with_world(|world| world.network.oracle.check_datatype(buffer.datatype));
}

pub fn create_request(state: RequestState) -> Request {
    run_call(|world| world.network.requests.create_request(state))
}

pub fn start_send(mode: SendMode, transfer: Transfer, to: Envelope) -> Request {
    run_call_on(to.communicator, |World { network, .. }, rank| {
        let is_shared =
            network.model.shares_handles && network.is_buffered(mode, transfer.byte_count);
        record_situation(Situation::SharedHandleReturned, is_shared);
        let request = match is_shared {
            true => Request::SHARED,
            false => network.requests.create_request(RequestState::Unmatched),
        };
        network.post_send(rank, mode, transfer, to, request);
        request
    })
}

pub fn start_receive(buffer: &Buffer, from: Envelope) -> Request {
    check_datatype(buffer);
    run_call_on(from.communicator, |World { network, .. }, rank| {
        let request = network.requests.create_request(RequestState::Unmatched);
        network.post_receive(rank, *buffer, from, request);
        request
    })
}

/// A persistent send in `mode`, or with `None` a persistent receive.
pub fn create_persistent(mode: Option<SendMode>, buffer: &Buffer, envelope: Envelope) -> Request {
    check_datatype(buffer);
    run_call_on(envelope.communicator, |World { network, .. }, _| {
        let request = network.requests.create_request(RequestState::Inactive);
        network.requests.get_object(request).persistent =
            Some(PersistentArguments { mode, buffer: *buffer, envelope });
        request
    })
}

pub fn start_persistent(request: Request) {
    run_call(|world| {
        let (rank, network) = (world.get_rank(), &mut world.network);
        let object = network.requests.get_object(request);
        let previous_state = std::mem::replace(&mut object.state, RequestState::Unmatched);
        require!(
            HandleLifetime,
            matches!(previous_state, RequestState::Inactive),
            "active {request:?} is started"
        );
        let PersistentArguments { mode, buffer, envelope } =
            object.persistent.expect("MPI_Start needs a persistent request");
        match mode {
            Some(mode) => network.post_send(rank, mode, (&buffer).into(), envelope, request),
            None => network.post_receive(rank, buffer, envelope, request),
        }
    });
}

pub fn cancel_request(request: Request) {
    run_call(|world| {
        let rank = world.get_rank();
        world.network.cancel_receive(rank, request);
    });
}

pub fn free_request(request: Request) {
    run_call(|world| world.network.requests.free_request(request));
}

pub fn probe_message(from: Envelope) -> Option<Status> {
    run_call_on(from.communicator, |world, rank| world.network.probe_message(rank, from))
}

/// The status of `request`, if it is complete, inactive or null.
fn find_status(world: &mut World, request: Request) -> Option<Status> {
    match world.network.requests.get_object(request).state {
        RequestState::Inactive => Some(Status::EMPTY),
        RequestState::Unmatched => None,
        RequestState::Matched { time, status } => (time <= world.network.now).then_some(status),
        RequestState::Collective(ticket) => {
            world.collectives.is_complete(ticket).then_some(Status::EMPTY)
        }
    }
}

fn is_active(world: &mut World, request: Request) -> bool {
    !matches!(world.network.requests.get_object(request).state, RequestState::Inactive)
}

fn invoke_error_handler(world: &mut World, result: MpiResult) -> MpiResult {
    if result.is_err() && !world.are_handlers_muted[world.get_rank()] {
        world.get_thread().handler_call_count += 1;
    }
    result
}

/// Ends the complete request at `index`, and returns its status.
fn finish_request(world: &mut World, requests: Requests, index: usize) -> Status {
    let request = requests.get(index);
    let status = find_status(world, request).expect("the request is complete");
    let is_misrouted = world.network.model.quirks.misroutes_errors
        && world.network.requests.get_object(request).was_peeked;
    require!(
        Peek,
        status.result.is_ok() || !is_misrouted || world.has_self_handler,
        "a peek has made the error of {request:?} fatal"
    );
    requests.set(index, world.network.requests.finish_request(request));
    status
}

/// The program's `MPI_Request_get_status`.
pub fn get_request_status(request: Request, statuses: Statuses) -> Option<MpiResult> {
    run_call(|world| {
        let status = find_status(world, request)?;
        statuses.write_status(0, status);
        let raises_errors = world.network.model.quirks.get_status_raises_errors;
        Some(if raises_errors { invoke_error_handler(world, status.result) } else { Ok(()) })
    })
}

/// The layer's `MPI_Request_get_status`.
pub fn peek_request(request: Request) -> bool {
    run_call(|world| {
        let object = world.network.requests.get_object(request);
        // Some MPIs deactivate a persistent request here, and its completion is then lost.
        let is_legal =
            object.persistent.is_none() && !matches!(object.state, RequestState::Inactive);
        require!(Peek, is_legal, "the layer peeks at {object:?}");
        object.was_peeked = true;
        let Some(status) = find_status(world, request) else { return false };
        if status.result.is_err() && world.network.model.quirks.get_status_raises_errors {
            record_situation(Situation::FailedRequestPeeked, true);
            require!(
                Peek,
                world.are_handlers_muted[world.get_rank()],
                "a peek at {request:?} invokes the error handler"
            );
        }
        true
    })
}

pub fn are_all_complete(requests: Requests) -> bool {
    run_call(|world| requests.iter().all(|request| find_status(world, request).is_some()))
}

pub fn test_requests(
    form: CompletionForm,
    requests: Requests,
    statuses: Statuses,
) -> Option<MpiResult> {
    are_all_complete(requests).then(|| {
        with_world(|world| {
            let mut result = Ok(());
            for index in 0..requests.len() {
                let status = finish_request(world, requests, index);
                statuses.write_status(index, status);
                result = result.and(status.result);
            }
            let result = result
                .map_err(|code| if form == CompletionForm::All { ERR_IN_STATUS } else { code });
            invoke_error_handler(world, result)
        })
    })
}

pub fn test_request(request: &mut Request, status: Option<Statuses>) -> Option<MpiResult> {
    let mut storage = [[0; _]];
    let status = status.unwrap_or(Statuses::new(&mut storage));
    test_requests(
        CompletionForm::Single,
        Requests::new(std::slice::from_mut(&mut request.0)),
        status,
    )
}

pub fn wait_for_request(mut request: Request, status: Option<Statuses>) -> MpiResult {
    wait_until(|| test_request(&mut request, status))
}

/// Like the real MPIs, this prefers low indices.
pub fn test_selection(
    form: SelectionForm,
    requests: Requests,
    indices: &mut [i32],
    statuses: Statuses,
) -> Selection {
    run_call(|world| {
        let (mut has_active, mut count, mut result) = (false, 0, Ok(()));
        for (index, request) in requests.iter().enumerate() {
            if !is_active(world, request) {
                continue;
            }
            has_active = true;
            if count < indices.len() && find_status(world, request).is_some() {
                let status = finish_request(world, requests, index);
                statuses.write_status(count, status);
                indices[count] = index as i32;
                result = result.and(status.result);
                count += 1;
            }
        }
        let result =
            result.map_err(|code| if form == SelectionForm::Some { ERR_IN_STATUS } else { code });
        Selection {
            completed_count: has_active.then_some(count),
            result: invoke_error_handler(world, result),
        }
    })
}

/// Starts a collective, and returns its request also if its `form` is blocking.
pub fn start_collective(
    collective: Collective,
    form: Form,
    communicator: Communicator,
    operand: u64,
) -> (Request, CollectiveTicket) {
    run_call_on(communicator, |world, rank| {
        let is_nonblocking_reduction =
            form == Form::Nonblocking && collective.get_reduction_kind().is_some();
        require!(
            CollectiveMatching,
            !is_nonblocking_reduction,
            "{collective:?} takes its nonblocking form"
        );
        if collective == Collective::Free {
            world.freed_communicators[rank].push(communicator);
        }
        let ticket =
            world.collectives.enter_collective(rank, communicator, (collective, form), operand);
        (world.network.requests.create_request(RequestState::Collective(ticket)), ticket)
    })
}

/// A blocking collective. Returns the operands, if every rank has entered.
pub fn run_collective(
    collective: Collective,
    communicator: Communicator,
    operand: u64,
) -> MpiResult<Option<Vec<u64>>> {
    let (request, ticket) = start_collective(collective, Form::Blocking, communicator, operand);
    wait_for_request(request, None)?;
    Ok(with_world(|world| world.collectives.get_operands(ticket)))
}
