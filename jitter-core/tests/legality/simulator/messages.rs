//! Point-to-point transfers: the network, and the two matching queues of each rank (MPI 4.1, 3.5).

use std::collections::VecDeque;

use jitter_core::backend::SendMode;
use jitter_trace::{MILLISECOND, Nanos};

use super::requests::{RequestState, RequestTable};
use crate::oracle::Oracle;
use crate::types::{
    Buffer, ERR_TRUNCATE, Envelope, MAX_RANKS, OperationId, Request, Status, accepts_message,
};
use crate::verdict::{Situation, record_situation, require};
use crate::workload::{MpiModel, Random, Scenario};

/// Long enough for every rank to publish its wait and attempt a proof of deadlock.
const SLOW_TRANSFER_DURATION: Nanos = 3000 * MILLISECOND;

#[derive(Clone, Copy)]
pub enum Payload {
    Copied(u64),
    /// The data stays at this address until the message is matched.
    InPlace(usize),
}

/// What a send transfers.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub operation: OperationId,
    pub byte_count: u64,
    pub payload: Payload,
}

impl From<&Buffer> for Transfer {
    fn from(buffer: &Buffer) -> Self {
        Self {
            operation: buffer.operation,
            byte_count: buffer.byte_count,
            payload: Payload::InPlace(buffer.address),
        }
    }
}

struct Message {
    transfer: Transfer,
    destination: usize,
    /// Its peer is the source.
    envelope: Envelope,
    mode: SendMode,
    /// The request that completes when the message is matched, unless it has been buffered.
    request: Option<Request>,
    arrival_time: Nanos,
}

struct PostedReceive {
    buffer: Buffer,
    pattern: Envelope,
    request: Request,
}

pub struct Network {
    pub model: MpiModel,
    pub now: Nanos,
    pub random: Random,
    pub oracle: Oracle,
    pub requests: RequestTable,
    /// In order of arrival.
    in_transit: VecDeque<Message>,
    /// For each source and destination, the arrival time of the latest message.
    last_arrival_times: [[Nanos; MAX_RANKS]; MAX_RANKS],
    unexpected: [Vec<Message>; MAX_RANKS],
    posted: [Vec<PostedReceive>; MAX_RANKS],
}

