//! The operations of a schedule, and the checks on them.

use jitter_core::backend::{ReductionKind, SendMode};
use jitter_trace::Nanos;

use super::operation::{NEVER, Operation, Role};
use crate::types::{
    ANY_SOURCE, Buffer, Communicator, Datatype, Envelope, MAX_RANKS, OperationId, Status,
    accepts_message,
};
use crate::verdict::{Situation, record_situation, require};
use crate::workload::Scenario;

/// The limit of rule 7.
const MAX_BYPASSES: usize = 64;
/// The content of a buffer that holds no payload.
const UNDEFINED_DATA: u64 = u64::MAX;

pub struct Oracle {
    pub operations: Vec<Operation>,
    /// Indexed by [`Buffer::address`].
    pub memory: Vec<u64>,
    /// The datatypes that the program has freed, and the MPI has not.
    pub postponed_datatypes: Vec<Datatype>,
    freed_datatypes: Vec<Datatype>,
    /// For each destination and source, the receives that have preferred a later message.
    bypass_counts: [[usize; MAX_RANKS]; MAX_RANKS],
    reduction_orders: Vec<(Communicator, ReductionKind, Vec<u64>)>,
    forced_count: usize,
    allows_synchronous_sends: bool,
    allows_nonblocking_receive: bool,
}

impl Oracle {
    pub fn new(scenario: &Scenario) -> Self {
        let config = &scenario.config;
        Self {
            operations: Vec::new(),
            memory: Vec::new(),
            postponed_datatypes: Vec::new(),
            freed_datatypes: Vec::new(),
            bypass_counts: Default::default(),
            reduction_orders: Vec::new(),
            forced_count: scenario.forced.len(),
            allows_synchronous_sends: config.send.synchronous.is_enabled()
                && config.probability.is_enabled(),
            allows_nonblocking_receive: config.probability.0 < 1.0 && !scenario.has_error_handler,
        }
    }

    // What the program does.

    pub fn start_operation(
        &mut self,
        rank: usize,
        role: Role,
        envelope: Envelope,
        now: Nanos,
    ) -> OperationId {
        let id = self.operations.len();
        self.operations.push(Operation {
            rank,
            role,
            envelope,
            start_time: now,
            is_posted: false,
            was_deferred: false,
            is_cancelled: false,
            is_released: false,
            is_hashed: false,
            partner: None,
            arrival_time: NEVER,
            completion_time: NEVER,
        });
        self.memory.push(if matches!(role, Role::Send(_)) { id as u64 } else { UNDEFINED_DATA });
        id
    }

    /// Restarts a cancelled receive, which must be the rank's latest on its communicator.
    pub fn restart_receive(&mut self, id: OperationId) {
        let receive = &mut self.operations[id];
        *receive = Operation {
            is_posted: false,
            was_deferred: false,
            is_cancelled: false,
            is_released: false,
            completion_time: NEVER,
            ..*receive
        };
    }

    /// The program learns that the operation of `buffer` is complete with `status`.
    pub fn check_completion(&mut self, buffer: Buffer, status: Status) {
        let id = buffer.operation;
        self.operations[id].is_released = true;
        let operation = self.operations[id];
        if let Role::Send(mode) = operation.role {
            let is_synchronous = mode == SendMode::Synchronous;
            record_situation(Situation::SynchronousSendCompleted, is_synchronous);
            require!(
                SynchronousSend,
                !is_synchronous || operation.partner.is_some(),
                "unmatched {operation:?} completed"
            );
            // The program reuses the buffer.
            self.memory[id] = UNDEFINED_DATA;
        } else if operation.is_cancelled {
            require!(EarlyRelease, status.is_cancelled, "cancelled {operation:?} has {status:?}");
        } else if operation.is_receive() {
            let message = operation.partner.map(|send| self.operations[send].to_message());
            let is_described = message
                .is_some_and(|message| (message.peer, message.tag) == (status.source, status.tag));
            require!(
                Status,
                is_described && !status.is_cancelled,
                "{operation:?} matched {message:?}, but has {status:?}"
            );
            let is_truncated = buffer.byte_count == 0;
            require!(Status, status.result.is_err() == is_truncated, "{buffer:?} has {status:?}");
            let data = self.memory[buffer.address];
            require!(
                Payload,
                is_truncated || operation.partner == Some(data as usize),
                "{operation:?} received {data}"
            );
        }
    }

