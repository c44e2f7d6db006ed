//! Tests the oracle on constructed runs, and the generator against the oracle's model.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::check::check_run;
use super::data::compute_receive_checksum;
use super::matching::Clocks;
use super::{Model, Rule};
use crate::codegen::render_standalone_source;
use crate::datatype::{Datatype, DatatypeId};
use crate::feature::{CollectiveCall, CompletionCall, ReceiveCall, Reduction, SendMode};
use crate::generate::TestCase;
use crate::id::Rank;
use crate::log::{CallLog, Event, EventKind, ProgramLog, Status};
use crate::profile::Profile;
use crate::program::*;

const ONE_INT: Buffer =
    Buffer { datatype: DatatypeId::INT, count: 1, frees_datatype: false, uses_large_count: false };

impl Program {
    fn new_empty(rank_count: usize) -> Self {
        Self {
            instructions_by_rank: vec![Vec::new(); rank_count],
            tasks: Vec::new(),
            comms: vec![Communicator::new_world(rank_count)],
            datatypes: Datatype::sample_table(&mut Pcg64::seed_from_u64(0)),
        }
    }

    fn add_send(&mut self, source: Rank, destination: Rank, mode: SendMode) -> TaskId {
        let message =
            Message { comm: CommId::WORLD, source, destination, tag: 0, mode, buffer: ONE_INT };
        let task = self.add_task(Task::Send(message));
        self.instructions_by_rank[source].push(Instruction::Send { task, is_blocking: true });
        task
    }

    fn add_receive(&mut self, rank: Rank, source: Option<Rank>, call: ReceiveCall) -> TaskId {
        let pattern = MatchPattern { comm: CommId::WORLD, rank, source, tag: Some(0) };
        let task = self.add_task(Task::Receive(Receive { pattern, buffer: ONE_INT }));
        let instruction = Instruction::Receive { task, call, ignores_status: false };
        self.instructions_by_rank[rank].push(instruction);
        task
    }

    fn add_collective(&mut self, call: CollectiveCall) {
        let kind = CollectiveKind::Call { call, root: 0, count: 1, reduction: Reduction::Sum };
        let task = self.add_task(Task::Collective(Collective { comm: CommId::WORLD, kind }));
        for instructions in &mut self.instructions_by_rank {
            instructions.push(Instruction::Collective(task));
        }
    }

    fn add_wait(&mut self, rank: Rank, task: TaskId) {
        self.instructions_by_rank[rank].push(Instruction::Complete {
            call: CompletionCall::Wait,
            tasks: vec![Some(task)],
            is_single_call: false,
            ignores_status: false,
        });
    }
}

/// Returns the logs of a run with these pairs of receive and send. Every timestamp is 1.
fn build_logs(program: &Program, matches: &[(TaskId, TaskId)]) -> Vec<ProgramLog> {
    let build_event = |task: TaskId| {
        let message = matches.iter().find(|&&(receive, _)| receive == task).map(|&(_, send)| send);
        Event {
            kind: EventKind::Completed,
            time: 1,
            task: Some(task),
            is_request_null: true,
            message,
            checksum: message.map_or(0, |send| compute_receive_checksum(program, task, send, None)),
            status: message.map(|send| Status {
                source: program.get_message(send).source as i64,
                tag: 0,
                elements: 1,
                count: 1,
                cancelled: false,
            }),
        }
    };
    let build_call = |instruction: Option<&Instruction>| {
        let tasks = match instruction {
            Some(Instruction::Complete { tasks, .. }) => tasks.iter().flatten().copied().collect(),
            Some(instruction) if program.is_blocking(instruction) => {
                instruction.get_started_tasks()
            }
            _ => Vec::new(),
        };
        CallLog { entry_time: 1, events: tasks.into_iter().map(build_event).collect() }
    };
    let build_log = |instructions: &Vec<Instruction>| ProgramLog {
        calls: instructions.iter().map(Some).chain([None]).map(build_call).collect(),
        has_timed_out: false,
    };
    program.instructions_by_rank.iter().map(build_log).collect()
}

fn find_violated_rule(program: &Program, logs: &[ProgramLog]) -> Option<Rule> {
    check_run(program, logs, Clocks::Shared).err().map(|violation| violation.rule)
}

fn count_matchings(program: &Program) -> usize {
    Model::new(program).enumerate_matchings(usize::MAX).len()
}

#[test]
fn wildcards_match_every_interleaving_of_the_sources() {
    for (sources, expected) in [(&[1, 2, 3, 4][..], 24), (&[1, 1, 2, 2], 6), (&[1, 1, 1], 1)] {
        let mut program = Program::new_empty(5);
        for &source in sources {
            program.add_send(source, 0, SendMode::Standard);
            program.add_receive(0, None, ReceiveCall::Blocking);
        }
        assert_eq!(count_matchings(&program), expected);
    }
}

