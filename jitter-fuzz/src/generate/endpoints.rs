//! Turns a plan's transfers into send and receive tasks, and computes when each may be waited for.

use std::collections::BTreeMap;
use std::ops::Range;

use super::plan::{CallPreferences, ItemKind, Plan, Step, Transfer};
use super::queue::{MatchQueue, QueuedReceive, QueuedSend, ReachableStates};
use crate::datatype::DatatypeId;
use crate::feature::{
    CollectiveCall, CompletionCall, CountType, DatatypeKind, Pairing, SendCall, SendMode,
};
use crate::id::Rank;
use crate::program::{
    Buffer, Collective, CollectiveKind, MatchPattern, Message, Program, Receive, Task, TaskId,
};

/// A longer message could still be in transit to a freed receive when the job ends.
const MAX_FREED_RECEIVE_ELEMENTS: usize = 8;

/// One rank's part in a task, with the constraints on the calls that implement it.
#[derive(Clone, Copy)]
pub(super) struct Endpoint {
    pub task: TaskId,
    pub rank: Rank,
    pub start_step: Step,
    /// A wait at the end of this step, or later, cannot deadlock.
    pub safe_wait_step: Step,
    /// It completes within `start_step`, so a blocking call cannot deadlock.
    pub can_block: bool,
    /// False for a receive that may match an empty message, which only the status identifies.
    pub can_ignore_status: bool,
    pub preferences: CallPreferences,
}

/// Within one rank and step, both lists are in execution order.
#[derive(Default)]
pub(super) struct Endpoints {
    pub sends: Vec<Endpoint>,
    pub receives: Vec<Endpoint>,
}

/// A transfer with the step and preferences of its send.
#[derive(Clone, Copy)]
struct PlannedSend<'a> {
    step: Step,
    preferences: CallPreferences,
    transfer: &'a Transfer,
}

impl Endpoints {
    /// Also adds the task of each endpoint to `program`.
    pub fn from_plan(plan: &Plan, program: &mut Program) -> Self {
        let mut sends_by_queue: BTreeMap<_, Vec<PlannedSend>> = BTreeMap::new();
        for item in &plan.items {
            if let Some(transfer) = item.as_transfer() {
                let send = PlannedSend { step: item.step, preferences: item.preferences, transfer };
                sends_by_queue.entry((transfer.comm, transfer.destination)).or_default().push(send);
            }
        }
        let mut endpoints = Self::default();
        for mut planned_sends in sends_by_queue.into_values() {
            planned_sends.sort_by_key(|send| send.step);
            endpoints.add_queue(plan, &planned_sends, program);
        }
        endpoints
    }

    fn add_queue(&mut self, plan: &Plan, planned_sends: &[PlannedSend], program: &mut Program) {
        let mut posting_order: Vec<_> = planned_sends.iter().map(|send| send.transfer).collect();
        posting_order.sort_by_key(|transfer| (transfer.receive_step, transfer.receive_sort_key));
        let queue = build_queue(program, planned_sends, &posting_order);
        let states = queue.explore_states().expect("wildcards leave every receive a message");

        let mut sends = Vec::new();
        for (index, planned) in planned_sends.iter().enumerate() {
            let task = program.add_task(Task::Send(queue.sends[index].message));
            sends.push(build_send_endpoint(plan, &states, index, planned, task));
        }

        for (index, transfer) in posting_order.iter().enumerate() {
            let possible_sends: Vec<_> = states.iter_possible_sends(index).collect();
            let element_counts: Vec<_> = possible_sends
                .iter()
                .map(|&send| program.count_elements(&queue.sends[send].message.buffer))
                .collect();
            let max_element_count = element_counts.iter().copied().max().unwrap_or(0);
            let mut preferences = transfer.receive_preferences;
            if preferences.completion_call == CompletionCall::Free {
                match possible_sends[..] {
                    // Only a synchronous send can confirm that a freed receive has matched.
                    [only_send] if max_element_count <= MAX_FREED_RECEIVE_ELEMENTS => {
                        let send_preferences = &mut sends[only_send].preferences;
                        send_preferences.send_mode = SendMode::Synchronous;
                        send_preferences.pairing = Pairing::Separate;
                        send_preferences.completion_call = CompletionCall::Wait;
                    }
                    _ => preferences.completion_call = CompletionCall::Wait,
                }
            }
            let is_blocking_send = |send: usize| {
                sends[send].can_block && sends[send].preferences.send_call == SendCall::Blocking
            };
            let pattern = queue.receives[index].pattern;
            let buffer = build_buffer(program, &preferences, max_element_count);
            self.receives.push(Endpoint {
                task: program.add_task(Task::Receive(Receive { pattern, buffer })),
                rank: transfer.destination,
                start_step: transfer.receive_step,
                safe_wait_step: states.find_latest_send_step(index).max(transfer.receive_step),
                can_block: states.can_receive_block(index, is_blocking_send),
                can_ignore_status: !element_counts.contains(&0),
                preferences,
            });
        }

        // The send modes are final only now.
        for (send, queued) in sends.iter().zip(&queue.sends) {
            let mode = send.preferences.send_mode;
            program.tasks[send.task] = Task::Send(Message { mode, ..queued.message });
        }
        self.sends.extend(sends);
    }
}

