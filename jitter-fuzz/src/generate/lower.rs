//! Lowers a plan to each rank's instructions, step by step.

use std::collections::BTreeSet;

use super::endpoints::{Endpoint, Endpoints, build_buffer};
use super::plan::{ItemKind, Plan, PlanItem, Step};
use super::requests::RankBuilder;
use crate::datatype::DatatypeId;
use crate::feature::{
    CollectiveCall, CommLifetime, CompletionCall, CountType, DatatypeKind, FeatureCounts, Pairing,
    ReceiveCall, ReceiveSource, ReceiveTag, SendCall, SendMode,
};
use crate::id::Rank;
use crate::program::{
    Buffer, Collective, CollectiveKind, CommId, Instruction, Message, Program, Receive, Task,
    TaskId,
};

/// The minimum number of steps between posting an unmatched receive and cancelling it.
const MIN_CANCEL_DELAY: usize = 2;

/// Returns the program, and the features that its calls use.
pub(super) fn lower_plan(plan: &Plan) -> (Program, FeatureCounts) {
    let mut program = Program {
        instructions_by_rank: Vec::new(),
        tasks: Vec::new(),
        comms: plan.comms.iter().map(|planned| planned.comm.clone()).collect(),
        datatypes: plan.datatypes.clone(),
    };
    let endpoints = Endpoints::from_plan(plan, &mut program);
    let ranks = (0..plan.rank_count).map(|_| RankBuilder::default()).collect();
    let mut builder = ProgramBuilder { program, ranks };

    let steps: BTreeSet<_> = plan.items.iter().flat_map(PlanItem::iter_steps).collect();
    let live_ranges: Vec<_> = (1..plan.comms.len())
        .filter_map(|index| compute_live_range(plan, CommId(index), &steps))
        .collect();
    for &step in &steps {
        for range in live_ranges.iter().filter(|range| range.create_step == step) {
            builder
                .emit_collective(Collective { comm: range.comm, kind: CollectiveKind::CreateComm });
        }
        for item in plan.items.iter().filter(|item| item.step == step) {
            builder.emit_item(item);
        }
        for rank in 0..plan.rank_count {
            let sends = select_endpoints(&endpoints.sends, rank, step);
            let receives = select_endpoints(&endpoints.receives, rank, step);
            builder.emit_exchange(&sends, &receives);
        }
        for range in live_ranges.iter().filter(|range| range.free_step == Some(step)) {
            builder
                .emit_collective(Collective { comm: range.comm, kind: CollectiveKind::FreeComm });
        }
        builder.ranks.iter_mut().for_each(|rank| rank.end_step(step));
    }
    builder.ranks.iter_mut().for_each(RankBuilder::end_program);
    for range in live_ranges.iter().filter(|range| range.free_step.is_none()) {
        builder.emit_collective(Collective { comm: range.comm, kind: CollectiveKind::FreeComm });
    }

    let ProgramBuilder { mut program, ranks } = builder;
    let mut feature_counts = FeatureCounts::default();
    for rank in ranks {
        feature_counts.merge(&rank.feature_counts);
        program.instructions_by_rank.push(rank.instructions);
    }
    program.tasks.iter().for_each(|task| count_task_features(task, &mut feature_counts));
    (program, feature_counts)
}

fn select_endpoints(endpoints: &[Endpoint], rank: Rank, step: Step) -> Vec<Endpoint> {
    let is_selected = |endpoint: &Endpoint| endpoint.rank == rank && endpoint.start_step == step;
    endpoints.iter().copied().filter(is_selected).collect()
}

struct CommLiveRange {
    comm: CommId,
    /// The communicator is created at the start of this step.
    create_step: Step,
    /// It is freed after the calls of this step, or with `None` at the end of the program.
    free_step: Option<Step>,
}

/// Returns `None` if no item uses `comm`.
fn compute_live_range(plan: &Plan, comm: CommId, steps: &BTreeSet<Step>) -> Option<CommLiveRange> {
    let mut items = plan.items.iter().filter(|item| item.get_comm() == comm);
    let first_use = items.clone().flat_map(PlanItem::iter_steps).min()?;
    let last_use = items.clone().flat_map(PlanItem::iter_steps).max()?;
    // Open MPI 4.1 crashes if a nonblocking collective is pending on a freed communicator.
    let can_free_early = !items.any(
        |item| matches!(item.kind, ItemKind::Collective(collective) if collective.is_nonblocking()),
    );
    Some(match plan.comms[comm].lifetime {
        CommLifetime::WholeProgram => {
            CommLiveRange { comm, create_step: *steps.first()?, free_step: None }
        }
        CommLifetime::Minimal => CommLiveRange {
            comm,
            create_step: first_use,
            free_step: can_free_early.then_some(last_use),
        },
    })
}

