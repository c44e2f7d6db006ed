//! The steps of a program.

use jitter_core::backend::SendMode;
use jitter_core::calls::ProbeKind;
use jitter_trace::Nanos;

use crate::types::{Collective, Communicator, Envelope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendForm {
    Blocking,
    Nonblocking,
    Persistent,
    /// `MPI_Isend` and `MPI_Request_free`.
    Freed,
}

#[derive(Clone, Copy, Debug)]
pub struct SendStep {
    pub to: Envelope,
    pub mode: SendMode,
    pub form: SendForm,
    pub byte_count: u64,
    /// Whether it has a derived datatype, which is freed as early as possible.
    pub frees_datatype: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReceiveForm {
    Blocking,
    /// A blocking probe, and a blocking receive of the message that it has shown.
    AfterProbe(ProbeKind),
    /// The same with a loop of nonblocking probes.
    AfterIprobe(ProbeKind),
    Nonblocking,
    Persistent,
    /// `MPI_Irecv` and `MPI_Request_free`.
    Freed,
}

#[derive(Clone, Copy, Debug)]
pub struct ReceiveStep {
    pub from: Envelope,
    pub form: ReceiveForm,
    /// Whether its buffer is too small for any message.
    pub is_truncated: bool,
    /// Whether its request is cancelled, and started again if that succeeds.
    pub is_cancelled: bool,
    /// As for [`SendStep::frees_datatype`].
    pub frees_datatype: bool,
}

/// The calls with which a thread completes all of its requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    Wait,
    Waitall,
    Waitany,
    Waitsome,
    /// A loop of `MPI_Test` for each request.
    Test,
    /// One loop that tests the requests in turn.
    TestInTurn,
    Testall,
    Testany,
    Testsome,
    /// For each request, a loop of `MPI_Request_get_status` and one `MPI_Test`.
    GetStatus,
    /// A loop of `MPI_Request_get_status_all`, and one `MPI_Testall`.
    GetStatusAll,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Send(SendStep),
    Receive(ReceiveStep),
    SendReceive { to: Envelope, from: Envelope, byte_count: u64, is_replace: bool },
    Complete(Completion),
    Collective(Collective, Communicator),
    Ibarrier(Communicator),
    Duplicate { parent: Communicator, child: Communicator },
    FreeCommunicator(Communicator),
    Compute(Nanos),
    Pcontrol(i32),
    SpawnThread,
    JoinThread,
}