/// Rank 1 sends before `collective`, and rank 2 after it. The sends are tasks 0 and 3, and the
/// receives are tasks 1 and 4.
fn build_two_phases(
    first_mode: SendMode,
    first_call: ReceiveCall,
    collective: CollectiveCall,
) -> Program {
    let mut program = Program::new_empty(3);
    program.add_send(1, 0, first_mode);
    let first_receive = program.add_receive(0, None, first_call);
    program.add_collective(collective);
    program.add_send(2, 0, SendMode::Standard);
    program.add_receive(0, None, ReceiveCall::Blocking);
    if first_call == ReceiveCall::Nonblocking {
        program.add_wait(0, first_receive);
    }
    program
}

#[test]
fn later_phase_overtakes_unless_synchronization_orders_it() {
    use {CollectiveCall::*, ReceiveCall::*, SendMode::*};
    assert_eq!(count_matchings(&build_two_phases(Standard, Blocking, Barrier)), 1);
    assert_eq!(count_matchings(&build_two_phases(Standard, Blocking, Reduce)), 2);
    assert_eq!(count_matchings(&build_two_phases(Standard, Nonblocking, Barrier)), 2);
    assert_eq!(count_matchings(&build_two_phases(Synchronous, Nonblocking, Barrier)), 1);

    let program = build_two_phases(Standard, Blocking, Barrier);
    let in_order = build_logs(&program, &[(TaskId(1), TaskId(0)), (TaskId(4), TaskId(3))]);
    let swapped = build_logs(&program, &[(TaskId(1), TaskId(3)), (TaskId(4), TaskId(0))]);
    assert_eq!(find_violated_rule(&program, &in_order), None);
    assert_eq!(find_violated_rule(&program, &swapped), Some(Rule::Causality));
}

#[test]
fn model_detects_reliance_on_buffering() {
    let mut program = Program::new_empty(2);
    for rank in 0..2 {
        program.add_send(rank, 1 - rank, SendMode::Standard);
        program.add_receive(rank, None, ReceiveCall::Blocking);
    }
    assert!(!Model::new(&program).can_deadlock(|_| false, usize::MAX));
    assert!(Model::new(&program).can_deadlock(|_| true, usize::MAX));
}

#[test]
fn each_kind_of_illegal_run_is_rejected() {
    let mut program = Program::new_empty(2);
    let first_send = program.add_send(1, 0, SendMode::Synchronous);
    let second_send = program.add_send(1, 0, SendMode::Synchronous);
    let first_receive = program.add_receive(0, None, ReceiveCall::Nonblocking);
    let second_receive = program.add_receive(0, Some(1), ReceiveCall::Blocking);
    program.add_wait(0, first_receive);
    let legal = [(first_receive, first_send), (second_receive, second_send)];
    for (matches, expected) in [
        (legal, None),
        ([(first_receive, second_send), (second_receive, first_send)], Some(Rule::Matching)),
        ([(first_receive, first_send), (second_receive, first_send)], Some(Rule::Matching)),
    ] {
        assert_eq!(find_violated_rule(&program, &build_logs(&program, &matches)), expected);
    }

    type Mutation = fn(&mut ProgramLog);
    let mutations: [(Rule, Mutation); 7] = [
        (Rule::Data, |log| log.calls[1].events[0].checksum += 1),
        (Rule::Status, |log| log.calls[1].events[0].status.as_mut().unwrap().elements = 2),
        (Rule::Request, |log| log.calls[2].events.clear()),
        (Rule::Request, |log| log.calls[2].events[0].is_request_null = false),
        (Rule::Causality, |log| log.calls[1].entry_time = 2),
        (Rule::Crash, |log| log.calls.truncate(1)),
        (Rule::Hang, |log| log.has_timed_out = true),
    ];
    for (expected, mutate_log) in mutations {
        let mut logs = build_logs(&program, &legal);
        mutate_log(&mut logs[0]);
        assert_eq!(find_violated_rule(&program, &logs), Some(expected));
    }
}

#[test]
fn generated_programs_do_not_deadlock_under_any_synchronization() {
    let profile = Profile::default();
    let mut rng = Pcg64::seed_from_u64(1);
    for index in 0..600 {
        let program = TestCase::generate(&profile, 2 + index % 4, &mut rng).unwrap().program;
        for probability in [0.0, 0.5, 1.0] {
            let can_deadlock =
                Model::new(&program).can_deadlock(|_| rng.random_bool(probability), 100);
            assert!(!can_deadlock, "{}", render_standalone_source(&program, 1, "deadlocks"));
        }
    }
}

#[test]
fn zero_weight_disables_a_feature() {
    let overrides =
        "receive_source.any = 0\nsend_mode.synchronous = 0\nreceive_call.nonblocking = 0";
    let profile = Profile::default().with_overrides(overrides).unwrap();
    let mut rng = Pcg64::seed_from_u64(2);
    for _ in 0..50 {
        let program = TestCase::generate(&profile, 3, &mut rng).unwrap().program;
        let source = render_standalone_source(&program, 1, "");
        let (_, calls) = source.split_once("run_program").unwrap();
        for disabled in [".any_source", ".synchronous", "do_irecv("] {
            assert!(!calls.contains(disabled), "{disabled} in {calls}");
        }
    }
}
