//! Runs programs of buffered sends and wildcard receives, and enumerates their matchings.

use std::collections::BTreeSet;
use std::rc::Rc;

use jitter_analysis::execution::{Execution, JobIndex};
use jitter_analysis::search::Plan;
use jitter_config::Strategy;
use jitter_trace::{Rank, SendMode};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::trace_builder::{TraceBuilder, load_execution};

#[derive(Clone, Copy)]
pub enum Call {
    /// To this destination.
    Send(u32),
    /// From any source.
    Receive,
}

/// Each rank's calls.
pub type Program = [Vec<Call>];
/// For each rank, the source of each of its receives.
pub type Matching = Vec<Vec<u32>>;

/// Rank 0 receives one message from each other rank.
pub fn create_gather(sender_count: usize) -> Vec<Vec<Call>> {
    [vec![vec![Call::Receive; sender_count]], vec![vec![Call::Send(0)]; sender_count]].concat()
}

/// Seven messages among four ranks. Each receive follows its send in one global order, so no
/// matching deadlocks.
pub fn generate_program(seed: u64) -> Vec<Vec<Call>> {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let mut program = vec![Vec::new(); 4];
    for _ in 0..7 {
        let source = rng.random_range(0..4);
        let destination = rng.random_range(0..3);
        program[source].push(Call::Send(destination as u32));
        program[destination].push(Call::Receive);
    }
    program
}

/// The jobs of a launch in which `program` had `matching`.
pub fn record_jobs(program: &Program, matching: &[Vec<u32>]) -> Rc<[Execution]> {
    let mut traces = Vec::new();
    for (rank, calls) in program.iter().enumerate() {
        let mut trace = TraceBuilder::new(rank as u32, program.len() as u32);
        let mut sources = matching.get(rank).into_iter().flatten();
        for &call in calls {
            match call {
                Call::Send(destination) => trace.send_message(destination, SendMode::Buffered),
                Call::Receive => trace.receive_wildcard(*sources.next().unwrap()),
            };
        }
        traces.push(trace);
    }
    [load_execution(&traces)].into()
}

/// A pending receive and a queued message that can match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    receiver: usize,
    source: u32,
}

#[derive(Clone)]
pub struct Simulator<'a> {
    program: &'a Program,
    next_calls: Vec<usize>,
    /// For each rank, the source of each unreceived message.
    queues: Vec<Vec<u32>>,
    matching: Matching,
}

impl<'a> Simulator<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            next_calls: vec![0; program.len()],
            queues: vec![Vec::new(); program.len()],
            matching: vec![Vec::new(); program.len()],
        }
    }

    /// Runs each rank up to its next receive, and lists the matches that could follow.
    fn advance_ranks(&mut self) -> Vec<Match> {
        for (rank, calls) in self.program.iter().enumerate() {
            while let Some(&Call::Send(destination)) = calls.get(self.next_calls[rank]) {
                self.queues[destination as usize].push(rank as u32);
                self.next_calls[rank] += 1;
            }
        }
        (0..self.program.len())
            .filter(|&rank| self.next_calls[rank] < self.program[rank].len())
            .flat_map(|receiver| {
                self.queues[receiver].iter().map(move |&source| Match { receiver, source })
            })
            .collect()
    }

    fn apply_match(&mut self, Match { receiver, source }: Match) {
        let position = self.queues[receiver].iter().position(|&queued| queued == source).unwrap();
        self.matching[receiver].push(self.queues[receiver].remove(position));
        self.next_calls[receiver] += 1;
    }

    /// Every legal matching, by brute force.
    pub fn list_matchings(mut self) -> BTreeSet<Matching> {
        let enabled = BTreeSet::from_iter(self.advance_ranks());
        if enabled.is_empty() {
            return [self.matching].into();
        }
        let explore_branch = |first_match| {
            let mut branch = self.clone();
            branch.apply_match(first_match);
            branch.list_matchings()
        };
        enabled.into_iter().flat_map(explore_branch).collect()
    }

    /// The matching of a launch that follows `plan` as far as it can.
    pub fn run_plan(mut self, plan: &Plan) -> Matching {
        loop {
            let mut enabled = self.advance_ranks();
            if plan.strategy == Strategy::Reverse {
                enabled.reverse();
            }
            let follows_plan = |&&Match { receiver, source }: &&Match| {
                let schedule = plan.forced.get(&(JobIndex(0), Rank(receiver as u32)));
                let index = self.matching[receiver].len() as u64;
                let forced = schedule.into_iter().flatten().find(|forced| forced.index == index);
                forced.is_none_or(|forced| forced.picks[0] == source)
            };
            match enabled.iter().find(follows_plan).or(enabled.first()) {
                Some(&chosen) => self.apply_match(chosen),
                None => return self.matching,
            }
        }
    }
}
