//! Named fault points, which show that the tests notice a broken legality rule.
//!
//! Without the `fault-points` feature, [`Fault::is_injected`] is the constant `false`.

macro_rules! define_faults {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A way to break a rule of `docs/legality.md`, or the semantics of one call.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault { $($(#[$doc])* $name,)* }

        #[cfg(feature = "fault-points")]
        impl Fault {
            /// Every fault.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

define_faults! {
    /// Rule 1: a flushed receive names its forced source although no message has been seen.
    NameUnseenSource,
    /// Rule 2: a receive or probe takes a message that an earlier deferred receive accepts.
    IgnoreEarlierReceives,
    /// Rule 2: a named receive is posted ahead of a deferred receive that it overlaps.
    SkipReceiveQueue,
    /// Rule 3: only the oldest deferred receive makes progress.
    ServeOldestReceiveOnly,
    /// Rule 3: deferred receives stay unposted during a native blocking collective.
    SkipFlushBeforeCollective,
    /// Rule 4: only the first member of a communicator adds an entry barrier.
    AddBarrierOnOneRank,
    /// Rule 5: a cancelled receive stays deferred.
    KeepCancelledReceive,
    /// Rule 5: `MPI_Type_free` does not wait for the requests that need the datatype.
    FreeDatatypeEarly,
    /// Rule 5: a ready send stays a ready send.
    KeepReadyMode,
    /// Rule 6: a probe may miss a message that an earlier probe has shown.
    RetractProbe,
    /// Rule 6: a test may miss a request that `MPI_Request_get_status` has shown complete.
    RetractCompletion,
    /// Rule 7: a ready source is passed over without limit.
    UnboundedBypasses,
    /// Rule 7: a call site gets "not yet" answers without limit.
    UnboundedNotYet,
    /// Rule 8: a peek reports a failed request to the program's error handler.
    UnmutedPeek,
    /// Rule 8: a persistent receive is started, and so peeked at, itself.
    PeekAtPersistentRequest,
    /// Rule 9: requests that share a handle get no proxy.
    ShareRequestHandles,
    /// Rule 10: a blocking receive becomes a nonblocking one.
    ReceiveNonblocking,
    /// Rule 11: the operands of an operation that does not commute are reordered.
    ReorderNoncommutative,
    /// Rule 12: every launch makes standard sends synchronous.
    AlwaysSynchronousSends,
    /// Rule 13: a send buffer is read after `MPI_Request_get_status` has shown completion.
    ReadBufferAfterCompletion,
    /// Rule 14: receives are deferred although several threads call MPI.
    DeferWithThreads,
    /// A synchronous send becomes a standard one.
    WeakenSynchronousSend,
    /// `MPI_Sendrecv_replace` sends from the buffer that it receives into.
    ReplaceWithoutSnapshot,
    /// `MPI_Waitsome` permutes its indices but not its statuses.
    SkipStatusPermutation,
}

impl Fault {
    /// Whether this fault is switched on.
    #[cfg(not(feature = "fault-points"))]
    #[inline(always)]
    pub(crate) const fn is_injected(self) -> bool {
        false
    }

    /// Whether this fault is switched on.
    #[cfg(feature = "fault-points")]
    pub(crate) fn is_injected(self) -> bool {
        INJECTED_FAULT.get() == Some(self)
    }
}

#[cfg(feature = "fault-points")]
thread_local! {
    static INJECTED_FAULT: std::cell::Cell<Option<Fault>> = read_fault_variable().into();
}

/// Switches `fault` on for the calling thread, in place of the one that `JITTER_FAULT` names.
#[cfg(feature = "fault-points")]
pub fn inject_fault(fault: Option<Fault>) {
    INJECTED_FAULT.set(fault);
}

#[cfg(feature = "fault-points")]
fn read_fault_variable() -> Option<Fault> {
    let name = std::env::var("JITTER_FAULT").ok().filter(|name| !name.is_empty())?;
    let fault = Fault::ALL.iter().find(|fault| format!("{fault:?}") == name);
    Some(*fault.unwrap_or_else(|| panic!("JITTER_FAULT={name} is not a fault point")))
}