fn count_task_features(task: &Task, counts: &mut FeatureCounts) {
    use CollectiveCall::{Allreduce, Iallreduce, Reduce, ReduceScatter, Scan};
    match *task {
        Task::Send(Message { mode, .. }) => counts.record_use(mode),
        Task::Receive(Receive { pattern, .. }) => {
            counts.record_use(pattern.source.map_or(ReceiveSource::Any, |_| ReceiveSource::Named));
            counts.record_use(pattern.tag.map_or(ReceiveTag::Any, |_| ReceiveTag::Named));
        }
        Task::Collective(Collective {
            kind: CollectiveKind::Call { call, reduction, .. }, ..
        }) => {
            counts.record_use(call);
            if matches!(call, Allreduce | Iallreduce | Reduce | ReduceScatter | Scan) {
                counts.record_use(reduction);
            }
        }
        Task::Collective(_) | Task::ProcNull => {}
    }
    if let Some(buffer) = task.buffer() {
        counts.record_use(if buffer.uses_large_count { CountType::Large } else { CountType::Int });
        counts.record_use(match buffer {
            Buffer { datatype: DatatypeId::INT, .. } => DatatypeKind::Int,
            Buffer { frees_datatype: false, .. } => DatatypeKind::Derived,
            Buffer { frees_datatype: true, .. } => DatatypeKind::DerivedFreed,
        });
    }
}

struct ProgramBuilder {
    /// Its instructions stay in `ranks` until the end.
    program: Program,
    ranks: Vec<RankBuilder>,
}

impl ProgramBuilder {
    /// Transfers are emitted by [`Self::emit_exchange`] instead.
    fn emit_item(&mut self, item: &PlanItem) {
        match item.kind {
            ItemKind::Transfer(_) => {}
            ItemKind::Pcontrol { rank, is_enabled } => {
                self.ranks[rank].instructions.push(Instruction::Pcontrol(is_enabled));
            }
            ItemKind::ProcNull { rank } => {
                let task = self.program.add_task(Task::ProcNull);
                let is_send = item.preferences.send_call == SendCall::Blocking;
                self.ranks[rank].instructions.push(Instruction::ProcNull { task, is_send });
                self.ranks[rank].track_request(build_item_endpoint(item, task, rank));
            }
            ItemKind::Collective(collective) => {
                let task = self.emit_collective(collective);
                if collective.is_nonblocking() {
                    for rank in self.program.comms[collective.comm].iter_members() {
                        self.ranks[rank].track_request(build_item_endpoint(item, task, rank));
                    }
                }
            }
            ItemKind::SingleIprobe(pattern) => {
                self.ranks[pattern.rank].instructions.push(Instruction::SingleIprobe(pattern));
            }
            ItemKind::UnmatchedReceive(pattern) => {
                let buffer = build_buffer(&self.program, &item.preferences, 1);
                let task = self.program.add_task(Task::Receive(Receive { pattern, buffer }));
                let mut receive = build_item_endpoint(item, task, pattern.rank);
                receive.preferences.completion_delay += MIN_CANCEL_DELAY;
                receive.can_ignore_status = false;
                self.emit_receive(receive);
                self.ranks[pattern.rank].schedule_cancel(task);
            }
        }
    }

    fn emit_collective(&mut self, collective: Collective) -> TaskId {
        let task = self.program.add_task(Task::Collective(collective));
        for rank in self.program.comms[collective.get_calling_comm()].iter_members() {
            self.ranks[rank].instructions.push(Instruction::Collective(task));
        }
        task
    }

