//! The plain values that cross the interface.

use std::num::NonZeroI32;

use jitter_trace::Rank;

/// A return value other than `MPI_SUCCESS`.
pub type ErrorCode = NonZeroI32;
/// The result of an MPI function.
pub type MpiResult<T = ()> = Result<T, ErrorCode>;

/// On whose behalf a call is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The program's: a tool below the layer sees the call.
    Program,
    /// The layer's own: no tool sees it.
    Layer,
}

/// Which end of a message an operation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Direction {
    Send,
    Receive,
}

/// A send mode (MPI 4.1, 3.4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SendMode {
    Standard,
    Synchronous,
    Buffered,
    Ready,
}

/// The envelope arguments of a point-to-point call on a communicator `C`, as the MPI takes them.
#[derive(Clone, Copy, Debug)]
pub struct RawEnvelope<C> {
    /// A rank of the communicator, `MPI_ANY_SOURCE` or `MPI_PROC_NULL`.
    pub peer: i32,
    /// A tag, or `MPI_ANY_TAG`.
    pub tag: i32,
    /// The communicator.
    pub communicator: C,
}

/// Which form of wait or test completes every request that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompletionForm {
    /// `MPI_Wait` or `MPI_Test`.
    Single,
    /// `MPI_Waitall` or `MPI_Testall`.
    All,
}

/// Which form of wait or test selects among its requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectionForm {
    /// `MPI_Waitany` or `MPI_Testany`.
    Any,
    /// `MPI_Waitsome` or `MPI_Testsome`.
    Some,
}

/// What an "any" or "some" call reports, besides its indices and statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selection {
    /// The number of completed requests. `None` is `MPI_UNDEFINED`: no request was active.
    pub completed_count: Option<usize>,
    /// The call's return value.
    pub result: MpiResult,
}

impl Selection {
    /// The answer "not yet".
    pub const PENDING: Self = Self { completed_count: Some(0), result: Ok(()) };
}

/// The ways in which an MPI, or the stack of tools above it, needs special treatment.
#[derive(Clone, Copy, Debug, Default)]
pub struct MpiQuirks {
    /// `MPI_Request_get_status` reports a failed request to an error handler.
    pub get_status_raises_errors: bool,
    /// After a probe, a posted wildcard receive can lose its error; and after
    /// `MPI_Request_get_status`, a request's error goes to the handler of `MPI_COMM_SELF`.
    pub misroutes_errors: bool,
    /// A probe with valid arguments can return an error, as on a revoked communicator.
    pub probe_can_fail: bool,
    /// Another tool below the layer wraps communication calls.
    pub has_stacked_tool: bool,
}

/// The members of a communicator, as world ranks.
pub struct Membership {
    /// The group of this rank.
    pub local_group: Vec<Rank>,
    /// The other group, if it is an intercommunicator.
    pub remote_group: Option<Vec<Rank>>,
    /// The index of this rank in `local_group`.
    pub local_rank: u32,
}

/// What can be assumed of a reduction operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReductionKind {
    /// `MPI_SUM` or `MPI_PROD`, whose rounding depends on the order of the operands.
    SumOrProduct,
    /// Another predefined operation, which is exact in any order.
    Exact,
    /// A user operation that is declared commutative.
    Commutative,
    /// Any other user operation.
    Noncommutative,
}

/// What has happened to the buffer of a pending send (MPI 4.1, 3.7.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum BufferFault {
    Modified,
    Freed,
}
