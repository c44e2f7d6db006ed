//! Creating and freeing communicators (MPI 4.1, 7.4, 7.6 and 8.5).

use super::call::CollectiveCall;
use super::nonblocking::{record_collective, track_collective};
use super::shape::Dependency;
use crate::admission::begin_call;
use crate::backend::{MpiBackend, MpiResult};
use crate::calls::{CallError, CallResult, forward_blocking};
use crate::progress::{WaitTarget, block_until};
use crate::state::StateGuard;

/// Which ranks take part in a blocking call that creates a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreationKind {
    /// All members of the parent, which are also those of the child.
    Duplicate,
    /// All members of the parent.
    Collective,
    /// Some members of the parent.
    Subgroup,
    /// The members of two parents, of which only one may be foreign.
    Intercommunicator,
}

/// A blocking call that creates a child of `parent`. Once the MPI has returned, `get_child` gives
/// the new handle, or `None` for `MPI_COMM_NULL`.
pub fn create_communicator<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    kind: CreationKind,
    parent: B::Communicator,
    get_child: impl FnOnce() -> Option<B::Communicator>,
) -> CallResult {
    let parent = match (kind, guard.find_communicator(parent)) {
        // Both groups must agree on whether the child is foreign, so its members alone decide that.
        (CreationKind::Intercommunicator, _) | (CreationKind::Subgroup, Some(_)) => None,
        (_, None) => return Err(CallError::ForeignCommunicator),
        (_, parent) => parent,
    };
    if let Some(parent) = &parent {
        // The members must agree on a context, so these calls synchronize in any MPI.
        let mut collective =
            CollectiveCall::begin(guard, B::get_caller(call), parent.clone(), Dependency::ALL);
        if collective.is_polled() {
            collective.run_entry_barrier()?;
        }
        let result = collective.run_natively(|| B::forward(call));
        collective.finish(result)?;
    } else {
        forward_blocking(guard, call)?;
    }
    let (state, Some(child)) = (&mut **guard, get_child()) else { return Ok(()) };
    match parent.as_deref() {
        Some(parent) if kind == CreationKind::Duplicate => {
            state.communicators.register_duplicate(parent, child, &mut state.recorder);
        }
        parent => state.communicators.register_child(parent, child, &mut state.recorder),
    }
    Ok(())
}

/// `MPI_Comm_idup`. `get_child` is as for [`create_communicator`].
pub fn duplicate_nonblocking<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    parent: B::Communicator,
    get_child: impl FnOnce() -> Option<B::Communicator>,
    request: B::Requests<'_>,
) -> CallResult {
    let parent = guard.find_communicator(parent).ok_or(CallError::ForeignCommunicator)?;
    let site = begin_call(guard, B::get_caller(call)).site;
    guard.unlocked(|| B::forward(call))?;
    let state = &mut **guard;
    state.communicators.keep_collectives_native(&parent);
    let (_, operation) = record_collective(state, parent.clone(), site.id, Dependency::UNKNOWN);
    track_collective(state, operation, request);
    if let Some(child) = get_child() {
        state.communicators.register_duplicate(&parent, child, &mut state.recorder);
    }
    Ok(())
}

/// `MPI_Comm_free` and `MPI_Comm_disconnect`. Deferred receives are posted first (rule 5), and the
/// communicator stays registered while its delete callbacks run.
pub fn free_communicator<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    handle: B::Communicator,
) -> MpiResult {
    let communicator = guard.find_communicator(handle);
    // Open MPI crashes if a detached barrier outlives its communicator.
    if !guard.detached.reap_barriers(handle) {
        let site = begin_call(guard, B::get_caller(call)).site;
        block_until(guard, WaitTarget::new(site.id), |guard, _| {
            guard.detached.reap_barriers(handle).then_some(())
        });
    }
    forward_blocking(guard, call)?;
    if let Some(communicator) = communicator {
        guard.communicators.unregister(&communicator);
    }
    Ok(())
}
