//! The cost of one decision, by the number of ranks and of candidates, against a simulated MPI.

use std::hint::black_box;
use std::time::Instant;

use jitter_config::Config;
use jitter_core::matching::{Matcher, MessageQueue, PendingReceive, sample_ranks};
use jitter_core::scheduler::{PollContext, Scheduler, SchedulerSetup, ScopeQuery};
use jitter_trace::{CallSite, CommunicatorId, DecisionKind, Envelope, Pattern, Rank};

const RANKS_PER_NODE: u32 = 16;
const DECISION_COUNT: u32 = 100_000;
const WILDCARD: Pattern = Pattern { communicator: CommunicatorId(0), source: None, tag: None };

/// A job in which ranks 1 to `sender_count` always have a message.
struct SimulatedQueue {
    world_size: u32,
    sender_count: u32,
    sample_cursor: u32,
    probe_count: u32,
}

impl MessageQueue for SimulatedQueue {
    fn probe_message(&mut self, pattern: Pattern) -> Option<Envelope> {
        self.probe_count += 1;
        let source = pattern.source.unwrap_or(Rank(1));
        let message = Envelope { communicator: pattern.communicator, source, tag: 0 };
        (1..=self.sender_count).contains(&source.0).then_some(message)
    }

    fn list_likely_senders(&mut self, _: CommunicatorId, senders: &mut Vec<Rank>) {
        senders.extend((1..RANKS_PER_NODE).map(Rank));
        let sample = sample_ranks(&mut self.sample_cursor, self.world_size);
        senders.extend(sample.filter(|&rank| rank >= RANKS_PER_NODE).map(Rank));
    }

    fn get_peers(&self, _: CommunicatorId) -> Option<&[u32]> {
        None
    }
}

fn measure_decisions(world_size: u32, sender_count: u32) -> String {
    let mut scheduler = Scheduler::new(SchedulerSetup {
        config: Config::parse("bench", "budget.base = '1h'").expect("the settings are valid"),
        seed: 1,
        rank: Rank(0),
        world_size,
        schedule: Default::default(),
        budget_usage: Box::leak(Box::default()),
        header: Box::leak(Box::default()),
        clock: || 0,
    });
    let mut matcher = Matcher::<()>::default();
    let mut queue = SimulatedQueue { world_size, sender_count, sample_cursor: 0, probe_count: 0 };
    let query =
        ScopeQuery { function_name: "MPI_Recv", tag: None, get_communicator_name: &|| None };
    let start = Instant::now();
    for _ in 0..DECISION_COUNT {
        let point = scheduler.admit_call(CallSite::default(), &query);
        let decision = scheduler.open_decision(DecisionKind::Match, point);
        let receive = &mut PendingReceive { pattern: WILDCARD, decision };
        let context = &mut PollContext { must_decide: true, ..PollContext::default() };
        black_box(
            matcher
                .find_message(receive, &mut scheduler, &mut queue, context)
                .expect("a message is ready"),
        );
    }
    let (time, probe_count) =
        (start.elapsed() / DECISION_COUNT, queue.probe_count / DECISION_COUNT);
    format!("{sender_count} candidates {time:?} and {probe_count} probes")
}

fn main() {
    for world_size in [16, 256, 16_384] {
        let figures = [2, 4, 8].map(|sender_count| measure_decisions(world_size, sender_count));
        println!("decision, {world_size:5} simulated ranks: {}", figures.join("; "));
    }
}
