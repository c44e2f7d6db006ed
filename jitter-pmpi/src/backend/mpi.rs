//! The core's `MpiBackend` on the loaded MPI.
#![allow(unsafe_code)]

use jitter_core::backend::{
    BufferFault, CompletionForm, Direction, Membership, MpiBackend, MpiQuirks, Origin, RawEnvelope,
    RawHandle, RawStatus, ReductionKind, Selection, SelectionForm, SendMode,
};
use jitter_mpi_sys::Route::{self, NextTool};
use jitter_mpi_sys::{
    Buffer, Communicator, Datatype, ErrorCode, HandleArray, MpiResult, RawCall, Request,
    StatusArray, functions, get_abi, get_library, parameter, with_muted_handlers,
};

use super::collectives::{self, Operands};
use super::native_calls::{self, Blocking, complete_requests, select_requests, start_transfer};
use super::types::{NativeCaller, NativeMpi, NativeRequests, NativeStatuses};
use crate::buffers;

type Envelope = RawEnvelope<Communicator>;

/// MPICH keeps the class of an error in these bits of its code.
const ERROR_CLASS_MASK: i32 = 0x7f;

#[inline(always)]
fn to_route(origin: Origin) -> Route {
    match origin {
        Origin::Program => Route::NextTool,
        Origin::Layer => Route::Pmpi,
    }
}

/// `call`, a probe, with the source and tag of `from`.
#[inline]
fn narrow_probe(call: &RawCall, from: Envelope) -> RawCall {
    // SAFETY: neither is a pointer.
    unsafe { call.with(parameter::peer, from.peer).with(parameter::tag, from.tag) }
}

impl MpiBackend for NativeMpi {
    type Call = RawCall;
    type Communicator = Communicator;
    type Request = Request;
    type Datatype = Datatype;
    type Buffer = Buffer;
    type Requests<'a> = NativeRequests<'a>;
    type Statuses<'a> = NativeStatuses<'a>;
    type Operands = Operands;

    #[inline(always)]
    fn any_source() -> i32 {
        get_abi().any_source
    }

    #[inline(always)]
    fn any_tag() -> i32 {
        get_abi().any_tag
    }

    #[inline(always)]
    fn proc_null() -> i32 {
        get_abi().proc_null
    }

    #[inline(always)]
    fn request_null() -> Request {
        get_abi().request_null
    }

    fn comm_world() -> Communicator {
        get_abi().comm_world
    }

    fn comm_self() -> Communicator {
        get_abi().comm_self
    }

    fn err_in_status() -> ErrorCode {
        ErrorCode::new(get_abi().err_in_status).expect("only success is 0")
    }

    fn err_pending() -> ErrorCode {
        ErrorCode::new(get_abi().err_pending).expect("only success is 0")
    }

    fn has_error_class(code: ErrorCode, class: ErrorCode) -> bool {
        code.get() & ERROR_CLASS_MASK == class.get()
    }

    #[inline(always)]
    fn get_quirks() -> MpiQuirks {
        MpiQuirks {
            get_status_raises_errors: get_abi().get_status_raises_errors,
            misroutes_errors: get_abi().misroutes_errors,
            probe_can_fail: get_abi().probe_can_fail,
            has_stacked_tool: get_library().has_stacked_tool,
        }
    }

    #[inline(always)]
    fn get_caller(call: &RawCall) -> NativeCaller {
        NativeCaller(call.caller())
    }

