//! The interface to the library that links this crate and owns the rank's state.

use jitter_mpi_sys::{Buffer, Call, Caller, Operation};
use jitter_trace::{CommunicatorId, SiteId};

/// The call at which a check was made.
#[derive(Clone)]
pub struct CheckLocation {
    /// The call site in the rank's trace.
    pub site: SiteId,
    /// The address of the site for a message, without the name of the called function.
    pub description: String,
}

/// The host's functions. The first two are called only outside a sandbox, on the thread that
/// initialized MPI, and only when that cannot race with another thread's MPI call.
#[derive(Clone, Copy)]
pub struct HostCallbacks {
    /// Registers the call site of a macro of `jitter.h`. `None` if the state is unavailable.
    pub locate_call: fn(Caller) -> Option<CheckLocation>,
    /// Sets whether the rank is in a perturbed region, and returns the previous setting. `None` if
    /// the state is unavailable.
    pub swap_region: fn(bool) -> Option<bool>,
    /// Makes an exported MPI function jump to an address. A new sandbox calls it, so it must not
    /// take a lock.
    pub redirect_call: fn(Call, usize),
}

/// A reduction or scan with a user operation, on an intracommunicator.
pub struct Reduction {
    /// The function that the program called.
    pub function: Call,
    /// The user operation.
    pub operation: Operation,
    /// This rank's operand, which is not empty.
    pub operand: Buffer,
    /// The communicator.
    pub communicator: CommunicatorId,
    /// The number of collectives on the communicator so far, which is equal on all its members.
    pub collective_count: u64,
    /// This process's rank in the communicator.
    pub local_rank: u32,
    /// The size of the communicator.
    pub size: u32,
}

/// The facts about a [`Reduction`] that are computed only on demand.
pub trait ReductionHost {
    /// The key of the call site, which is the same in every launch.
    fn get_site_key(&mut self) -> u64;

    /// Whether `local_rank` of the communicator shares this rank's [`Mailbox`](crate::Mailbox).
    fn is_on_this_node(&self, local_rank: u32) -> bool;

    /// Registers the call site.
    fn locate_call(&mut self) -> CheckLocation;
}