    /// A probe of `rank` with `pattern` has returned `status`. Returns the send that it has shown.
    pub fn check_probe(
        &self,
        rank: usize,
        pattern: Envelope,
        status: Status,
    ) -> Option<OperationId> {
        let message = Envelope { peer: status.source, tag: status.tag, ..pattern };
        let send = self.operations.iter().position(|send| send.is_candidate_for(rank, message));
        require!(Status, send.is_some(), "rank {rank} probed {message:?}, which is not queued");
        record_situation(Situation::ProbeBehindDeferredReceive, self.has_deferred_receive(rank));
        self.check_match_order(rank, pattern, self.operations.len(), send?);
        send
    }

    /// The reductions of `kind` on `communicator` have combined the ranks' operands in `order`.
    pub fn check_reduction(
        &mut self,
        communicator: Communicator,
        kind: ReductionKind,
        order: Vec<u64>,
    ) {
        let is_permutation = (0..order.len() as u64).all(|rank| order.contains(&rank));
        require!(ReductionOrder, is_permutation, "{kind:?} reduction of the operands {order:?}");
        record_situation(Situation::OperandsReordered, !order.is_sorted());
        if kind == ReductionKind::Noncommutative {
            record_situation(Situation::NoncommutativeReduction, true);
            require!(
                ReductionOrder,
                order.is_sorted(),
                "{kind:?} reduction in the order {order:?}"
            );
        }
        match self.reduction_orders.iter().find(|first| (first.0, first.1) == (communicator, kind))
        {
            Some((.., first_order)) => {
                require!(
                    ReductionOrder,
                    order == *first_order,
                    "{kind:?} order {order:?} after {first_order:?}"
                );
            }
            None => self.reduction_orders.push((communicator, kind, order)),
        }
    }

    pub fn has_deferred_receive(&self, rank: usize) -> bool {
        self.operations.iter().any(|receive| receive.rank == rank && receive.is_deferred())
    }

    // What the MPI is asked to do.

    pub fn check_send(&mut self, id: OperationId, mode: SendMode, to: Envelope) {
        let send = self.operations[id];
        let is_unchanged = (to.peer, to.tag, to.communicator)
            == (send.envelope.peer, send.envelope.tag, send.envelope.communicator);
        require!(Payload, is_unchanged && !send.is_posted, "{send:?} is sent to {to:?}");
        if send.role == Role::Send(SendMode::Standard) {
            let is_synchronous = mode == SendMode::Synchronous;
            record_situation(Situation::SendMadeSynchronous, is_synchronous);
            record_situation(
                Situation::SendKeptStandard,
                !is_synchronous && self.allows_synchronous_sends,
            );
            require!(
                Synchronization,
                !is_synchronous || self.allows_synchronous_sends,
                "{send:?} is synchronous although send.synchronous is off"
            );
        } else if send.role == Role::Send(SendMode::Ready) {
            record_situation(
                Situation::ReadySendToDeferredReceive,
                self.has_deferred_receive(to.peer as usize),
            );
        }
        self.operations[id].is_posted = true;
    }

    /// The receive `id` is posted with `pattern`, for which a message `is_queued` or not.
    pub fn check_receive(&mut self, id: OperationId, pattern: Envelope, is_queued: bool) {
        let receive = self.operations[id];
        require!(EarlyRelease, !receive.is_cancelled, "cancelled {receive:?} is posted");
        require!(HandleLifetime, !receive.is_posted, "{receive:?} is posted twice");
        if (pattern.peer, pattern.tag) != (receive.envelope.peer, receive.envelope.tag) {
            record_situation(Situation::SourceNamed, pattern.peer != receive.envelope.peer);
            require!(
                SeenSource,
                is_queued,
                "{receive:?} is posted with {pattern:?} before its message"
            );
        }
        if receive.was_deferred {
            let is_older = |other: &Operation| other.rank == receive.rank && other.is_deferred();
            record_situation(
                Situation::YoungerReceiveServed,
                self.operations[..id].iter().any(is_older),
            );
            record_situation(Situation::NamedReceiveQueued, receive.envelope.peer != ANY_SOURCE);
            record_situation(
                Situation::ForcedReceiveFlushed,
                pattern.peer == ANY_SOURCE && self.forced_count > 0,
            );
        }
        self.operations[id].is_posted = true;
    }

