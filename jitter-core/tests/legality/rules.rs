//! A control for each rule, which must find no violation, and a test for each fault point, which
//! must find one in the schedules of that control.

use jitter_core::backend::ReductionKind;
use jitter_core::fault::{Fault, inject_fault};
use jitter_trace::MILLISECOND;

use crate::schedule::run_schedule;
use crate::types::{Collective, Communicator};
use crate::verdict::Situation::{self, *};
use crate::verdict::{Rule, Verdict, Violation};
use crate::workload::{Scenario, Step};

/// The seeds of each of the 14 rules.
const RULE_SCHEDULE_COUNT: u64 = 10_000;
/// The seeds of each other property. The schedules of the rules check those too.
const PROPERTY_SCHEDULE_COUNT: u64 = 4000;
/// A control must reach each of its situations in this many schedules.
const MIN_SITUATION_COUNT: usize = 50;

fn get_seeds(rule: Rule) -> std::ops::Range<u64> {
    0..if rule as u32 <= Rule::Fallback as u32 {
        RULE_SCHEDULE_COUNT
    } else {
        PROPERTY_SCHEDULE_COUNT
    }
}

/// Panics with the seed and the program if `scenario` has a violation.
fn run_legal_schedule(scenario: &Scenario) -> Verdict {
    let verdict = run_schedule(scenario);
    if let Some(Violation { rule, description }) = &verdict.violation {
        panic!("violation of {rule:?}: {description}\n{scenario}");
    }
    verdict
}

fn check_rule<const N: usize>(rule: Rule, situations: [Situation; N]) {
    let mut counts = situations.map(|situation| (situation, 0));
    for seed in get_seeds(rule) {
        let verdict = run_legal_schedule(&Scenario::generate(rule, seed));
        for (situation, count) in &mut counts {
            *count += usize::from(verdict.has_situation(*situation));
        }
    }
    println!("schedules with each situation of {rule:?}: {counts:?}");
    assert!(
        counts.iter().all(|&(_, count)| count >= MIN_SITUATION_COUNT),
        "too few schedules: {counts:?}"
    );
}

fn check_fault(fault: Fault) {
    let rule = get_violated_rule(fault);
    let find_violation = |seed| {
        let violation = run_schedule(&Scenario::generate(rule, seed)).violation?;
        (violation.rule == rule).then_some((seed, violation))
    };
    inject_fault(Some(fault));
    let (seed, violation) = get_seeds(rule)
        .find_map(find_violation)
        .unwrap_or_else(|| panic!("no schedule violates {rule:?} under {fault:?}"));
    println!("{fault:?}, seed {seed}: {}", violation.description);
    assert_eq!(
        find_violation(seed),
        Some((seed, violation)),
        "the seed does not determine the violation"
    );
    inject_fault(None);
    assert_eq!(find_violation(seed), None, "seed {seed} violates {rule:?} without {fault:?}");
}

#[test]
fn rule_01_source_is_named_only_after_its_message_is_seen() {
    check_rule(Rule::SeenSource, [SourceNamed, ForcedReceiveFlushed]);
}

#[test]
fn rule_02_earlier_receive_has_priority() {
    check_rule(
        Rule::MatchOrder,
        [LaterArrivalMatched, NamedReceiveQueued, ProbeBehindDeferredReceive],
    );
}

#[test]
fn rule_03_every_deferred_receive_makes_progress() {
    check_rule(Rule::Progress, [YoungerReceiveServed, ReceivePostedInCollective]);
}

#[test]
fn rule_04_all_members_change_a_collective_alike() {
    check_rule(Rule::CollectiveMatching, [EntryBarrier, NonblockingForm]);
}

#[test]
fn rule_05_cancel_free_and_ready_send_respect_deferred_receives() {
    check_rule(
        Rule::EarlyRelease,
        [
            DeferredReceiveCancelled,
            DeferredReceiveFreed,
            DatatypeFreePostponed,
            CommunicatorFreedWhileDeferred,
            ReadySendToDeferredReceive,
        ],
    );
}

#[test]
fn rule_06_probe_or_status_is_never_retracted() {
    check_rule(Rule::NoRetraction, [ProbeRepeated, TestAfterStatus]);
}

#[test]
fn rule_07_misses_and_bypasses_are_bounded() {
    check_rule(
        Rule::Fairness,
        [NotYetLimitReached, BypassLimitReached, TestallMissed, PollInsideWindow],
    );
}

#[test]
fn rule_08_peek_has_no_side_effect() {
    check_rule(Rule::Peek, [FailedRequestPeeked, PersistentRequestSelected]);
}

#[test]
fn rule_09_shared_handles_get_proxies() {
    check_rule(Rule::SharedHandle, [SharedHandleReturned]);
}

#[test]
fn rule_10_blocking_receive_stays_blocking() {
    check_rule(Rule::BlockingReceive, [BlockingReceiveFailed, BlockingReceivePassedOver]);
}

