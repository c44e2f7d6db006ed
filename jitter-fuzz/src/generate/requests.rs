//! Builds one rank's instructions, and schedules the start, polling and completion of its requests.

use super::endpoints::Endpoint;
use super::plan::{CallPreferences, Step};
use crate::feature::{
    CompletionCall, EarlyPoll, FeatureCounts, Padding, SendMode, StartCall, StatusUse,
};
use crate::program::{Instruction, Program, Task, TaskId};

/// The longest request array, before padding. `MAX_LIST_LENGTH` in `c/runtime.h` must exceed it.
const MAX_ARRAY_LENGTH: usize = 8;

#[derive(Default)]
pub(super) struct RankBuilder {
    pub instructions: Vec<Instruction>,
    pub feature_counts: FeatureCounts,
    pending: Vec<PendingRequest>,
    /// The last task of each inactive persistent request.
    inactive: Vec<TaskId>,
}

#[derive(Clone, Copy)]
struct PendingRequest {
    endpoint: Endpoint,
    is_persistent: bool,
    /// No message matches it, so it completes only after `MPI_Cancel`.
    needs_cancel: bool,
    /// An early poll may have completed it.
    was_polled: bool,
}

impl PendingRequest {
    fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, is_persistent: false, needs_cancel: false, was_polled: false }
    }

    fn task(&self) -> TaskId {
        self.endpoint.task
    }
}

impl RankBuilder {
    /// Schedules the completion of the nonblocking request that was just started.
    pub fn track_request(&mut self, endpoint: Endpoint) {
        self.add_pending(PendingRequest::new(endpoint));
    }

    fn add_pending(&mut self, request: PendingRequest) {
        if request.endpoint.preferences.completion_call == CompletionCall::Free {
            self.feature_counts.record_use(CompletionCall::Free);
            self.instructions.push(Instruction::FreeRequest(request.task()));
        } else {
            self.pending.push(request);
        }
    }

    pub fn schedule_cancel(&mut self, task: TaskId) {
        for request in &mut self.pending {
            request.needs_cancel |= request.task() == task;
        }
    }

