//! The core's interface to the simulated MPI.

use jitter_core::backend::{
    BufferFault, CompletionForm, Direction, ErrorCode, Membership, MpiBackend, MpiQuirks,
    MpiResult, Origin, RawHandle, RawStatus, ReductionKind, Selection, SelectionForm, SendMode,
};

use super::call::{Call, Replacements, Site};
use super::platform::Simulated;
use crate::simulator::runtime::{run_call, wait_until, with_world};
use crate::simulator::{
    CollectiveTicket, Form, Payload, RequestState, Requests, Statuses, Transfer, native,
};
use crate::types::{self, Buffer, Collective, Communicator, Datatype, Envelope, Request, Status};
use crate::verdict::{Situation, record_situation, require};

/// The operands of a collective that the layer has waited for.
fn get_operands(ticket: CollectiveTicket) -> Vec<u64> {
    with_world(|world| world.collectives.get_operands(ticket))
        .expect("`wait` has not completed its request")
}

impl MpiBackend for Simulated {
    type Call = Call;
    type Communicator = Communicator;
    type Request = Request;
    type Datatype = Datatype;
    type Buffer = Buffer;
    type Requests<'a> = Requests<'a>;
    type Statuses<'a> = Statuses<'a>;
    /// The operand of a rank is its number.
    type Operands = u64;

    fn any_source() -> i32 {
        types::ANY_SOURCE
    }

    fn any_tag() -> i32 {
        types::ANY_TAG
    }

    fn proc_null() -> i32 {
        types::PROC_NULL
    }

    fn request_null() -> Request {
        Request::NULL
    }

    fn comm_world() -> Communicator {
        Communicator::WORLD
    }

    fn comm_self() -> Communicator {
        Communicator::SELF
    }

    fn err_in_status() -> ErrorCode {
        types::ERR_IN_STATUS
    }

    fn err_pending() -> ErrorCode {
        types::ERR_PENDING
    }

    fn has_error_class(code: ErrorCode, class: ErrorCode) -> bool {
        code == class
    }

    fn get_quirks() -> MpiQuirks {
        with_world(|world| world.network.model.quirks)
    }

    fn get_caller(call: &Call) -> Site {
        call.site
    }

