//! Determines which message each receive matched, and checks that choice (MPI 4.1 §3.5).
//!
//! Non-overtaking and posting order reduce to one rule: a receive or probe whose status names a
//! source matched the first message from that source that fits its pattern and that no earlier
//! receive matched.

use super::data::{compute_collective_checksum, compute_receive_checksum};
use super::model::{Matching, find_required_ranks};
use super::requests::{Observation, RequestHistory, RunHistory};
use super::violation::{Location, Rule, Violation};
use crate::datatype::DatatypeId;
use crate::feature::{Pairing, ReceiveCall, SendMode};
use crate::id::Rank;
use crate::log::{Event, Status};
use crate::program::{Instruction, MatchPattern, Message, Program, Task, TaskId};

/// Whether the timestamps of different ranks are comparable.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clocks {
    Shared,
    Independent,
}

pub(super) fn check_matching(
    program: &Program,
    history: &RunHistory,
    clocks: Clocks,
) -> Result<Matching, Violation> {
    let unmatched_messages = program
        .iter_started_tasks()
        .filter(|&task| matches!(program.tasks[task], Task::Send(_)))
        .collect();
    let mut checker =
        MatchChecker { program, history, clocks, unmatched_messages, matching: Matching::new() };
    for (rank, instructions) in program.instructions_by_rank.iter().enumerate() {
        for (index, instruction) in instructions.iter().enumerate() {
            checker.check_instruction(Location { rank, index }, instruction)?;
        }
    }
    Ok(checker.matching)
}

struct MatchChecker<'a> {
    program: &'a Program,
    history: &'a RunHistory,
    clocks: Clocks,
    /// In each source's send order.
    unmatched_messages: Vec<TaskId>,
    matching: Matching,
}