    /// Emits one rank's sends and receives of one step. No call may block before one that a peer
    /// waits for, so a rank that both sends and receives starts one kind without blocking.
    fn emit_exchange(&mut self, sends: &[Endpoint], receives: &[Endpoint]) {
        if let (&[send], &[receive]) = (sends, receives)
            && send.can_block
        {
            if receive.can_block && self.try_emit_sendrecv(send, receive) {
                return;
            }
            let receive_call = select_receive_call(&receive);
            if matches!(receive_call, ReceiveCall::Nonblocking | ReceiveCall::Persistent) {
                self.emit_receive(receive);
                self.emit_send(send);
                return;
            }
        }
        for &send in sends {
            self.emit_send(Endpoint { can_block: send.can_block && receives.is_empty(), ..send });
        }
        for &receive in receives {
            self.emit_receive(receive);
        }
    }

    /// Returns false, and emits nothing, if `send` prefers separate calls.
    fn try_emit_sendrecv(&mut self, send: Endpoint, receive: Endpoint) -> bool {
        let mut outgoing = *self.program.get_message(send.task);
        let mut incoming = *self.program.get_receive(receive.task);
        let fits_send_buffer = self.program.count_elements(&incoming.buffer)
            <= self.program.count_elements(&outgoing.buffer);
        let uses_derived_datatype = outgoing.buffer.datatype != DatatypeId::INT
            || incoming.buffer.datatype != DatatypeId::INT;
        let call = match send.preferences.pairing {
            Pairing::Replace if !fits_send_buffer => Pairing::Sendrecv,
            // In MPICH 4.0 it returns no status, and miscounts references to derived datatypes.
            Pairing::Isendrecv if !receive.can_ignore_status || uses_derived_datatype => {
                Pairing::Sendrecv
            }
            pairing => pairing,
        };
        let rank = &mut self.ranks[send.rank];
        rank.feature_counts.record_use(call);
        if call == Pairing::Separate {
            return false;
        }

        outgoing.mode = SendMode::Standard;
        incoming.buffer.uses_large_count = outgoing.buffer.uses_large_count;
        if call == Pairing::Replace {
            incoming.buffer = outgoing.buffer;
        }
        self.program.tasks[send.task] = Task::Send(outgoing);
        self.program.tasks[receive.task] = Task::Receive(incoming);
        rank.instructions.push(Instruction::Sendrecv {
            send: send.task,
            receive: receive.task,
            call,
        });
        true
    }

    fn emit_send(&mut self, send: Endpoint) {
        let can_block = send.can_block || send.preferences.send_mode == SendMode::Buffered;
        let call = match send.preferences.send_call {
            SendCall::Blocking if !can_block => SendCall::Nonblocking,
            call => call,
        };
        let rank = &mut self.ranks[send.rank];
        rank.feature_counts.record_use(call);
        if call == SendCall::Persistent {
            return rank.start_persistent_request(send, &self.program);
        }
        let is_blocking = call == SendCall::Blocking;
        rank.instructions.push(Instruction::Send { task: send.task, is_blocking });
        if !is_blocking {
            rank.track_request(send);
        }
    }

    fn emit_receive(&mut self, receive: Endpoint) {
        let call = select_receive_call(&receive);
        let rank = &mut self.ranks[receive.rank];
        rank.feature_counts.record_use(call);
        if call == ReceiveCall::Persistent {
            return rank.start_persistent_request(receive, &self.program);
        }
        let ignores_status = call == ReceiveCall::Blocking
            && rank.should_ignore_status(receive.preferences.status_use, [&receive]);
        rank.instructions.push(Instruction::Receive { task: receive.task, call, ignores_status });
        if matches!(call, ReceiveCall::Nonblocking | ReceiveCall::Imrecv) {
            rank.track_request(receive);
        }
    }
}

fn select_receive_call(receive: &Endpoint) -> ReceiveCall {
    match receive.preferences.receive_call {
        call if receive.can_block || call == ReceiveCall::Persistent => call,
        _ => ReceiveCall::Nonblocking,
    }
}

/// Returns the endpoint of an item that is not a transfer. Its request is never freed early.
fn build_item_endpoint(item: &PlanItem, task: TaskId, rank: Rank) -> Endpoint {
    let mut preferences = item.preferences;
    if preferences.completion_call == CompletionCall::Free {
        preferences.completion_call = CompletionCall::Wait;
    }
    Endpoint {
        task,
        rank,
        start_step: item.step,
        safe_wait_step: item.step,
        can_block: false,
        can_ignore_status: true,
        preferences,
    }
}
