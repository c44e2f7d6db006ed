//! What a rank needs from its MPI.

use std::hash::Hash;

use super::platform::Platform;
use super::types::{
    BufferFault, CompletionForm, Direction, ErrorCode, Membership, MpiQuirks, MpiResult, Origin,
    RawEnvelope, ReductionKind, Selection, SelectionForm, SendMode,
};
use super::views::{RawHandle, RawStatus, RequestArray, StatusArray};

/// An MPI.
///
/// Handles and buffers are opaque, so a rank can pass on only those that it was given. A function
/// with no [`Origin`] parameter is made for the program, unless its section says otherwise. A
/// function that tests returns `None` for "not yet".
pub trait MpiBackend: Platform {
    /// One call of the program, with its arguments.
    type Call: Sync;
    /// An `MPI_Comm`.
    type Communicator: Copy + Eq + Hash + Send + Sync;
    /// An `MPI_Request`.
    type Request: Copy + Eq + Hash + Send + Sync;
    /// An `MPI_Datatype`.
    type Datatype: Copy + Eq + Hash;
    /// An address, a count and a datatype. The default has no elements.
    type Buffer: Copy + Default + Send + Sync;
    /// A view of requests.
    type Requests<'a>: RequestArray<Self::Request>;
    /// A view of statuses.
    type Statuses<'a>: StatusArray;
    /// This rank's operand of a reduction, and memory for another rank's.
    type Operands: Sync;

    // Constants and views.

