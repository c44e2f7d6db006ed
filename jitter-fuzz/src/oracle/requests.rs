//! Checks the life cycle of each request (MPI 4.1 §3.7.3 to §3.9) against its rank's log.

use std::collections::{BTreeMap, BTreeSet};

use super::violation::{Location, Rule, Violation};
use crate::feature::{CompletionCall, ReceiveCall};
use crate::id::Rank;
use crate::log::{CallLog, Event, EventKind, ProgramLog, Status};
use crate::program::{Instruction, Program, TaskId};

/// The status of a null or inactive request.
const EMPTY_STATUS: Status = Status {
    source: Status::UNDEFINED,
    tag: Status::UNDEFINED,
    elements: 0,
    count: 0,
    cancelled: false,
};

/// An event, and the instruction that logged it.
pub(super) struct Observation {
    pub location: Location,
    pub event: Event,
}

/// One rank's part in a task.
pub(super) struct RequestHistory {
    pub start_location: Location,
    pub start_time: u64,
    /// Each report that the request is complete. A freed request has none.
    pub completions: Vec<Observation>,
    pub was_cancelled: bool,
    is_persistent: bool,
}

#[derive(Default)]
pub(super) struct RunHistory {
    pub requests: BTreeMap<(TaskId, Rank), RequestHistory>,
    pub probes: Vec<Observation>,
}

pub(super) fn check_requests(
    program: &Program,
    logs: &[ProgramLog],
) -> Result<RunHistory, Violation> {
    let mut history = RunHistory::default();
    for (rank, (instructions, log)) in program.instructions_by_rank.iter().zip(logs).enumerate() {
        let mut tracker =
            RequestTracker { program, history: &mut history, active: BTreeSet::new() };
        for (index, (instruction, call)) in instructions.iter().zip(&log.calls).enumerate() {
            tracker.check_call(Location { rank, index }, instruction, call)?;
        }
    }
    Ok(history)
}

/// Tracks the active requests of one rank.
struct RequestTracker<'a> {
    program: &'a Program,
    history: &'a mut RunHistory,
    active: BTreeSet<TaskId>,
}

impl RequestTracker<'_> {
    fn check_call(
        &mut self,
        location: Location,
        instruction: &Instruction,
        call: &CallLog,
    ) -> Result<(), Violation> {
        use CompletionCall::{Testany, Testsome, Waitany, Waitsome};
        let program = self.program;
        let reject =
            |rule, description: &str| Err(location.build_violation(program, rule, description));
        let arguments = self.apply_instruction(location, instruction, call.entry_time);
        let selects_requests = matches!(
            instruction,
            Instruction::Complete { call: Waitany | Testany | Waitsome | Testsome, .. }
        );

        for &event in &call.events {
            if event.kind == EventKind::Probed {
                self.history.probes.push(Observation { location, event });
            } else if let Some(task) = event.task.filter(|task| self.active.contains(task)) {
                self.record_completion(task, Observation { location, event })?;
            } else if event.kind == EventKind::Completed && selects_requests {
                return reject(Rule::Request, "the call selected a request that was not active");
            } else if event.kind == EventKind::NoActiveRequest
                && let Some(task) = self.find_active_task(&arguments)
            {
                let description = format!("the call found no active request, but {task} is active");
                return reject(Rule::Request, &description);
            } else if let Some(status) = event.status
                && status != EMPTY_STATUS
            {
                return reject(
                    Rule::Status,
                    &format!("a null or inactive request gave {status:?}"),
                );
            }
        }

        let must_complete_all = program.is_blocking(instruction)
            || matches!(instruction, Instruction::Complete { is_single_call: false, .. });
        if must_complete_all && let Some(task) = self.find_active_task(&arguments) {
            let description = format!("the call returned with request {task} still active");
            return reject(Rule::Request, &description);
        }
        let must_log_event = matches!(
            instruction,
            Instruction::Complete { call: Waitany | Waitsome, .. }
                | Instruction::Receive { call: ReceiveCall::Imrecv, .. }
        );
        if must_log_event && call.events.is_empty() {
            return reject(Rule::Request, "a blocking call returned without a result");
        }
        Ok(())
    }

    /// Starts, cancels or frees requests. Returns the tasks that `instruction` may complete.
    fn apply_instruction(
        &mut self,
        location: Location,
        instruction: &Instruction,
        entry_time: u64,
    ) -> Vec<TaskId> {
        let started_tasks = instruction.get_started_tasks();
        for &task in &started_tasks {
            let request = RequestHistory {
                start_location: location,
                start_time: entry_time,
                completions: Vec::new(),
                was_cancelled: false,
                is_persistent: matches!(instruction, Instruction::Start { .. }),
            };
            self.history.requests.insert((task, location.rank), request);
            self.active.insert(task);
        }
        match *instruction {
            Instruction::Complete { ref tasks, .. } => {
                return tasks.iter().flatten().copied().collect();
            }
            Instruction::FreeRequest(task) => _ = self.active.remove(&task),
            Instruction::Cancel(task) => {
                if let Some(request) = self.history.requests.get_mut(&(task, location.rank)) {
                    request.was_cancelled = true;
                }
            }
            _ => {}
        }
        started_tasks
    }

    fn find_active_task(&self, tasks: &[TaskId]) -> Option<TaskId> {
        tasks.iter().copied().find(|task| self.active.contains(task))
    }

    fn record_completion(
        &mut self,
        task: TaskId,
        observation: Observation,
    ) -> Result<(), Violation> {
        let Observation { location, event } = observation;
        let request =
            self.history.requests.get_mut(&(task, location.rank)).expect("the task is active");
        request.completions.push(observation);
        let must_keep_handle = request.is_persistent || event.kind == EventKind::StatusAvailable;
        if event.is_request_null == must_keep_handle {
            let state = if event.is_request_null { "null" } else { "not null" };
            let description = format!("request {task} is {state} after the call");
            return Err(location.build_violation(self.program, Rule::Request, &description));
        }
        if event.kind == EventKind::Completed {
            self.active.remove(&task);
        }
        Ok(())
    }
}