/// Returns the smallest buffer of the preferred datatype that holds `element_count` ints.
pub(super) fn build_buffer(
    program: &Program,
    preferences: &CallPreferences,
    element_count: usize,
) -> Buffer {
    let datatype = match preferences.datatype_kind {
        DatatypeKind::Int => DatatypeId::INT,
        DatatypeKind::Derived | DatatypeKind::DerivedFreed => preferences.derived_datatype,
    };
    Buffer {
        datatype,
        count: element_count.div_ceil(program.datatypes[datatype].element_count()),
        frees_datatype: preferences.datatype_kind == DatatypeKind::DerivedFreed,
        uses_large_count: preferences.count_type == CountType::Large,
    }
}

/// Starts from named receives, which always match, and adds wildcards from the last receive to the
/// first: a wildcard is safe only if the later receives can match the messages that it leaves.
fn build_queue(
    program: &Program,
    planned_sends: &[PlannedSend],
    posting_order: &[&Transfer],
) -> MatchQueue {
    let sends = planned_sends.iter().map(|&PlannedSend { step, preferences, transfer }| {
        let &Transfer { comm, source, destination, tag, min_element_count, .. } = transfer;
        let buffer = build_buffer(program, &preferences, min_element_count);
        let mode = preferences.send_mode;
        QueuedSend { message: Message { comm, source, destination, tag, mode, buffer }, step }
    });
    let receives = posting_order.iter().map(|transfer| QueuedReceive {
        pattern: MatchPattern {
            comm: transfer.comm,
            rank: transfer.destination,
            source: Some(transfer.source),
            tag: Some(transfer.tag),
        },
        step: transfer.receive_step,
    });
    let mut queue = MatchQueue { sends: sends.collect(), receives: receives.collect() };
    for (index, transfer) in posting_order.iter().enumerate().rev() {
        let CallPreferences { receive_source, receive_tag, .. } = transfer.receive_preferences;
        queue.add_wildcards(index, receive_source, receive_tag);
    }
    queue
}

fn build_send_endpoint(
    plan: &Plan,
    states: &ReachableStates,
    send_index: usize,
    &PlannedSend { step, mut preferences, transfer }: &PlannedSend,
    task: TaskId,
) -> Endpoint {
    let post_step = states.find_latest_post_step(send_index);
    if preferences.send_mode == SendMode::Ready && !has_barrier(plan, transfer, post_step + 1..step)
    {
        preferences.send_mode = SendMode::Standard;
    }
    // Blocking on one destination would delay this step's messages to another.
    let has_single_destination = plan
        .items
        .iter()
        .filter(|item| item.step == step)
        .filter_map(|item| item.as_transfer())
        .all(|other| other.source != transfer.source || other.destination == transfer.destination);
    Endpoint {
        task,
        rank: transfer.source,
        start_step: step,
        safe_wait_step: post_step.max(step),
        can_block: post_step <= step
            && has_single_destination
            && transfer.source != transfer.destination,
        can_ignore_status: true,
        preferences,
    }
}

/// Whether a barrier within `steps` synchronizes the source of `transfer` with its destination.
fn has_barrier(plan: &Plan, transfer: &Transfer, steps: Range<Step>) -> bool {
    plan.items.iter().any(|item| {
        let ItemKind::Collective(Collective { comm, kind }) = item.kind else { return false };
        let comm = &plan.comms[comm].comm;
        matches!(kind, CollectiveKind::Call { call: CollectiveCall::Barrier, .. })
            && steps.contains(&item.step)
            && comm.find_membership(transfer.source).is_some()
            && comm.get_peers(transfer.source).contains(&transfer.destination)
    })
}