    fn view_requests(storage: &mut [RawHandle]) -> Requests<'_> {
        Requests::new(storage)
    }

    fn view_statuses<'a: 'b, 'b>(
        statuses: Option<Self::Statuses<'a>>,
        storage: &'b mut [RawStatus],
    ) -> Self::Statuses<'b> {
        statuses.unwrap_or(Statuses::new(storage))
    }

    fn forward(call: &Call) -> MpiResult {
        call.forward(Replacements::default())
    }

    fn forward_with_status(call: &Call, status: Statuses) -> MpiResult {
        call.forward(Replacements { status: Some(status), ..Replacements::default() })
    }

    fn forward_with_requests(call: &Call, requests: Requests) -> MpiResult {
        call.forward(Replacements { requests: Some(requests), ..Replacements::default() })
    }

    fn forward_probe(call: &Call, envelope: Envelope) -> MpiResult {
        call.forward(Replacements { envelope: Some(envelope), ..Replacements::default() })
    }

    fn forward_iprobe(_: &Call, envelope: Envelope, status: Statuses) -> Option<MpiResult> {
        status.write_status(0, native::probe_message(envelope)?);
        Some(Ok(()))
    }

    fn forward_with_operand(call: &Call, &operand: &u64) -> MpiResult {
        call.forward(Replacements { operand: Some(operand), ..Replacements::default() })
    }

    fn send(mode: SendMode, buffer: &Buffer, to: Envelope) -> MpiResult {
        native::wait_for_request(Self::isend(mode, buffer, to)?, None)
    }

    fn isend(mode: SendMode, buffer: &Buffer, to: Envelope) -> MpiResult<Request> {
        native::check_datatype(buffer);
        Ok(native::start_send(mode, buffer.into(), to))
    }

    fn isend_packed(mode: SendMode, packed: &[u8], to: Envelope) -> MpiResult<Request> {
        let [operation, byte_count, data] =
            std::array::from_fn(|index| u64::from_ne_bytes(packed.as_chunks().0[index]));
        let transfer =
            Transfer { operation: operation as usize, byte_count, payload: Payload::Copied(data) };
        Ok(native::start_send(mode, transfer, to))
    }

    fn send_init(mode: SendMode, buffer: &Buffer, to: Envelope) -> MpiResult<Request> {
        Ok(native::create_persistent(Some(mode), buffer, to))
    }

    fn recv(_: Origin, buffer: &Buffer, from: Envelope, status: Option<Statuses>) -> MpiResult {
        native::wait_for_request(native::start_receive(buffer, from), status)
    }

    fn irecv(_: Origin, buffer: &Buffer, from: Envelope) -> MpiResult<Request> {
        with_world(|world| {
            let is_in_collective = matches!(
                world.get_thread().function_name,
                "MPI_Barrier" | "MPI_Bcast" | "MPI_Reduce" | "MPI_Allreduce"
            );
            record_situation(Situation::ReceivePostedInCollective, is_in_collective);
            world.network.oracle.check_nonblocking_receive(buffer.operation);
        });
        Ok(native::start_receive(buffer, from))
    }

    fn recv_init(_: Origin, buffer: &Buffer, from: Envelope) -> MpiResult<Request> {
        Ok(native::create_persistent(None, buffer, from))
    }

    fn start_request(request: &mut Request) -> MpiResult {
        native::start_persistent(*request);
        Ok(())
    }

    fn cancel_request(request: Request) -> MpiResult {
        native::cancel_request(request);
        Ok(())
    }

    fn free_request(_: Origin, request: Request) -> MpiResult {
        native::free_request(request);
        Ok(())
    }

    fn get_request_status(request: Request, status: Statuses) -> Option<MpiResult> {
        native::get_request_status(request, status)
    }

    fn test_request(
        _: Origin,
        request: &mut Request,
        status: Option<Statuses>,
    ) -> Option<MpiResult> {
        native::test_request(request, status)
    }

    fn test_requests(
        form: CompletionForm,
        requests: Requests,
        statuses: Statuses,
    ) -> Option<MpiResult> {
        native::test_requests(form, requests, statuses)
    }

    fn wait_for_requests(
        form: CompletionForm,
        requests: Requests,
        statuses: Statuses,
    ) -> MpiResult {
        wait_until(|| native::test_requests(form, requests, statuses))
    }

    fn test_selection(
        form: SelectionForm,
        requests: Requests,
        indices: &mut [i32],
        statuses: Statuses,
    ) -> Selection {
        native::test_selection(form, requests, indices, statuses)
    }

    fn wait_for_selection(
        form: SelectionForm,
        requests: Requests,
        indices: &mut [i32],
        statuses: Statuses,
    ) -> Selection {
        wait_until(|| {
            Some(native::test_selection(form, requests, indices, statuses))
                .filter(|&selection| selection != Selection::PENDING)
        })
    }

    fn free_datatype(datatype: Datatype) {
        run_call(|world| world.network.oracle.free_datatype(datatype));
    }

    fn probe_message(from: Envelope) -> MpiResult<Option<(i32, i32)>> {
        Ok(native::probe_message(from).map(|status| (status.source, status.tag)))
    }

    fn is_request_complete(request: Request) -> bool {
        native::peek_request(request)
    }

    fn create_inactive_request() -> Request {
        native::create_request(RequestState::Inactive)
    }

    fn create_complete_request() -> Request {
        native::create_request(RequestState::new_complete(Status::EMPTY))
    }

    fn create_cancelled_request(_: Communicator) -> Request {
        native::create_request(RequestState::new_complete(Status::CANCELLED))
    }

    fn create_progress_request() -> Request {
        native::create_request(RequestState::Unmatched)
    }

    fn free_progress_request(request: Request) {
        native::free_request(request);
    }

    fn find_shared_requests() -> [Option<Request>; 2] {
        with_world(|world| [world.network.model.shares_handles.then_some(Request::SHARED), None])
    }

    fn get_datatype(buffer: &Buffer) -> Datatype {
        buffer.datatype
    }

    fn get_byte_count(buffer: &Buffer) -> u64 {
        native::check_datatype(buffer);
        buffer.byte_count
    }

    fn accepts_arguments(_: Communicator, _: Direction, buffer: Option<&Buffer>, _: i32) -> bool {
        buffer.inspect(|buffer| native::check_datatype(buffer));
        true
    }

    fn pack_buffer(buffer: &Buffer, max_bytes: u64) -> Option<Vec<u8>> {
        let data = run_call(|world| world.network.oracle.read_buffer(buffer));
        let words = [buffer.operation as u64, buffer.byte_count, data];
        (buffer.byte_count <= max_bytes).then(|| words.map(u64::to_ne_bytes).concat())
    }

    fn hash_buffer(buffer: &Buffer, _: u32, _: &mut Vec<u8>) -> Option<u64> {
        run_call(|world| {
            world.network.oracle.operations[buffer.operation].is_hashed = true;
            Some(world.network.oracle.read_buffer(buffer))
        })
    }

    fn find_buffer_fault(
        buffer: &Buffer,
        hash: u64,
        _: u32,
        _: &mut Vec<u8>,
    ) -> Option<BufferFault> {
        record_situation(Situation::BufferChecked, true);
        (run_call(|world| world.network.oracle.read_buffer(buffer)) != hash)
            .then_some(BufferFault::Modified)
    }

    fn create_private_communicator() -> Communicator {
        Communicator::PRIVATE
    }

    fn free_private_communicator(private: Communicator) {
        assert_eq!(private, Communicator::PRIVATE);
    }

    fn get_communicator_name(communicator: Communicator) -> String {
        native::check_communicator(communicator);
        format!("{communicator:?}")
    }

    fn query_membership(_: Communicator) -> Option<Membership> {
        unreachable!("every communicator is a duplicate")
    }

    fn with_muted_handlers<T, const N: usize>(
        communicators: [Option<Communicator>; N],
        action: impl FnOnce() -> T,
    ) -> T {
        communicators.into_iter().flatten().for_each(native::check_communicator);
        let set_muted =
            |is_muted| with_world(|world| world.are_handlers_muted[world.get_rank()] = is_muted);
        set_muted(true);
        let result = action();
        set_muted(false);
        result
    }

    fn ibarrier(communicator: Communicator) -> MpiResult<Request> {
        with_world(|world| {
            let name = world.get_thread().function_name;
            let is_optional = matches!(name, "MPI_Bcast" | "MPI_Reduce");
            record_situation(
                if is_optional {
                    Situation::CollectiveMadeSynchronizing
                } else {
                    Situation::EntryBarrier
                },
                true,
            );
            require!(
                Synchronization,
                !is_optional || world.may_synchronize_collectives,
                "{name} has a barrier although collective.synchronize is off"
            );
        });
        Ok(native::start_collective(Collective::Barrier, Form::Nonblocking, communicator, 0).0)
    }

    fn start_nonblocking_form(call: &Call) -> MpiResult<Request> {
        record_situation(Situation::NonblockingForm, true);
        let (collective, communicator) = call.collective.expect("the call is a collective");
        Ok(native::start_collective(collective, Form::Nonblocking, communicator, 0).0)
    }

    fn wait_for_collective(request: Request) -> MpiResult {
        native::wait_for_request(request, None)
    }

    fn vote_unanimously(
        communicator: Communicator,
        agrees: bool,
        wait: impl FnOnce(Request) -> MpiResult,
    ) -> MpiResult<bool> {
        let (request, ticket) = native::start_collective(
            Collective::Vote,
            Form::Nonblocking,
            communicator,
            agrees.into(),
        );
        wait(request)?;
        Ok(!get_operands(ticket).contains(&0))
    }

    fn classify_reduction(call: &Call) -> ReductionKind {
        call.collective
            .and_then(|(collective, _)| collective.get_reduction_kind())
            .expect("the call is a reduction")
    }

    fn allocate_operands(_: &Call, _: u32) -> Option<u64> {
        Some(u64::MAX)
    }

    fn exchange_operands(
        communicator: Communicator,
        operand: &mut u64,
        local_rank: u32,
        destinations: &[u32],
        wait: impl FnOnce(Request) -> MpiResult,
    ) -> MpiResult {
        let destination = destinations[local_rank as usize].into();
        let (request, ticket) = native::start_collective(
            Collective::Exchange,
            Form::Nonblocking,
            communicator,
            destination,
        );
        wait(request)?;
        let source =
            get_operands(ticket).iter().position(|&destination| destination == local_rank.into());
        *operand = source.map_or(u64::MAX, |source| source as u64);
        Ok(())
    }
}