    /// Returns whether a call on `endpoints` passes `MPI_STATUS_IGNORE`, and counts the choice.
    pub fn should_ignore_status<'a>(
        &mut self,
        preferred: StatusUse,
        endpoints: impl IntoIterator<Item = &'a Endpoint>,
    ) -> bool {
        let can_ignore = endpoints.into_iter().all(|endpoint| endpoint.can_ignore_status);
        let status_use = if can_ignore { preferred } else { StatusUse::Kept };
        self.feature_counts.record_use(status_use);
        status_use == StatusUse::Ignored
    }

    /// Reuses an inactive request with the same arguments if there is one, and joins a directly
    /// preceding `MPI_Startall` if the start order does not matter.
    pub fn start_persistent_request(&mut self, endpoint: Endpoint, program: &Program) {
        let task = &program.tasks[endpoint.task];
        self.feature_counts.record_use(endpoint.preferences.start_call);
        let is_startall = endpoint.preferences.start_call == StartCall::Startall;
        let can_join = |previous: &mut Instruction| {
            matches!(previous, Instruction::Start { is_startall: true, tasks }
                if tasks.iter().all(|&(other, _)| !is_order_significant(task, &program.tasks[other])))
        };
        let mut tasks = match self.instructions.pop_if(|previous| is_startall && can_join(previous))
        {
            Some(Instruction::Start { tasks, .. }) => tasks,
            _ => Vec::new(),
        };
        let reusable_index =
            self.inactive.iter().position(|&other| can_share_request(task, &program.tasks[other]));
        let request_owner = match reusable_index {
            Some(index) => self.inactive.swap_remove(index),
            None => {
                self.instructions.push(Instruction::InitPersistent(endpoint.task));
                endpoint.task
            }
        };
        tasks.push((endpoint.task, request_owner));
        self.instructions.push(Instruction::Start { tasks, is_startall });
        self.add_pending(PendingRequest { is_persistent: true, ..PendingRequest::new(endpoint) });
    }

    pub fn end_step(&mut self, step: Step) {
        for index in 0..self.pending.len() {
            if self.pending[index].endpoint.start_step == step {
                self.emit_early_poll(index, step);
            }
        }
        self.complete_due_requests(step);
    }

    pub fn end_program(&mut self) {
        self.complete_due_requests(Step::MAX);
        self.instructions.extend(self.inactive.drain(..).map(Instruction::FreeRequest));
    }

    /// Emits a single completion call on the pending requests from `first_index` on, cyclically.
    fn emit_early_poll(&mut self, first_index: usize, step: Step) {
        let preferences = self.pending[first_index].endpoint.preferences;
        let call = match preferences.early_poll {
            EarlyPoll::None => return self.feature_counts.record_use(EarlyPoll::None),
            EarlyPoll::Test => CompletionCall::Test,
            EarlyPoll::Testall => CompletionCall::Testall,
            EarlyPoll::Testany => CompletionCall::Testany,
            EarlyPoll::Testsome => CompletionCall::Testsome,
            EarlyPoll::GetStatus => CompletionCall::GetStatus,
            EarlyPoll::Waitany => CompletionCall::Waitany,
            EarlyPoll::Waitsome => CompletionCall::Waitsome,
        };
        // A blocking call needs a request that is certainly active and certain to complete.
        let is_blocking = matches!(call, CompletionCall::Waitany | CompletionCall::Waitsome);
        let mut requests = self.pending.clone();
        requests.rotate_left(first_index);
        requests.retain(|request| !(is_blocking && request.was_polled));
        requests.truncate(get_max_array_length(call));
        let will_complete = |request: &PendingRequest| {
            !request.needs_cancel && request.endpoint.safe_wait_step <= step
        };
        if is_blocking && !requests.iter().any(will_complete) {
            return;
        }
        for pending in &mut self.pending {
            pending.was_polled |= requests.iter().any(|request| request.task() == pending.task());
        }
        self.feature_counts.record_use(preferences.early_poll);
        let (tasks, ignores_status) = self.build_call_arguments(&requests, &preferences);
        let is_single_call = true;
        self.instructions.push(Instruction::Complete {
            call,
            tasks,
            is_single_call,
            ignores_status,
        });
    }

    fn complete_due_requests(&mut self, step: Step) {
        let is_due = |PendingRequest { endpoint, .. }: &mut PendingRequest| {
            endpoint.safe_wait_step + endpoint.preferences.completion_delay <= step
        };
        let mut due: Vec<_> = self.pending.extract_if(.., is_due).collect();
        // In reverse order, a receive must progress although no call names the earlier ones.
        if due.last().is_some_and(|request| request.endpoint.preferences.completes_in_reverse) {
            due.reverse();
        }
        while let Some(first) = due.first() {
            let preferences = first.endpoint.preferences;
            let call = preferences.completion_call;
            self.feature_counts.record_use(call);
            let requests: Vec<_> = due.drain(..get_max_array_length(call).min(due.len())).collect();
            for request in requests.iter().filter(|request| request.needs_cancel) {
                self.instructions.push(Instruction::Cancel(request.task()));
            }
            let (tasks, ignores_status) = self.build_call_arguments(&requests, &preferences);
            let is_single_call = false;
            self.instructions.push(Instruction::Complete {
                call,
                tasks,
                is_single_call,
                ignores_status,
            });
            let persistent_requests = requests.iter().filter(|request| request.is_persistent);
            self.inactive.extend(persistent_requests.map(PendingRequest::task));
        }
    }

    /// Returns the padded request array of a completion call, and whether it ignores the statuses.
    fn build_call_arguments(
        &mut self,
        requests: &[PendingRequest],
        preferences: &CallPreferences,
    ) -> (Vec<Option<TaskId>>, bool) {
        let mut tasks: Vec<_> = requests.iter().map(|request| Some(request.task())).collect();
        let last_inactive = self.inactive.last().copied();
        if preferences.padding != Padding::Inactive || last_inactive.is_some() {
            self.feature_counts.record_use(preferences.padding);
            match preferences.padding {
                Padding::None => {}
                Padding::Null => tasks.insert(tasks.len() / 2, None),
                Padding::Inactive => tasks.insert(tasks.len() / 2, last_inactive),
            }
        }
        let endpoints = requests.iter().map(|request| &request.endpoint);
        (tasks, self.should_ignore_status(preferences.status_use, endpoints))
    }
}

fn get_max_array_length(call: CompletionCall) -> usize {
    match call {
        CompletionCall::Wait | CompletionCall::Test | CompletionCall::GetStatus => 1,
        _ => MAX_ARRAY_LENGTH,
    }
}

fn can_share_request(first: &Task, second: &Task) -> bool {
    match (first, second) {
        // Open MPI 4.1 resends the original payload when a long buffered send is restarted.
        (Task::Send(first), Task::Send(second)) => {
            first == second && first.mode != SendMode::Buffered
        }
        (Task::Receive(first), Task::Receive(second)) => first == second,
        _ => false,
    }
}

/// Whether the start order affects the matching. `MPI_Startall` guarantees none (MPI 4.1 §3.9).
fn is_order_significant(first: &Task, second: &Task) -> bool {
    let can_overlap = |left: Option<usize>, right: Option<usize>| {
        left.is_none() || right.is_none() || left == right
    };
    match (first, second) {
        (Task::Send(first), Task::Send(second)) => {
            first.comm == second.comm && first.destination == second.destination
        }
        (Task::Receive(first), Task::Receive(second)) => {
            first.pattern.comm == second.pattern.comm
                && can_overlap(first.pattern.source, second.pattern.source)
                && can_overlap(first.pattern.tag, second.pattern.tag)
        }
        _ => false,
    }
}
