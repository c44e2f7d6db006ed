//! Sends, receives and probes.

use jitter_core::backend::{MpiResult, SendMode};
use jitter_core::calls::ProbeKind;

use super::context::{Interpreter, OpenRequest, check_error_handler, get_operation, with_oracle};
use crate::oracle::Role;
use crate::simulator::{Requests, Statuses};
use crate::types::{ANY_SOURCE, Buffer, Envelope, Request, Status};
use crate::verdict::{Situation, record_situation, require};
use crate::workload::{Completion, ReceiveForm, ReceiveStep, SendForm, SendStep};

/// The capacity of a receive that is not truncated.
const RECEIVE_BYTES: u64 = 4096;

impl OpenRequest {
    pub fn view_handle(&mut self) -> Requests<'_> {
        Requests::new(std::slice::from_mut(&mut self.handle))
    }
}

impl Interpreter<'_> {
    pub fn run_send(&mut self, step: SendStep) -> MpiResult {
        let SendStep { to, mode, form, .. } = step;
        let mut buffer = self.start_operation(Role::Send(mode), to, step.byte_count);
        buffer.datatype = step.frees_datatype.then_some(buffer.operation);
        let mut open =
            OpenRequest { handle: 0, buffer, is_persistent: form == SendForm::Persistent };
        match form {
            SendForm::Blocking => {
                self.mpi.send(mode, buffer, to)?;
                with_oracle(|oracle| oracle.check_completion(buffer, Status::EMPTY));
                return self.free_datatype(buffer);
            }
            SendForm::Persistent => {
                self.mpi.create_persistent(Some(mode), buffer, to, open.view_handle())?;
                self.free_datatype(buffer)?;
                self.mpi.start_request(open.view_handle())?;
            }
            SendForm::Nonblocking | SendForm::Freed => {
                self.mpi.isend(mode, buffer, to, open.view_handle())?;
                self.free_datatype(buffer)?;
            }
        }
        if form == SendForm::Freed {
            return self.free_request(open);
        }
        self.open_requests.push(open);
        Ok(())
    }

    pub fn run_receive(&mut self, step: ReceiveStep) -> MpiResult {
        let mut storage = [[0; _]];
        let status = Statuses::new(&mut storage);
        match step.form {
            ReceiveForm::Blocking => {
                let buffer = self.start_receive_operation(Role::BlockingReceive, step);
                self.finish_blocking_receive(
                    buffer,
                    self.mpi.recv(buffer, step.from, status),
                    status,
                )
            }
            ReceiveForm::AfterProbe(kind) => {
                self.mpi.probe(kind, step.from, status)?;
                self.receive_probed_message(kind, step, status)
            }
            ReceiveForm::AfterIprobe(kind) => {
                while self.mpi.iprobe(kind, step.from, status).transpose()?.is_none() {}
                self.receive_probed_message(kind, step, status)
            }
            ReceiveForm::Nonblocking | ReceiveForm::Persistent | ReceiveForm::Freed => {
                self.run_nonblocking_receive(step)
            }
        }
    }

    fn start_receive_operation(&self, role: Role, step: ReceiveStep) -> Buffer {
        let buffer = self.start_operation(
            role,
            step.from,
            if step.is_truncated { 0 } else { RECEIVE_BYTES },
        );
        Buffer { datatype: step.frees_datatype.then_some(buffer.operation), ..buffer }
    }

    fn finish_blocking_receive(
        &self,
        buffer: Buffer,
        result: MpiResult,
        status: Statuses,
    ) -> MpiResult {
        record_situation(Situation::BlockingReceiveFailed, result.is_err());
        check_error_handler(result);
        with_oracle(|oracle| {
            oracle.check_completion(buffer, Status { result, ..status.read_status(0) })
        });
        self.free_datatype(buffer)
    }

    /// Receives the message that a probe of `kind` has described in `status` (MPI 4.1, 3.8).
    fn receive_probed_message(
        &self,
        kind: ProbeKind,
        step: ReceiveStep,
        status: Statuses,
    ) -> MpiResult {
        let found = status.read_status(0);
        let probed_send =
            with_oracle(|oracle| oracle.check_probe(self.mpi.process.rank, step.from, found));
        let from = Envelope { peer: found.source, tag: found.tag, ..step.from };
        if kind == ProbeKind::Plain {
            record_situation(Situation::ProbeRepeated, true);
            for pattern in [step.from, from] {
                let is_found = self.mpi.iprobe(kind, pattern, status).is_some();
                require!(NoRetraction, is_found, "{pattern:?} misses the probed message {found:?}");
            }
        }
        let buffer =
            self.start_receive_operation(Role::BlockingReceive, ReceiveStep { from, ..step });
        let result = match kind {
            ProbeKind::Plain => self.mpi.recv(buffer, from, status),
            ProbeKind::Matched => self.mpi.mrecv(buffer, from, status),
        };
        let received_send = get_operation(buffer).partner;
        require!(
            NoRetraction,
            probed_send == received_send,
            "probed {probed_send:?}, but received {received_send:?}"
        );
        self.finish_blocking_receive(buffer, result, status)
    }

    fn run_nonblocking_receive(&mut self, step: ReceiveStep) -> MpiResult {
        let buffer = self.start_receive_operation(Role::NonblockingReceive, step);
        let mut open =
            OpenRequest { handle: 0, buffer, is_persistent: step.form == ReceiveForm::Persistent };
        if open.is_persistent {
            self.mpi.create_persistent(None, buffer, step.from, open.view_handle())?;
            self.free_datatype(buffer)?;
        }
        self.start_receive(&mut open, step.from)?;
        let is_complete = step.is_cancelled && !self.cancel_receive(open)?;
        if step.is_cancelled && !is_complete {
            with_oracle(|oracle| oracle.restart_receive(buffer.operation));
            self.start_receive(&mut open, step.from)?;
        }
        if !open.is_persistent {
            self.free_datatype(buffer)?;
        }
        if step.form == ReceiveForm::Freed || (is_complete && open.is_persistent) {
            self.free_request(open)?;
        } else if !is_complete {
            self.open_requests.push(open);
        }
        Ok(())
    }

    fn start_receive(&mut self, open: &mut OpenRequest, from: Envelope) -> MpiResult {
        let (process, buffer) = (self.mpi.process, open.buffer);
        let has_threads = process.has_several_callers.get();
        match open.is_persistent {
            true => self.mpi.start_request(open.view_handle())?,
            false => self.mpi.irecv(buffer, from, open.view_handle())?,
        }
        let was_deferred = !get_operation(buffer).is_posted;
        with_oracle(|oracle| oracle.operations[buffer.operation].was_deferred = was_deferred);
        let has_unknown_import = process.scenario.has_unknown_import;
        if has_threads || has_unknown_import {
            require!(Fallback, !was_deferred, "the receive from {from:?} is deferred");
            let is_wildcard = from.peer == ANY_SOURCE;
            record_situation(Situation::WildcardWithThreads, is_wildcard && has_threads);
            record_situation(
                Situation::WildcardWithUnknownImport,
                is_wildcard && has_unknown_import,
            );
            self.uncontrolled_count += u64::from(is_wildcard && !open.is_persistent);
        }
        Ok(())
    }

    /// Cancels and completes `open`, and returns whether the cancellation has succeeded.
    fn cancel_receive(&self, open: OpenRequest) -> MpiResult<bool> {
        self.mpi.cancel_request(Request(open.handle))?;
        with_oracle(|oracle| {
            let receive = &mut oracle.operations[open.buffer.operation];
            record_situation(Situation::DeferredReceiveCancelled, !receive.is_posted);
            receive.is_cancelled |= !receive.is_posted;
        });
        Ok(self.complete_requests(&[open], Completion::Wait).is_cancelled)
    }

    pub fn run_send_receive(
        &self,
        to: Envelope,
        from: Envelope,
        byte_count: u64,
        is_replace: bool,
    ) -> MpiResult {
        let send = self.start_operation(Role::Send(SendMode::Standard), to, byte_count);
        let mut receive = self.start_operation(Role::BlockingReceive, from, byte_count);
        if is_replace {
            record_situation(Situation::BufferReplaced, true);
            receive.address = send.address;
        }
        let mut storage = [[0; _]];
        let status = Statuses::new(&mut storage);
        self.mpi.sendrecv((send, to), (receive, from), status)?;
        with_oracle(|oracle| {
            oracle.check_completion(receive, status.read_status(0));
            oracle.check_completion(send, Status::EMPTY);
        });
        Ok(())
    }

    pub fn free_request(&self, mut open: OpenRequest) -> MpiResult {
        record_situation(Situation::DeferredReceiveFreed, get_operation(open.buffer).is_deferred());
        self.mpi.free_request(open.view_handle())?;
        require!(
            Status,
            Request(open.handle) == Request::NULL,
            "MPI_Request_free leaves the handle {}",
            open.handle
        );
        with_oracle(|oracle| oracle.operations[open.buffer.operation].is_released = true);
        Ok(())
    }

    /// Frees the datatype of `buffer`, if it is a derived one.
    fn free_datatype(&self, Buffer { datatype, .. }: Buffer) -> MpiResult {
        if datatype.is_some() {
            with_oracle(|oracle| oracle.postponed_datatypes.push(datatype));
            self.mpi.free_datatype(datatype)?;
            let is_postponed = with_oracle(|oracle| oracle.postponed_datatypes.contains(&datatype));
            record_situation(Situation::DatatypeFreePostponed, is_postponed);
        }
        Ok(())
    }
}
