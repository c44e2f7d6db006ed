//! The result of a schedule: its first violation, and the situations that occurred in it.

use std::cell::{Cell, RefCell};

/// What a violation breaks. The first 14 are the rules of `docs/legality.md`, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    SeenSource = 1,
    MatchOrder,
    Progress,
    CollectiveMatching,
    EarlyRelease,
    NoRetraction,
    Fairness,
    Peek,
    SharedHandle,
    BlockingReceive,
    ReductionOrder,
    Synchronization,
    BufferAccess,
    Fallback,
    /// A synchronous send completes only after it is matched (MPI 4.1, 3.4).
    SynchronousSend,
    /// A receive gets the data that was sent.
    Payload,
    /// Statuses, error codes and handles describe the operations that completed (MPI 4.1, 3.7).
    Status,
    /// The layer passes the MPI only valid handles, and frees its own.
    HandleLifetime,
    /// A correct program ends: there is no hang, no proof of deadlock and no panic.
    Termination,
}

/// Something that must occur for a rule to be tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Situation {
    SourceNamed,
    ForcedReceiveFlushed,
    LaterArrivalMatched,
    NamedReceiveQueued,
    ProbeBehindDeferredReceive,
    YoungerReceiveServed,
    ReceivePostedInCollective,
    EntryBarrier,
    NonblockingForm,
    DeferredReceiveCancelled,
    DeferredReceiveFreed,
    DatatypeFreePostponed,
    CommunicatorFreedWhileDeferred,
    ReadySendToDeferredReceive,
    ProbeRepeated,
    TestAfterStatus,
    NotYetLimitReached,
    BypassLimitReached,
    TestallMissed,
    FailedRequestPeeked,
    PersistentRequestSelected,
    SharedHandleReturned,
    BlockingReceiveFailed,
    BlockingReceivePassedOver,
    OperandsReordered,
    NoncommutativeReduction,
    SendMadeSynchronous,
    SendKeptStandard,
    CollectiveMadeSynchronizing,
    BufferChecked,
    CheckedBufferReusedAfterStatus,
    WildcardWithThreads,
    WildcardWithUnknownImport,
    SynchronousSendCompleted,
    BufferReplaced,
    IndicesPermuted,
    SlowTransfer,
    PollInsideWindow,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub description: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Verdict {
    pub violation: Option<Violation>,
    situation_bits: u64,
}

impl Verdict {
    pub fn has_situation(&self, situation: Situation) -> bool {
        self.situation_bits >> situation as u32 & 1 == 1
    }
}

thread_local! {
    static VIOLATION: RefCell<Option<Violation>> = const { RefCell::new(None) };
    static SITUATION_BITS: Cell<u64> = const { Cell::new(0) };
}

/// Records a violation, unless it follows another. The schedule ends at the next context switch.
pub fn report_violation(rule: Rule, description: String) {
    VIOLATION.with_borrow_mut(|first| _ = first.get_or_insert(Violation { rule, description }));
}

pub fn has_violation() -> bool {
    VIOLATION.with_borrow(Option::is_some)
}

pub fn record_situation(situation: Situation, has_occurred: bool) {
    SITUATION_BITS.set(SITUATION_BITS.get() | u64::from(has_occurred) << situation as u32);
}

/// Returns the verdict of the current schedule, and resets it for the next.
pub fn take_verdict() -> Verdict {
    Verdict { violation: VIOLATION.take(), situation_bits: SITUATION_BITS.take() }
}

/// Reports a violation of `Rule::$rule` unless `$condition` holds.
macro_rules! require {
    ($rule:ident, $condition:expr, $($description:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            let description = format!($($description)+);
            $crate::verdict::report_violation($crate::verdict::Rule::$rule, description);
        }
    };
}
pub(crate) use require;