    /// The MPI's nonblocking receive is called for the receive `id`.
    pub fn check_nonblocking_receive(&self, id: OperationId) {
        let receive = &self.operations[id];
        if receive.role == Role::BlockingReceive {
            record_situation(Situation::BlockingReceivePassedOver, true);
            require!(
                BlockingReceive,
                self.allows_nonblocking_receive,
                "{receive:?} is posted with MPI_Irecv"
            );
        }
    }

    pub fn check_match(&mut self, receive_id: OperationId, send_id: OperationId) {
        let (receive, send) = (self.operations[receive_id], self.operations[send_id]);
        self.check_match_order(receive.rank, receive.envelope, receive_id, send_id);
        self.operations[receive_id].partner = Some(send_id);
        self.operations[send_id].partner = Some(receive_id);
        let counts = &mut self.bypass_counts[receive.rank];
        counts[send.rank] = 0;
        let mut is_bypassed = [false; MAX_RANKS];
        for other in &self.operations {
            is_bypassed[other.rank] |= other.arrival_time
                < send.arrival_time.min(receive.start_time)
                && other.is_candidate_for(receive.rank, receive.envelope);
        }
        for source in (0..MAX_RANKS).filter(|&source| is_bypassed[source]) {
            counts[source] += 1;
            let count = counts[source];
            record_situation(Situation::LaterArrivalMatched, true);
            record_situation(Situation::BypassLimitReached, count == MAX_BYPASSES);
            require!(
                Fairness,
                count <= MAX_BYPASSES + self.forced_count,
                "rank {} passed over source {source} {count} times",
                receive.rank
            );
        }
    }

    /// MPI 4.1, 3.5: neither a message nor a receive overtakes an earlier one that also fits.
    fn check_match_order(
        &self,
        rank: usize,
        pattern: Envelope,
        receive_id: OperationId,
        send_id: OperationId,
    ) {
        let send = &self.operations[send_id];
        let message = send.to_message();
        require!(MatchOrder, accepts_message(pattern, message), "{pattern:?} got {message:?}");
        let earlier_receive = self.operations[..receive_id].iter().find(|earlier| {
            earlier.rank == rank
                && earlier.is_open_receive()
                && accepts_message(earlier.envelope, message)
        });
        require!(
            MatchOrder,
            earlier_receive.is_none(),
            "{pattern:?} got {message:?} before {earlier_receive:?}"
        );
        let earlier_send = (self.operations[..send_id].iter())
            .find(|earlier| earlier.rank == send.rank && earlier.is_candidate_for(rank, pattern));
        require!(
            MatchOrder,
            earlier_send.is_none(),
            "{pattern:?} got {message:?} before {earlier_send:?}"
        );
    }

    pub fn check_datatype(&self, datatype: Datatype) {
        require!(
            EarlyRelease,
            !self.freed_datatypes.contains(&datatype),
            "freed datatype {datatype:?} is used"
        );
    }

    pub fn free_datatype(&mut self, datatype: Datatype) {
        self.check_datatype(datatype);
        require!(
            EarlyRelease,
            self.postponed_datatypes.contains(&datatype),
            "the program has not freed datatype {datatype:?}"
        );
        self.postponed_datatypes.retain(|&other| other != datatype);
        self.freed_datatypes.push(datatype);
    }

    /// The data in `buffer`, for the layer.
    pub fn read_buffer(&self, buffer: &Buffer) -> u64 {
        let operation = &self.operations[buffer.operation];
        self.check_datatype(buffer.datatype);
        require!(BufferAccess, !operation.is_released, "the buffer of {operation:?} is read");
        self.memory[buffer.address]
    }

    // The end of a schedule.

    /// Reports that the program cannot continue, as `symptom` shows.
    pub fn report_hang(&self, symptom: &str) {
        let has_message = |receive: &&Operation| {
            self.operations.iter().any(|send| {
                send.arrival_time != NEVER && send.is_candidate_for(receive.rank, receive.envelope)
            })
        };
        let starved =
            self.operations.iter().filter(|receive| receive.is_deferred()).find(has_message);
        require!(
            Progress,
            starved.is_none(),
            "{symptom}: {starved:?} has a message and is not posted"
        );
        require!(Termination, false, "{symptom}");
    }

    pub fn check_final_state(&self) {
        let open = self
            .operations
            .iter()
            .find(|operation| operation.is_open_receive() || operation.is_open_send());
        require!(EarlyRelease, open.is_none(), "{open:?} is unmatched after MPI_Finalize");
        let leaked = &self.postponed_datatypes;
        require!(EarlyRelease, leaked.is_empty(), "the datatypes {leaked:?} are never freed");
    }
}