    #[inline(always)]
    fn view_requests(storage: &mut [RawHandle]) -> NativeRequests<'_> {
        NativeRequests(HandleArray::from_storage(storage))
    }

    #[inline(always)]
    fn view_statuses<'a: 'b, 'b>(
        statuses: Option<NativeStatuses<'a>>,
        storage: &'b mut [RawStatus],
    ) -> NativeStatuses<'b> {
        statuses.unwrap_or(NativeStatuses(StatusArray::from_storage(storage)))
    }

    fn forward(call: &RawCall) -> MpiResult {
        call.forward()
    }

    fn forward_with_status(call: &RawCall, status: NativeStatuses) -> MpiResult {
        // SAFETY: the call has one status, and this one outlives it.
        unsafe { call.with(parameter::statuses, status.0.select(0).as_ptr()) }.forward()
    }

    fn forward_with_requests(call: &RawCall, requests: NativeRequests) -> MpiResult {
        assert_eq!(requests.0.len() as i32, call.get(parameter::request_count));
        // SAFETY: the array has the call's length, and outlives it.
        unsafe { call.with(parameter::requests, requests.0.as_ptr()) }.forward()
    }

    fn forward_probe(call: &RawCall, from: Envelope) -> MpiResult {
        narrow_probe(call, from).forward()
    }

    #[inline]
    fn forward_iprobe(call: &RawCall, from: Envelope, status: NativeStatuses) -> Option<MpiResult> {
        let result = Self::forward_with_status(&narrow_probe(call, from), status);
        let is_found = call.get_output(parameter::flag).is_some_and(|flag| flag.get() != 0);
        (is_found || result.is_err()).then_some(result)
    }

    #[inline]
    fn send(mode: SendMode, buffer: &Buffer, to: Envelope) -> MpiResult {
        native_calls::send_message(mode, buffer, to)
    }

    #[inline(always)]
    fn isend(mode: SendMode, buffer: &Buffer, to: Envelope) -> MpiResult<Request> {
        start_transfer(native_calls::select_isend(mode), NextTool, buffer, to)
    }

    fn isend_packed(mode: SendMode, packed: &[u8], to: Envelope) -> MpiResult<Request> {
        // SAFETY: the core keeps the bytes until the request is complete.
        Self::isend(mode, &unsafe { Buffer::from_packed(packed) }, to)
    }

    fn send_init(mode: SendMode, buffer: &Buffer, to: Envelope) -> MpiResult<Request> {
        start_transfer(native_calls::select_send_init(mode), NextTool, buffer, to)
    }

    #[inline(always)]
    fn recv(
        origin: Origin,
        buffer: &Buffer,
        from: Envelope,
        status: Option<NativeStatuses>,
    ) -> MpiResult {
        native_calls::receive_message(to_route(origin), buffer, from, status.map(|status| status.0))
    }

    #[inline(always)]
    fn irecv(origin: Origin, buffer: &Buffer, from: Envelope) -> MpiResult<Request> {
        start_transfer(functions::Irecv, to_route(origin), buffer, from)
    }

    fn recv_init(origin: Origin, buffer: &Buffer, from: Envelope) -> MpiResult<Request> {
        start_transfer(functions::Recv_init, to_route(origin), buffer, from)
    }

    fn start_request(request: &mut Request) -> MpiResult {
        // SAFETY: the pointer comes from a reference.
        unsafe { functions::Start(NextTool, request) }
    }

    fn cancel_request(mut request: Request) -> MpiResult {
        // SAFETY: the request is a local.
        unsafe { functions::Cancel(NextTool, &mut request) }
    }

    #[inline]
    fn free_request(origin: Origin, request: Request) -> MpiResult {
        request.free(to_route(origin))
    }

    fn get_request_status(request: Request, status: NativeStatuses) -> Option<MpiResult> {
        let mut flag = 0;
        // SAFETY: the status exists, and the flag is a local.
        let result = unsafe {
            functions::Request_get_status(NextTool, request, &mut flag, status.0.select(0).as_ptr())
        };
        (flag != 0 || result.is_err()).then_some(result)
    }

    #[inline(always)]
    fn test_request(
        origin: Origin,
        request: &mut Request,
        status: Option<NativeStatuses>,
    ) -> Option<MpiResult> {
        request.test(to_route(origin), status.map(|status| status.0))
    }

    #[inline(always)]
    fn test_requests(
        form: CompletionForm,
        requests: NativeRequests,
        statuses: NativeStatuses,
    ) -> Option<MpiResult> {
        complete_requests(Blocking::Test, form, requests.0, statuses.0)
    }

    #[inline(always)]
    fn wait_for_requests(
        form: CompletionForm,
        requests: NativeRequests,
        statuses: NativeStatuses,
    ) -> MpiResult {
        complete_requests(Blocking::Wait, form, requests.0, statuses.0)
            .expect("a wait does not miss")
    }

    fn test_selection(
        form: SelectionForm,
        requests: NativeRequests,
        indices: &mut [i32],
        statuses: NativeStatuses,
    ) -> Selection {
        select_requests(Blocking::Test, form, requests.0, indices, statuses.0)
    }

    fn wait_for_selection(
        form: SelectionForm,
        requests: NativeRequests,
        indices: &mut [i32],
        statuses: NativeStatuses,
    ) -> Selection {
        select_requests(Blocking::Wait, form, requests.0, indices, statuses.0)
    }

    fn free_datatype(mut datatype: Datatype) {
        // SAFETY: the datatype is a local.
        _ = unsafe { functions::Type_free(NextTool, &mut datatype) };
    }

    #[inline]
    fn probe_message(from: Envelope) -> MpiResult<Option<(i32, i32)>> {
        from.communicator.probe_message(from.peer, from.tag)
    }

    fn is_request_complete(request: Request) -> bool {
        request.is_complete()
    }

    fn create_inactive_request() -> Request {
        Request::create_inactive()
    }

    fn create_complete_request() -> Request {
        Request::create_complete()
    }

    fn create_cancelled_request(private: Communicator) -> Request {
        Request::create_cancelled(private)
    }

    fn create_progress_request() -> Request {
        Request::create_generalized()
    }

    fn free_progress_request(request: Request) {
        request.free_generalized();
    }

    fn find_shared_requests() -> [Option<Request>; 2] {
        Request::find_shared_handles()
    }

    #[inline(always)]
    fn get_datatype(buffer: &Buffer) -> Datatype {
        buffer.datatype()
    }

    #[inline]
    fn get_byte_count(buffer: &Buffer) -> u64 {
        buffer.get_byte_count()
    }

    #[inline]
    fn accepts_arguments(
        private: Communicator,
        direction: Direction,
        buffer: Option<&Buffer>,
        tag: i32,
    ) -> bool {
        let buffer = buffer.copied().unwrap_or_else(Buffer::empty);
        match direction {
            Direction::Send => private.accepts_send(&buffer, tag),
            Direction::Receive => private.accepts_receive(&buffer, tag),
        }
    }

    fn pack_buffer(buffer: &Buffer, max_bytes: u64) -> Option<Vec<u8>> {
        buffers::pack_buffer(buffer, max_bytes)
    }

    fn hash_buffer(buffer: &Buffer, max_bytes: u32, scratch: &mut Vec<u8>) -> Option<u64> {
        buffers::hash_buffer(buffer, max_bytes, scratch)
    }

    fn find_buffer_fault(
        buffer: &Buffer,
        hash: u64,
        max_bytes: u32,
        scratch: &mut Vec<u8>,
    ) -> Option<BufferFault> {
        buffers::find_buffer_fault(buffer, hash, max_bytes, scratch)
    }

    fn create_private_communicator() -> Communicator {
        Communicator::create_private()
    }

    fn free_private_communicator(private: Communicator) {
        private.free_private();
    }

    fn get_communicator_name(communicator: Communicator) -> String {
        communicator.get_name()
    }

    fn query_membership(communicator: Communicator) -> Option<Membership> {
        collectives::query_membership(communicator)
    }

    fn with_muted_handlers<T, const N: usize>(
        communicators: [Option<Communicator>; N],
        action: impl FnOnce() -> T,
    ) -> T {
        with_muted_handlers(communicators, action)
    }

    fn ibarrier(communicator: Communicator) -> MpiResult<Request> {
        collectives::start_barrier(communicator)
    }

    fn start_nonblocking_form(call: &RawCall) -> MpiResult<Request> {
        collectives::start_nonblocking_form(call)
    }

    fn wait_for_collective(request: Request) -> MpiResult {
        collectives::wait_for_collective(request)
    }

    fn vote_unanimously(
        communicator: Communicator,
        agrees: bool,
        wait: impl FnOnce(Request) -> MpiResult,
    ) -> MpiResult<bool> {
        collectives::vote_unanimously(communicator, agrees, wait)
    }

    fn classify_reduction(call: &RawCall) -> ReductionKind {
        collectives::classify_reduction(call)
    }

    fn allocate_operands(call: &RawCall, rank_count: u32) -> Option<Operands> {
        Operands::allocate(call, rank_count)
    }

    fn exchange_operands(
        communicator: Communicator,
        operands: &mut Operands,
        local_rank: u32,
        destinations: &[u32],
        wait: impl FnOnce(Request) -> MpiResult,
    ) -> MpiResult {
        operands.exchange_with_peers(communicator, local_rank, destinations, wait)
    }

    fn forward_with_operand(call: &RawCall, operands: &Operands) -> MpiResult {
        operands.forward_reduction(call)
    }
}