#[test]
fn rule_11_communicator_has_one_reduction_order() {
    check_rule(Rule::ReductionOrder, [OperandsReordered, NoncommutativeReduction]);
}

#[test]
fn rule_12_only_some_launches_synchronize() {
    check_rule(
        Rule::Synchronization,
        [SendMadeSynchronous, SendKeptStandard, CollectiveMadeSynchronizing],
    );
}

#[test]
fn rule_13_released_buffer_is_never_read() {
    check_rule(Rule::BufferAccess, [BufferChecked, CheckedBufferReusedAfterStatus]);
}

#[test]
fn rule_14_threads_and_unknown_imports_stop_deferral() {
    check_rule(Rule::Fallback, [WildcardWithThreads, WildcardWithUnknownImport]);
}

#[test]
fn synchronous_send_waits_for_its_receive() {
    check_rule(Rule::SynchronousSend, [SynchronousSendCompleted]);
}

#[test]
fn receive_gets_the_data_that_was_sent() {
    check_rule(Rule::Payload, [BufferReplaced]);
}

#[test]
fn statuses_follow_their_indices() {
    check_rule(Rule::Status, [IndicesPermuted]);
}

#[test]
fn slow_transfer_is_not_a_deadlock() {
    check_rule(Rule::Termination, [SlowTransfer]);
}

/// Rank 0 enters the reduction only after `MPI_Comm_free`, which may synchronize. So that call must
/// not wait for the entry barrier that the other thread of rank 1 has detached.
#[test]
fn comm_free_ignores_barriers_of_other_communicators() {
    let (reduced, freed) = (Communicator(3), Communicator(4));
    let create_main_program = |middle_steps: &[Step]| {
        let duplicates =
            [reduced, freed].map(|child| Step::Duplicate { parent: Communicator::WORLD, child });
        [&duplicates, middle_steps, &[Step::JoinThread, Step::FreeCommunicator(reduced)]].concat()
    };
    let reduce =
        Step::Collective(Collective::Reduce { root: 0, kind: ReductionKind::Exact }, reduced);
    for seed in 0..PROPERTY_SCHEDULE_COUNT {
        let mut scenario = Scenario::generate(Rule::Fallback, seed);
        scenario.rank_count = 2;
        scenario.first_node_size = 2;
        scenario.threads = vec![
            vec![
                create_main_program(&[Step::FreeCommunicator(freed), Step::SpawnThread]),
                create_main_program(&[
                    Step::SpawnThread,
                    Step::Compute(MILLISECOND),
                    Step::FreeCommunicator(freed),
                ]),
            ],
            vec![vec![reduce]; 2],
        ];
        run_legal_schedule(&scenario);
    }
}

/// Defines a test for each fault. The `match` is exhaustive, so omitting one fails the build.
macro_rules! define_fault_tests {
    ($($test_name:ident: $fault:ident => $rule:ident,)*) => {
        fn get_violated_rule(fault: Fault) -> Rule {
            match fault {
                $(Fault::$fault => Rule::$rule,)*
            }
        }

        $(#[test]
        fn $test_name() {
            check_fault(Fault::$fault);
        })*
    };
}

define_fault_tests! {
    detects_name_unseen_source: NameUnseenSource => SeenSource,
    detects_ignore_earlier_receives: IgnoreEarlierReceives => MatchOrder,
    detects_skip_receive_queue: SkipReceiveQueue => MatchOrder,
    detects_serve_oldest_receive_only: ServeOldestReceiveOnly => Progress,
    detects_skip_flush_before_collective: SkipFlushBeforeCollective => Progress,
    detects_add_barrier_on_one_rank: AddBarrierOnOneRank => CollectiveMatching,
    detects_keep_cancelled_receive: KeepCancelledReceive => EarlyRelease,
    detects_free_datatype_early: FreeDatatypeEarly => EarlyRelease,
    detects_keep_ready_mode: KeepReadyMode => EarlyRelease,
    detects_retract_probe: RetractProbe => NoRetraction,
    detects_retract_completion: RetractCompletion => NoRetraction,
    detects_unbounded_bypasses: UnboundedBypasses => Fairness,
    detects_unbounded_not_yet: UnboundedNotYet => Fairness,
    detects_unmuted_peek: UnmutedPeek => Peek,
    detects_peek_at_persistent_request: PeekAtPersistentRequest => Peek,
    detects_share_request_handles: ShareRequestHandles => SharedHandle,
    detects_receive_nonblocking: ReceiveNonblocking => BlockingReceive,
    detects_reorder_noncommutative: ReorderNoncommutative => ReductionOrder,
    detects_always_synchronous_sends: AlwaysSynchronousSends => Synchronization,
    detects_read_buffer_after_completion: ReadBufferAfterCompletion => BufferAccess,
    detects_defer_with_threads: DeferWithThreads => Fallback,
    detects_weaken_synchronous_send: WeakenSynchronousSend => SynchronousSend,
    detects_replace_without_snapshot: ReplaceWithoutSnapshot => Payload,
    detects_skip_status_permutation: SkipStatusPermutation => Status,
}