    /// `MPI_ANY_SOURCE`, which is negative.
    fn any_source() -> i32;
    /// `MPI_ANY_TAG`, which is negative.
    fn any_tag() -> i32;
    /// `MPI_PROC_NULL`, which is negative.
    fn proc_null() -> i32;
    /// `MPI_REQUEST_NULL`.
    fn request_null() -> Self::Request;
    /// `MPI_COMM_WORLD`.
    fn comm_world() -> Self::Communicator;
    /// `MPI_COMM_SELF`.
    fn comm_self() -> Self::Communicator;
    /// `MPI_ERR_IN_STATUS`.
    fn err_in_status() -> ErrorCode;
    /// `MPI_ERR_PENDING`.
    fn err_pending() -> ErrorCode;
    /// Whether `code` belongs to the error class `class`.
    fn has_error_class(code: ErrorCode, class: ErrorCode) -> bool;
    /// The special treatment that this MPI needs.
    fn get_quirks() -> MpiQuirks;
    /// The origin of `call`.
    fn get_caller(call: &Self::Call) -> Self::Caller;
    /// An array in `storage`. An element must be set before it is read.
    fn view_requests(storage: &mut [RawHandle]) -> Self::Requests<'_>;
    /// `statuses`, or if that is `MPI_STATUS_IGNORE`, an array in `storage`.
    fn view_statuses<'a: 'b, 'b>(
        statuses: Option<Self::Statuses<'a>>,
        storage: &'b mut [RawStatus],
    ) -> Self::Statuses<'b>;

    // The program's call, passed on.

    /// Makes `call` unchanged.
    fn forward(call: &Self::Call) -> MpiResult;
    /// Makes `call`, a blocking receive, send-receive or probe, with `status`.
    fn forward_with_status(call: &Self::Call, status: Self::Statuses<'_>) -> MpiResult;
    /// Makes `call`, one of the array forms of `MPI_Request_get_status`, with `requests`.
    fn forward_with_requests(call: &Self::Call, requests: Self::Requests<'_>) -> MpiResult;
    /// Makes `call`, a blocking probe, with the source and tag of `envelope`.
    fn forward_probe(call: &Self::Call, envelope: RawEnvelope<Self::Communicator>) -> MpiResult;
    /// Makes `call`, a nonblocking probe, with the source and tag of `envelope` and with `status`.
    fn forward_iprobe(
        call: &Self::Call,
        envelope: RawEnvelope<Self::Communicator>,
        status: Self::Statuses<'_>,
    ) -> Option<MpiResult>;

    // Point to point.

    /// `MPI_Send` in `mode`.
    fn send(
        mode: SendMode,
        buffer: &Self::Buffer,
        to: RawEnvelope<Self::Communicator>,
    ) -> MpiResult;
    /// `MPI_Isend` in `mode`.
    fn isend(
        mode: SendMode,
        buffer: &Self::Buffer,
        to: RawEnvelope<Self::Communicator>,
    ) -> MpiResult<Self::Request>;
    /// `MPI_Isend` of the result of [`Self::pack_buffer`], which the caller keeps until the
    /// request is complete.
    fn isend_packed(
        mode: SendMode,
        packed: &[u8],
        to: RawEnvelope<Self::Communicator>,
    ) -> MpiResult<Self::Request>;
    /// `MPI_Send_init` in `mode`.
    fn send_init(
        mode: SendMode,
        buffer: &Self::Buffer,
        to: RawEnvelope<Self::Communicator>,
    ) -> MpiResult<Self::Request>;
    /// `MPI_Recv`.
    fn recv(
        origin: Origin,
        buffer: &Self::Buffer,
        from: RawEnvelope<Self::Communicator>,
        status: Option<Self::Statuses<'_>>,
    ) -> MpiResult;
    /// `MPI_Irecv`.
    fn irecv(
        origin: Origin,
        buffer: &Self::Buffer,
        from: RawEnvelope<Self::Communicator>,
    ) -> MpiResult<Self::Request>;
    /// `MPI_Recv_init`.
    fn recv_init(
        origin: Origin,
        buffer: &Self::Buffer,
        from: RawEnvelope<Self::Communicator>,
    ) -> MpiResult<Self::Request>;

    // Requests.

    /// `MPI_Start`, which may replace `request`.
    fn start_request(request: &mut Self::Request) -> MpiResult;
    /// `MPI_Cancel`.
    fn cancel_request(request: Self::Request) -> MpiResult;
    /// `MPI_Request_free`.
    fn free_request(origin: Origin, request: Self::Request) -> MpiResult;
    /// `MPI_Request_get_status`.
    fn get_request_status(request: Self::Request, status: Self::Statuses<'_>) -> Option<MpiResult>;
    /// `MPI_Test` of a request that is in no array.
    fn test_request(
        origin: Origin,
        request: &mut Self::Request,
        status: Option<Self::Statuses<'_>>,
    ) -> Option<MpiResult>;
    /// `MPI_Test` or `MPI_Testall`.
    fn test_requests(
        form: CompletionForm,
        requests: Self::Requests<'_>,
        statuses: Self::Statuses<'_>,
    ) -> Option<MpiResult>;
    /// `MPI_Wait` or `MPI_Waitall`.
    fn wait_for_requests(
        form: CompletionForm,
        requests: Self::Requests<'_>,
        statuses: Self::Statuses<'_>,
    ) -> MpiResult;
    /// `MPI_Testany`, which has one of `indices` and `statuses`, or `MPI_Testsome`.
    fn test_selection(
        form: SelectionForm,
        requests: Self::Requests<'_>,
        indices: &mut [i32],
        statuses: Self::Statuses<'_>,
    ) -> Selection;
    /// `MPI_Waitany` or `MPI_Waitsome`.
    fn wait_for_selection(
        form: SelectionForm,
        requests: Self::Requests<'_>,
        indices: &mut [i32],
        statuses: Self::Statuses<'_>,
    ) -> Selection;
    /// `MPI_Type_free`.
    fn free_datatype(datatype: Self::Datatype);

    // The layer's own calls on requests and messages.

    /// The source and tag of the first queued message that matches `from`.
    fn probe_message(from: RawEnvelope<Self::Communicator>) -> MpiResult<Option<(i32, i32)>>;
    /// Peeks: whether an active request is complete or has failed. The request does not change.
    fn is_request_complete(request: Self::Request) -> bool;
    /// An inactive persistent request, whose handle is unique until it is freed.
    fn create_inactive_request() -> Self::Request;
    /// A request that is complete.
    fn create_complete_request() -> Self::Request;
    /// A request that reports its cancellation.
    fn create_cancelled_request(private: Self::Communicator) -> Self::Request;
    /// A request that stays pending. Testing it makes the MPI progress.
    fn create_progress_request() -> Self::Request;
    /// Frees the result of [`Self::create_progress_request`].
    fn free_progress_request(request: Self::Request);
    /// The handles that the MPI gives to every send, and every receive, that is complete at once.
    fn find_shared_requests() -> [Option<Self::Request>; 2];

    // The layer's own calls on buffers.

    /// The datatype of `buffer`.
    fn get_datatype(buffer: &Self::Buffer) -> Self::Datatype;
    /// The bytes of data in `buffer`, which the MPI has accepted.
    fn get_byte_count(buffer: &Self::Buffer) -> u64;
    /// Whether the MPI accepts `buffer`, or with `None` an empty one, and `tag` as arguments.
    fn accepts_arguments(
        private: Self::Communicator,
        direction: Direction,
        buffer: Option<&Self::Buffer>,
        tag: i32,
    ) -> bool;
    /// A copy of the data in `buffer`, unless it exceeds `max_bytes` or cannot be packed.
    fn pack_buffer(buffer: &Self::Buffer, max_bytes: u64) -> Option<Vec<u8>>;
    /// A hash of about `max_bytes` of `buffer`, if it can be checked.
    fn hash_buffer(buffer: &Self::Buffer, max_bytes: u32, scratch: &mut Vec<u8>) -> Option<u64>;
    /// What has happened to `buffer` since [`Self::hash_buffer`] returned `hash`, if anything.
    fn find_buffer_fault(
        buffer: &Self::Buffer,
        hash: u64,
        max_bytes: u32,
        scratch: &mut Vec<u8>,
    ) -> Option<BufferFault>;

    // The layer's own calls on communicators.

    /// A communicator of this rank alone, on which no message is sent and no error is fatal.
    fn create_private_communicator() -> Self::Communicator;
    /// Frees the result of [`Self::create_private_communicator`].
    fn free_private_communicator(private: Self::Communicator);
    /// `MPI_Comm_get_name`.
    fn get_communicator_name(communicator: Self::Communicator) -> String;
    /// The members, or `None` if one of them is outside `MPI_COMM_WORLD`.
    fn query_membership(communicator: Self::Communicator) -> Option<Membership>;
    /// Runs `action` while no error on `communicators` reaches the program's handlers.
    fn with_muted_handlers<T, const N: usize>(
        communicators: [Option<Self::Communicator>; N],
        action: impl FnOnce() -> T,
    ) -> T;

    // The layer's own collectives.

    /// `MPI_Ibarrier`.
    fn ibarrier(communicator: Self::Communicator) -> MpiResult<Self::Request>;
    /// Starts the nonblocking form of `call`, a broadcast, gather or scatter. The caller completes
    /// the request before the call returns.
    fn start_nonblocking_form(call: &Self::Call) -> MpiResult<Self::Request>;
    /// `MPI_Wait` for the request of one of these collectives.
    fn wait_for_collective(request: Self::Request) -> MpiResult;
    /// Whether `agrees` is true on every member. `wait` must complete the request that it is given.
    fn vote_unanimously(
        communicator: Self::Communicator,
        agrees: bool,
        wait: impl FnOnce(Self::Request) -> MpiResult,
    ) -> MpiResult<bool>;
    /// The kind of the operation of `call`, a reduction.
    fn classify_reduction(call: &Self::Call) -> ReductionKind;
    /// `None` if the operand of `call`, a reduction over `rank_count` ranks, cannot be exchanged.
    fn allocate_operands(call: &Self::Call, rank_count: u32) -> Option<Self::Operands>;
    /// Sends the operand of each rank `i` to `destinations[i]`. `wait` is as for the vote.
    fn exchange_operands(
        communicator: Self::Communicator,
        operands: &mut Self::Operands,
        local_rank: u32,
        destinations: &[u32],
        wait: impl FnOnce(Self::Request) -> MpiResult,
    ) -> MpiResult;
    /// Makes `call` for the program, with the operand that this rank has received.
    fn forward_with_operand(call: &Self::Call, operands: &Self::Operands) -> MpiResult;
}