impl Network {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            model: scenario.model,
            now: 1000 * MILLISECOND,
            random: Random::new(!scenario.seed),
            oracle: Oracle::new(scenario),
            requests: RequestTable::new(),
            in_transit: VecDeque::new(),
            last_arrival_times: Default::default(),
            unexpected: Default::default(),
            posted: Default::default(),
        }
    }

    /// Whether a send completes without a receive.
    pub fn is_buffered(&self, mode: SendMode, byte_count: u64) -> bool {
        mode == SendMode::Buffered
            || (mode != SendMode::Synchronous && byte_count <= self.model.eager_limit)
    }

    pub fn post_send(
        &mut self,
        source: usize,
        mode: SendMode,
        mut transfer: Transfer,
        to: Envelope,
        request: Request,
    ) {
        self.oracle.check_send(transfer.operation, mode, to);
        let is_buffered = self.is_buffered(mode, transfer.byte_count);
        if is_buffered {
            transfer.payload = Payload::Copied(self.read_payload(transfer.payload));
            self.complete_operation(transfer.operation, request, self.now, Status::EMPTY);
        }
        let destination = to.peer as usize;
        let sent_arrival_time = self.now + self.draw_latency();
        let last_arrival_time = &mut self.last_arrival_times[source][destination];
        let arrival_time = sent_arrival_time.max(*last_arrival_time);
        *last_arrival_time = arrival_time;
        let message = Message {
            transfer,
            destination,
            envelope: Envelope { peer: source as i32, ..to },
            mode,
            request: (!is_buffered).then_some(request),
            arrival_time,
        };
        let index = self.in_transit.partition_point(|other| other.arrival_time <= arrival_time);
        self.in_transit.insert(index, message);
    }

    pub fn post_receive(
        &mut self,
        rank: usize,
        buffer: Buffer,
        pattern: Envelope,
        request: Request,
    ) {
        let index = self.find_message(rank, pattern);
        self.oracle.check_receive(buffer.operation, pattern, index.is_some());
        let receive = PostedReceive { buffer, pattern, request };
        match index.map(|index| self.unexpected[rank].remove(index)) {
            Some(message) => self.match_message(message, receive),
            None => self.posted[rank].push(receive),
        }
    }

    /// Cancels `request` if it is an unmatched receive.
    pub fn cancel_receive(&mut self, rank: usize, request: Request) {
        let is_inactive = matches!(self.requests.get_object(request).state, RequestState::Inactive);
        require!(HandleLifetime, !is_inactive, "inactive {request:?} is cancelled");
        if let Some(index) = self.posted[rank].iter().position(|receive| receive.request == request)
        {
            let operation = self.posted[rank].remove(index).buffer.operation;
            self.oracle.operations[operation].is_cancelled = true;
            self.complete_operation(operation, request, self.now, Status::CANCELLED);
        }
    }

    pub fn probe_message(&self, rank: usize, pattern: Envelope) -> Option<Status> {
        let envelope = self.unexpected[rank][self.find_message(rank, pattern)?].envelope;
        Some(Status { source: envelope.peer, tag: envelope.tag, ..Status::EMPTY })
    }

    /// Advances the clock to `time`, and delivers the messages that have arrived by then.
    pub fn advance_clock(&mut self, time: Nanos) {
        self.now = time;
        while let Some(message) =
            self.in_transit.pop_front_if(|message| message.arrival_time <= time)
        {
            let Message { envelope, destination, mode, .. } = message;
            self.oracle.operations[message.transfer.operation].arrival_time = message.arrival_time;
            let posted = &mut self.posted[destination];
            let index =
                posted.iter().position(|receive| accepts_message(receive.pattern, envelope));
            require!(
                EarlyRelease,
                mode != SendMode::Ready || index.is_some(),
                "the ready send {envelope:?} has no posted receive"
            );
            match index.map(|index| posted.remove(index)) {
                Some(receive) => self.match_message(message, receive),
                None => self.unexpected[destination].push(message),
            }
        }
    }

    fn find_message(&self, rank: usize, pattern: Envelope) -> Option<usize> {
        self.unexpected[rank].iter().position(|message| accepts_message(pattern, message.envelope))
    }

    fn draw_latency(&mut self) -> Nanos {
        self.random.draw_below(self.model.max_latency as usize + 1) as Nanos
    }

    fn read_payload(&self, payload: Payload) -> u64 {
        match payload {
            Payload::Copied(data) => data,
            Payload::InPlace(address) => self.oracle.memory[address],
        }
    }

    fn match_message(&mut self, message: Message, receive: PostedReceive) {
        let Message { transfer, envelope, .. } = message;
        self.oracle.check_match(receive.buffer.operation, transfer.operation);
        let mut status = Status { source: envelope.peer, tag: envelope.tag, ..Status::EMPTY };
        if transfer.byte_count > receive.buffer.byte_count {
            status.result = Err(ERR_TRUNCATE);
        } else {
            self.oracle.memory[receive.buffer.address] = self.read_payload(transfer.payload);
        }
        let mut time = self.now;
        if let Some(request) = message.request {
            let is_slow =
                self.random.draw_bool(0.5) && std::mem::take(&mut self.model.has_slow_transfer);
            record_situation(Situation::SlowTransfer, is_slow);
            time += if is_slow { SLOW_TRANSFER_DURATION } else { self.draw_latency() };
            self.complete_operation(transfer.operation, request, time, Status::EMPTY);
        }
        self.complete_operation(receive.buffer.operation, receive.request, time, status);
    }

    fn complete_operation(
        &mut self,
        operation: OperationId,
        request: Request,
        time: Nanos,
        status: Status,
    ) {
        self.oracle.operations[operation].completion_time = time;
        self.requests.set_outcome(request, time, status);
    }
}