impl<'a> MatchChecker<'a> {
    fn get_request(&self, task: TaskId, rank: Rank) -> &'a RequestHistory {
        &self.history.requests[&(task, rank)]
    }

    fn check_instruction(
        &mut self,
        location: Location,
        instruction: &Instruction,
    ) -> Result<(), Violation> {
        let started_tasks = instruction.get_started_tasks();
        let mut probed_message = None;
        for probe in self.history.probes.iter().filter(|probe| probe.location == location) {
            let pattern = match *instruction {
                Instruction::SingleIprobe(pattern) => pattern,
                _ => self.program.get_receive(started_tasks[0]).pattern,
            };
            let message = self.find_expected_message(location, &pattern, Some(&probe.event))?;
            self.check_envelope(probe, message, DatatypeId::INT)?;
            probed_message = Some(message);
        }
        for task in started_tasks {
            match self.program.tasks[task] {
                Task::Send(_) | Task::ProcNull => {}
                Task::Receive(_) => {
                    self.check_receive(task, location, instruction, probed_message)?
                }
                Task::Collective(_) => self.check_collective(task, location.rank)?,
            }
        }
        Ok(())
    }

    /// Returns the message that `pattern` must match from the source that `event` indicates. A
    /// freed request has no event; the generator frees only receives with one possible message.
    fn find_expected_message(
        &self,
        location: Location,
        pattern: &MatchPattern,
        event: Option<&Event>,
    ) -> Result<TaskId, Violation> {
        let expected = self.unmatched_messages.iter().copied().find(|&task| {
            let message = self.program.get_message(task);
            pattern.matches(message) && event.is_none_or(|event| self.has_source_of(event, message))
        });
        expected.ok_or_else(|| {
            let description = format!(
                "the status is {:?} and the buffer contains message {:?}, but earlier receives \
                 left no matching message from that source",
                event.and_then(|event| event.status),
                event.and_then(|event| event.message)
            );
            location.build_violation(self.program, Rule::Matching, &description)
        })
    }

    /// Whether the status of `event`, or else its payload, indicates the source of `message`.
    fn has_source_of(&self, event: &Event, message: &Message) -> bool {
        if let Some(status) = event.status {
            return status.source == self.get_local_source(message);
        }
        let payload_task = event.message.and_then(|task| self.program.tasks.get(task.0));
        matches!(payload_task, Some(Task::Send(received)) if received.source == message.source)
    }

    fn get_local_source(&self, message: &Message) -> i64 {
        self.program.comms[message.comm].get_local_rank(message.source) as i64
    }

    fn check_receive(
        &mut self,
        task: TaskId,
        start_location: Location,
        instruction: &Instruction,
        probed_message: Option<TaskId>,
    ) -> Result<(), Violation> {
        let program = self.program;
        let receive = program.get_receive(task);
        let request = self.get_request(task, start_location.rank);
        self.check_cancellation(task, request)?;
        if request.was_cancelled {
            return Ok(());
        }

        let keeps_wildcards =
            matches!(instruction, Instruction::Receive { call: ReceiveCall::ProbeAny, .. });
        let expected = match probed_message {
            Some(message) if !keeps_wildcards => message,
            _ => {
                let first_event = request.completions.first().map(|completion| &completion.event);
                self.find_expected_message(start_location, &receive.pattern, first_event)?
            }
        };
        let replaced_message = match *instruction {
            Instruction::Sendrecv { send, call: Pairing::Replace, .. } => Some(send),
            _ => None,
        };
        for completion @ Observation { location, event } in &request.completions {
            if let Some(actual) = event.message
                && actual != expected
            {
                let description =
                    format!("receive {task} matched message {actual}, but {expected} was expected");
                return Err(start_location.build_violation(program, Rule::Matching, &description));
            }
            self.check_envelope(completion, expected, receive.buffer.datatype)?;
            if event.checksum != compute_receive_checksum(program, task, expected, replaced_message)
            {
                let description = format!(
                    "the buffer of receive {task} has a corrupt copy of message {expected}"
                );
                return Err(location.build_violation(program, Rule::Data, &description));
            }
        }
        let message = program.get_message(expected);
        if message.mode == SendMode::Synchronous {
            for completion in &self.get_request(expected, message.source).completions {
                let description = "a synchronous send completed before its receive began";
                self.check_causality(request, completion, description)?;
            }
        }
        self.unmatched_messages.retain(|&other| other != expected);
        self.matching.insert(task, expected);
        Ok(())
    }

    /// `Instruction::Cancel` applies only to receives that no message matches, so it must succeed.
    fn check_cancellation(&self, task: TaskId, request: &RequestHistory) -> Result<(), Violation> {
        for Observation { location, event } in &request.completions {
            if event.status.is_some_and(|status| status.cancelled) != request.was_cancelled {
                let description = format!("receive {task} has the wrong cancelled flag");
                return Err(location.build_violation(self.program, Rule::Status, &description));
            }
            if request.was_cancelled && event.checksum != 0 {
                let description = format!("cancelled receive {task} has data in its buffer");
                return Err(location.build_violation(self.program, Rule::Data, &description));
            }
        }
        Ok(())
    }

    /// MPI 4.1 §3.2.5, and §5.1.11 for a message that fills only part of an item of `datatype`.
    fn check_envelope(
        &self,
        observation: &Observation,
        send: TaskId,
        datatype: DatatypeId,
    ) -> Result<(), Violation> {
        let message = self.program.get_message(send);
        let elements = self.program.count_elements(&message.buffer) as i64;
        let item_size = self.program.datatypes[datatype].element_count() as i64;
        let expected = Status {
            source: self.get_local_source(message),
            tag: message.tag as i64,
            elements,
            count: if elements % item_size == 0 { elements / item_size } else { Status::UNDEFINED },
            cancelled: false,
        };
        if let Some(actual) = observation.event.status
            && actual != expected
        {
            let description = format!(
                "message {send} was expected, with {expected:?}, but the call gave {actual:?}"
            );
            return Err(observation.location.build_violation(
                self.program,
                Rule::Status,
                &description,
            ));
        }
        let cause = self.get_request(send, message.source);
        self.check_causality(cause, observation, "a message was observed before it was sent")
    }

    fn check_collective(&self, task: TaskId, rank: Rank) -> Result<(), Violation> {
        for completion @ Observation { location, event } in
            &self.get_request(task, rank).completions
        {
            if event.checksum != compute_collective_checksum(self.program, task, rank) {
                let description = format!("collective {task} gave a wrong result");
                return Err(location.build_violation(self.program, Rule::Data, &description));
            }
            for required_rank in find_required_ranks(self.program, task, rank) {
                let description = "a collective completed before a required rank had entered";
                self.check_causality(
                    self.get_request(task, required_rank),
                    completion,
                    description,
                )?;
            }
        }
        Ok(())
    }

    /// Reports `description` if `effect` was observed before `cause` started.
    fn check_causality(
        &self,
        cause: &RequestHistory,
        effect: &Observation,
        description: &str,
    ) -> Result<(), Violation> {
        if self.clocks == Clocks::Shared && effect.event.time < cause.start_time {
            let cause_call = cause.start_location.format_call(self.program);
            let description = format!("{description}\n  before {cause_call}");
            return Err(effect.location.build_violation(
                self.program,
                Rule::Causality,
                &description,
            ));
        }
        Ok(())
    }
}
