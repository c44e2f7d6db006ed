//! The edges of happens-before, besides program order.

use jitter_trace::{CollectiveFlow, Perturbation, PerturbationSet, SendMode};

use crate::execution::{CollectiveIndex, Execution, Operation, OperationId, OperationKind};

/// Which calls wait although MPI does not require them to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Semantics {
    /// Standard sends wait for their receive (MPI 4.1, 3.4).
    pub synchronous_sends: bool,
    /// Every collective waits for all its members (MPI 4.1, 6.1).
    pub synchronous_collectives: bool,
}

impl Semantics {
    /// No call waits unless it must, so every edge holds on every legal MPI.
    pub const WEAKEST: Self = Self { synchronous_sends: false, synchronous_collectives: false };
}

impl From<PerturbationSet> for Semantics {
    fn from(perturbations: PerturbationSet) -> Self {
        Self {
            synchronous_sends: perturbations.contains(Perturbation::SyncSends),
            synchronous_collectives: perturbations.contains(Perturbation::SyncCollectives),
        }
    }
}

/// What must have started before an operation can complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prerequisite {
    /// Nothing on another rank.
    None,
    /// The send that this receive or probe matched.
    Send(OperationId),
    /// The receive that matched this send.
    Receive(OperationId),
    /// A receive that the execution does not contain.
    MissingReceive,
    /// The root's part of this collective call.
    Root(CollectiveIndex),
    /// Every member's part of this collective call.
    AllMembers(CollectiveIndex),
}

/// The prerequisite for the completion of `operation` under `semantics`.
#[inline]
pub fn get_prerequisite(operation: &Operation, semantics: Semantics) -> Prerequisite {
    // Where a completion shows that a partner existed, an unrecorded one is no reason to wait.
    match operation.kind {
        OperationKind::Receive | OperationKind::Probe => {
            operation.partner().map_or(Prerequisite::None, Prerequisite::Send)
        }
        OperationKind::Send(SendMode::Synchronous) => {
            operation.partner().map_or(Prerequisite::None, Prerequisite::Receive)
        }
        OperationKind::Send(SendMode::Standard | SendMode::MadeSynchronous)
            if semantics.synchronous_sends =>
        {
            operation.partner().map_or(Prerequisite::MissingReceive, Prerequisite::Receive)
        }
        OperationKind::Collective { flow, is_root } => {
            let Some(collective) = operation.collective() else { return Prerequisite::None };
            match flow {
                _ if semantics.synchronous_collectives => Prerequisite::AllMembers(collective),
                CollectiveFlow::All => Prerequisite::AllMembers(collective),
                CollectiveFlow::ToRoot if is_root => Prerequisite::AllMembers(collective),
                CollectiveFlow::FromRoot if !is_root => Prerequisite::Root(collective),
                _ => Prerequisite::None,
            }
        }
        OperationKind::Send(_) | OperationKind::Cancelled => Prerequisite::None,
    }
}

/// Whether `later` can match its message only after `earlier`, posted before it on the same rank,
/// has matched its own (MPI 4.1, 3.5). Either `earlier` would take the message of `later`, or
/// `later` would take that of `earlier`, which was sent first.
#[inline]
pub fn must_match_after(execution: &Execution, earlier: &Operation, later: &Operation) -> bool {
    if earlier.kind != OperationKind::Receive || !later.is_receive_or_probe() {
        return false;
    }
    let would_take = |receive: &Operation, owner: &Operation| {
        execution.get_posted_pattern(receive).covers(&execution.get_matched_pattern(owner))
    };
    let was_sent_first = || {
        earlier.peer() == later.peer()
            && earlier.partner().is_some_and(|first| {
                later.partner().is_none_or(|second| first.index < second.index)
            })
    };
    would_take(earlier, later) || (was_sent_first() && would_take(later, earlier))
}
