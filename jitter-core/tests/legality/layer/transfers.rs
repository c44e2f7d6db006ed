//! The wrappers of sends, receives and probes.

use jitter_core::backend::{Direction, MpiBackend, MpiResult, Origin, RequestArray, SendMode};
use jitter_core::calls::{self, MessageArguments, ProbeKind, SendReceiveArguments};
use jitter_core::fast_path::{self, FastPathMode};
use jitter_trace::DecisionKind;

use super::call::Replacements;
use super::platform::Simulated;
use super::thread::LayerThread;
use crate::simulator::runtime::wait_until;
use crate::simulator::{Payload, Requests, Statuses, Transfer, native};
use crate::types::{ANY_SOURCE, Buffer, Datatype, Envelope, Request};
use crate::verdict::require;

impl LayerThread<'_> {
    pub fn send(self, mode: SendMode, buffer: Buffer, envelope: Envelope) -> MpiResult {
        let (site, to) = (self.enter_function("MPI_Send"), MessageArguments { buffer, envelope });
        let native = |_: Replacements| Simulated::send(mode, &buffer, envelope);
        let fast_result = match self.get_mode().filter(|_| mode == SendMode::Standard) {
            Some(FastPathMode::Recording) => Some(native(Replacements::default())),
            Some(FastPathMode::Sampling) => fast_path::try_blocking_transfer(
                &mut self.lock_state(),
                site,
                Some(&to),
                None,
                None,
            ),
            _ => None,
        };
        fast_result.unwrap_or_else(|| {
            self.run_general_path(site, &native, |guard, _| calls::send(guard, site, mode, &to))
        })
    }

    pub fn isend(
        self,
        mode: SendMode,
        buffer: Buffer,
        envelope: Envelope,
        request: Requests,
    ) -> MpiResult {
        let (site, to) = (self.enter_function("MPI_Isend"), MessageArguments { buffer, envelope });
        let start = || Simulated::isend(mode, &buffer, envelope);
        let fast_result = match self.get_mode().filter(|_| mode == SendMode::Standard) {
            Some(FastPathMode::Recording) => Some(start()),
            Some(FastPathMode::Sampling) => {
                fast_path::try_start_transfer(&mut self.lock_state(), site, Direction::Send, &to)
            }
            _ => None,
        };
        if let Some(result) = fast_result {
            return result.map(|handle| request.set(0, handle));
        }
        let native = |_: Replacements| start().map(|handle| request.set(0, handle));
        self.run_general_path(site, &native, |guard, _| {
            calls::isend(guard, site, mode, &to, request)
        })?;
        // Calls that are passed over, and those of a program with an unknown import, stay native.
        let is_shared =
            request.get(0) == Request::SHARED && !self.process.scenario.has_unknown_import;
        require!(SharedHandle, !is_shared, "the send to {envelope:?} has the shared handle");
        Ok(())
    }

    pub fn recv(self, buffer: Buffer, envelope: Envelope, status: Statuses) -> MpiResult {
        let (site, from) = (self.enter_function("MPI_Recv"), MessageArguments { buffer, envelope });
        let native = |replaced: Replacements| {
            Simulated::recv(Origin::Program, &buffer, envelope, replaced.status.or(Some(status)))
        };
        let fast_result = match self.get_mode() {
            Some(FastPathMode::Recording)
                if fast_path::is_recorded_wildcard::<Simulated>(envelope) =>
            {
                fast_path::record_recv(&mut self.lock_state(), site, &from, Some(status))
            }
            Some(FastPathMode::Recording) => Some(native(Replacements::default())),
            Some(FastPathMode::Sampling) => fast_path::try_blocking_transfer(
                &mut self.lock_state(),
                site,
                None,
                Some(&from),
                Some(status),
            ),
            _ => None,
        };
        fast_result.unwrap_or_else(|| {
            self.run_general_path(site, &native, |guard, call| {
                calls::recv(guard, call, &from, Some(status))
            })
        })
    }

    pub fn irecv(self, buffer: Buffer, envelope: Envelope, request: Requests) -> MpiResult {
        let (site, from) =
            (self.enter_function("MPI_Irecv"), MessageArguments { buffer, envelope });
        let start = || Simulated::irecv(Origin::Program, &buffer, envelope);
        let fast_result = match self.get_mode() {
            Some(FastPathMode::Recording) => Some(start().inspect(|&handle| {
                if fast_path::is_recorded_wildcard::<Simulated>(envelope) {
                    fast_path::record_irecv(&mut self.lock_state(), site, &from, handle);
                }
            })),
            Some(FastPathMode::Sampling) => fast_path::try_start_transfer(
                &mut self.lock_state(),
                site,
                Direction::Receive,
                &from,
            ),
            _ => None,
        };
        if let Some(result) = fast_result {
            return result.map(|handle| request.set(0, handle));
        }
        let native = |_: Replacements| start().map(|handle| request.set(0, handle));
        self.run_general_path(site, &native, |guard, _| calls::irecv(guard, site, &from, request))
    }

    /// `MPI_Sendrecv`, or `MPI_Sendrecv_replace` if the buffers have one address.
    pub fn sendrecv(
        self,
        to: (Buffer, Envelope),
        from: (Buffer, Envelope),
        status: Statuses,
    ) -> MpiResult {
        let [to, from] =
            [to, from].map(|(buffer, envelope)| MessageArguments::<Simulated> { buffer, envelope });
        let is_replace = to.buffer.address == from.buffer.address;
        let site =
            self.enter_function(if is_replace { "MPI_Sendrecv_replace" } else { "MPI_Sendrecv" });
        if !is_replace
            && self.get_mode() == Some(FastPathMode::Sampling)
            && let Some(result) = fast_path::try_blocking_transfer(
                &mut self.lock_state(),
                site,
                Some(&to),
                Some(&from),
                Some(status),
            )
        {
            return result;
        }
        let native = |replaced: Replacements| {
            let transfer = Transfer {
                payload: Payload::Copied(to.buffer.operation as u64),
                ..Transfer::from(&to.buffer)
            };
            let send = native::start_send(SendMode::Standard, transfer, to.envelope);
            Simulated::recv(
                Origin::Program,
                &from.buffer,
                from.envelope,
                replaced.status.or(Some(status)),
            )
            .and(native::wait_for_request(send, None))
        };
        let arguments = SendReceiveArguments { to, from, is_replace };
        self.run_general_path(site, &native, |guard, call| {
            calls::sendrecv(guard, call, &arguments, Some(status))
        })
    }

    /// `MPI_Send_init` in `mode`, or with `None` `MPI_Recv_init`.
    pub fn create_persistent(
        self,
        mode: Option<SendMode>,
        buffer: Buffer,
        envelope: Envelope,
        request: Requests,
    ) -> MpiResult {
        let site =
            self.enter_function(if mode.is_some() { "MPI_Send_init" } else { "MPI_Recv_init" });
        let native = |_: Replacements| {
            request.set(0, native::create_persistent(mode, &buffer, envelope));
            Ok(())
        };
        let arguments = MessageArguments { buffer, envelope };
        self.run_general_path(site, &native, |guard, _| match mode {
            Some(mode) => calls::send_init(guard, site, mode, &arguments, request),
            None => calls::recv_init(guard, site, &arguments, request),
        })
    }

    pub fn start_request(self, request: Requests) -> MpiResult {
        let site = self.enter_function("MPI_Start");
        let native = |_: Replacements| Simulated::start_request(&mut request.get(0));
        self.run_general_path(site, &native, |guard, _| calls::start_requests(guard, site, request))
    }

    pub fn free_datatype(self, datatype: Datatype) -> MpiResult {
        let native = |_: Replacements| {
            Simulated::free_datatype(datatype);
            Ok(())
        };
        self.run_general_path(self.enter_function("MPI_Type_free"), &native, |guard, _| {
            calls::free_datatype(guard, datatype)
        })
    }

    /// `MPI_Mrecv` of the message that a matched probe has just found at `from`.
    pub fn mrecv(self, buffer: Buffer, from: Envelope, status: Statuses) -> MpiResult {
        // The probe has dequeued the message. No call of the layer lies between that and this.
        let request = native::start_receive(&buffer, from);
        let native = |_: Replacements| native::wait_for_request(request, Some(status));
        self.run_general_path(self.enter_function("MPI_Mrecv"), &native, |guard, call| {
            Ok(calls::forward_blocking(guard, call)?)
        })
    }

    pub fn probe(self, kind: ProbeKind, from: Envelope, status: Statuses) -> MpiResult {
        let native = |replaced: Replacements| {
            let found = wait_until(|| native::probe_message(replaced.envelope.unwrap_or(from)));
            replaced.status.unwrap_or(status).write_status(0, found);
            Ok(())
        };
        self.run_general_path(self.enter_function("MPI_Probe"), &native, |guard, call| {
            calls::probe(guard, call, kind, from, Some(status))
        })
    }

    pub fn iprobe(self, kind: ProbeKind, from: Envelope, status: Statuses) -> Option<MpiResult> {
        let site = self.enter_function("MPI_Iprobe");
        let poll =
            || native::probe_message(from).map(|found| status.write_status(0, found)).map(Ok);
        let decision_kind =
            if from.peer == ANY_SOURCE { DecisionKind::Probe } else { DecisionKind::Poll };
        self.run_poll(
            site,
            decision_kind,
            &poll,
            |guard, result| {
                fast_path::report_iprobe(guard, site, kind, from, status);
                result
            },
            |guard, call| {
                Ok(calls::iprobe(guard, call, kind, from, Some(status))?.then_some(Ok(())))
            },
        )
    }
}
