//! The handles, constants and arguments of the simulated MPI.

use jitter_core::backend::{ErrorCode, MpiResult, RawEnvelope, ReductionKind};

pub const MAX_RANKS: usize = 4;
pub const ANY_SOURCE: i32 = -1;
pub const ANY_TAG: i32 = -1;
pub const PROC_NULL: i32 = -2;

pub const ERR_TRUNCATE: ErrorCode = ErrorCode::new(15).unwrap();
pub const ERR_IN_STATUS: ErrorCode = ErrorCode::new(17).unwrap();
pub const ERR_PENDING: ErrorCode = ErrorCode::new(18).unwrap();

/// Every communicator that carries messages has all ranks, in the order of the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Communicator(pub u32);

impl Communicator {
    pub const WORLD: Self = Self(0);
    pub const SELF: Self = Self(1);
    pub const PRIVATE: Self = Self(2);
}

pub type Envelope = RawEnvelope<Communicator>;

/// Whether a receive or probe with `pattern` accepts a message whose peer is its source.
pub fn accepts_message(pattern: Envelope, message: Envelope) -> bool {
    pattern.communicator == message.communicator
        && (pattern.peer == ANY_SOURCE || pattern.peer == message.peer)
        && (pattern.tag == ANY_TAG || pattern.tag == message.tag)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request(pub usize);

impl Request {
    pub const NULL: Self = Self(0);
    /// The handle of every send that is complete at once, if the MPI shares one.
    pub const SHARED: Self = Self(1);
}

/// The index of one of the program's sends, receives and nonblocking collectives.
pub type OperationId = usize;

/// `None` is a predefined datatype. A derived one belongs to one operation.
pub type Datatype = Option<OperationId>;

/// The layer cannot construct a buffer, so each identifies the operation that a call is made for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Buffer {
    pub operation: OperationId,
    /// The index of its one word of memory. The halves of `MPI_Sendrecv_replace` share it.
    pub address: usize,
    pub byte_count: u64,
    pub datatype: Datatype,
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub result: MpiResult,
    pub is_cancelled: bool,
}

impl Status {
    pub const EMPTY: Self =
        Self { source: ANY_SOURCE, tag: ANY_TAG, result: Ok(()), is_cancelled: false };
    pub const CANCELLED: Self = Self { is_cancelled: true, ..Self::EMPTY };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    Barrier,
    Broadcast {
        root: usize,
    },
    Reduce {
        root: usize,
        kind: ReductionKind,
    },
    Allreduce {
        kind: ReductionKind,
    },
    Duplicate,
    Free,
    /// The layer's `vote_unanimously`.
    Vote,
    /// The layer's `exchange_operands`.
    Exchange,
}

impl Collective {
    pub fn get_reduction_kind(self) -> Option<ReductionKind> {
        match self {
            Self::Reduce { kind, .. } | Self::Allreduce { kind } => Some(kind),
            _ => None,
        }
    }
}
