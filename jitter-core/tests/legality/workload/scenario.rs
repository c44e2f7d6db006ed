//! Everything that a schedule depends on.

use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use jitter_config::{
    Config, ConfigDuration, InclusiveRange, PlanConfig, Seed, Share, Strategy, TraceDetail,
};
use jitter_core::backend::MpiQuirks;
use jitter_trace::{CANCELLED_PICK, DecisionKind, ForcedDecision, Nanos, Timing};

use super::generator::{Generator, Programs};
use super::program::{Completion, Step};
use super::random::Random;
use crate::verdict::Rule;

/// The choices that the standard leaves to an MPI, and the speed of its machine.
#[derive(Clone, Copy, Debug)]
pub struct MpiModel {
    pub quirks: MpiQuirks,
    /// A standard send of at most this many bytes is buffered.
    pub eager_limit: u64,
    pub shares_handles: bool,
    pub synchronizes_collectives: bool,
    pub max_latency: Nanos,
    /// Whether one transfer takes longer than the proof of a deadlock.
    pub has_slow_transfer: bool,
    /// The least time that a call takes.
    pub call_duration: Nanos,
    /// The mean number of calls between two context switches.
    pub time_slice: usize,
}

pub struct Scenario {
    pub seed: u64,
    pub rank_count: usize,
    /// The ranks from this one on are on a second node.
    pub first_node_size: usize,
    pub is_oversubscribed: bool,
    /// Whether the program sets an error handler on `MPI_COMM_WORLD`, and on `MPI_COMM_SELF`.
    pub has_error_handler: bool,
    pub has_self_handler: bool,
    pub has_unknown_import: bool,
    pub model: MpiModel,
    pub config: Config,
    /// The forced decisions of every rank. They are random, so many are impossible.
    pub forced: Vec<ForcedDecision>,
    /// Indexed by thread, and then by rank.
    pub threads: Vec<Programs>,
}

impl Scenario {
    /// The scenario of `seed`, in which the features that `focus` is about are frequent.
    pub fn generate(focus: Rule, seed: u64) -> Self {
        let mut generator = Generator::new(seed ^ (focus as u64) << 32, focus);
        let has_threads =
            generator.draw_feature(&[Rule::Fallback]) && generator.random.draw_bool(0.7);
        let has_unknown_import = generator.draw_feature(&[Rule::Fallback, Rule::Status])
            && generator.random.draw_bool(0.4);
        let is_steered = generator.draw_feature(&[Rule::SeenSource, Rule::Status]);
        let threads = generator.generate_threads(has_threads);
        let Generator { mut random, rank_count, has_error_handler, .. } = generator;
        let first_node_size = if random.draw_bool(0.1) { rank_count / 2 } else { rank_count };
        let mut config = draw_config(&mut random, seed);
        let has_self_handler = has_error_handler && random.draw_bool(0.5);
        let model = draw_model(&mut random, focus);
        // A rank that may not peek cannot tell that a collective among its requests is complete.
        let forbids_peeks = model.quirks.misroutes_errors && has_error_handler && !has_self_handler;
        let detects_quiescence =
            first_node_size == rank_count && !forbids_peeks && can_become_idle(&threads);
        if detects_quiescence && random.draw_bool(0.3) {
            // Only quiescence can end these holds before the schedule counts as hung.
            config.recv.max_hold = ConfigDuration(Duration::from_hours(1));
            config.budget.base = ConfigDuration(Duration::from_hours(10));
        }
        let mut forced = Vec::new();
        if is_steered {
            let forced_timeout = convert_micros(random.choose_from(&[100, 3000, 100_000]));
            config.steer = Some(PlanConfig { forced_timeout, ..PlanConfig::default() });
            forced = draw_forced_decisions(&mut random, rank_count);
        }
        Self {
            seed,
            rank_count,
            first_node_size,
            is_oversubscribed: random.draw_bool(0.3),
            has_error_handler,
            has_self_handler,
            has_unknown_import,
            model,
            config,
            forced,
            threads,
        }
    }

    pub fn has_threads(&self) -> bool {
        self.threads.len() > 1
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            seed,
            rank_count,
            first_node_size,
            is_oversubscribed,
            has_error_handler,
            has_self_handler,
            has_unknown_import,
            model,
            config,
            forced,
            threads,
        } = self;
        writeln!(
            formatter,
            "seed {seed}: {rank_count} ranks, {first_node_size} on the first node"
        )?;
        writeln!(
            formatter,
            "oversubscribed: {is_oversubscribed}, unknown import: {has_unknown_import}"
        )?;
        writeln!(
            formatter,
            "error handler: {has_error_handler}, on MPI_COMM_SELF: {has_self_handler}"
        )?;
        writeln!(formatter, "{model:?}\n{config:?}\nforced: {forced:?}")?;
        for (thread, programs) in threads.iter().enumerate() {
            for (rank, steps) in programs.iter().enumerate() {
                writeln!(formatter, "rank {rank}, thread {thread}:")?;
                steps.iter().try_for_each(|step| writeln!(formatter, "    {step:?}"))?;
            }
        }
        Ok(())
    }
}

/// Whether every wait of the program is visible to the layer. A rank counts as running while it
/// joins a thread, or repeats a call that stays native.
fn can_become_idle(threads: &[Programs]) -> bool {
    let mut steps = threads.iter().flatten().flatten();
    !steps.any(|step| matches!(step, Step::JoinThread | Step::Complete(Completion::GetStatusAll)))
}

fn convert_micros(micros: u64) -> ConfigDuration {
    ConfigDuration(Duration::from_micros(micros))
}

fn draw_model(random: &mut Random, focus: Rule) -> MpiModel {
    MpiModel {
        quirks: MpiQuirks {
            get_status_raises_errors: random.draw_bool(0.5),
            misroutes_errors: random.draw_bool(0.25),
            probe_can_fail: random.draw_bool(0.25),
            has_stacked_tool: random.draw_bool(0.1),
        },
        eager_limit: random.choose_from(&[0, 64, 64, u64::MAX]),
        shares_handles: random.draw_bool(if focus == Rule::SharedHandle { 1.0 } else { 0.5 }),
        synchronizes_collectives: random.draw_bool(0.3),
        max_latency: random.choose_from(&[0, 5_000, 100_000]),
        has_slow_transfer: random.draw_bool(if focus == Rule::Termination { 0.25 } else { 0.005 }),
        call_duration: random.choose_from(&[500, 5_000]),
        time_slice: random.choose_from(&[1, 3, 10]),
    }
}

fn draw_config(random: &mut Random, seed: u64) -> Config {
    use Strategy::*;
    let mut config = Config {
        seed: Some(Seed(seed)),
        probability: Share(random.choose_from(&[1.0, 1.0, 1.0, 1.0, 1.0, 0.5, 0.1, 0.0])),
        strategy: random.choose_from(&[
            Enumerate,
            Enumerate,
            Random,
            Pct,
            StarveSource,
            StarveRank,
            Reverse,
            Native,
        ]),
        trace_detail: random.choose_from(&[
            TraceDetail::Counters,
            TraceDetail::Decisions,
            TraceDetail::Decisions,
            TraceDetail::Full,
        ]),
        ..Config::default()
    };
    let mut draw_share = || Share(random.choose_from(&[0.0, 0.25, 0.5, 1.0]));
    config.send.synchronous = draw_share();
    config.collective.synchronize = draw_share();
    config.collective.skew = draw_share();
    config.collective.reorder_user_ops = draw_share();
    config.collective.reorder_float = draw_share();
    for switch in [
        &mut config.send.check_buffers,
        &mut config.recv.blocking,
        &mut config.recv.nonblocking,
        &mut config.recv.probes,
        &mut config.completion.order,
        &mut config.completion.not_yet,
        &mut config.collective.poll,
    ] {
        *switch = random.draw_bool(0.92);
    }
    let mut draw_count = |counts: &[u32]| NonZeroU32::new(random.choose_from(counts)).unwrap();
    config.recv.window = draw_count(&[1, 2, 8, 8]);
    config.completion.max_not_yet = draw_count(&[1, 2, 3]);
    config.send.max_delay =
        random.choose_from(&[None, Some(convert_micros(0)), Some(convert_micros(20))]);
    config.collective.max_skew = convert_micros(200);
    config.recv.max_hold = convert_micros(random.choose_from(&[50, 2000, 250_000]));
    config.recv.remote_hold = convert_micros(500);
    config.budget.base = convert_micros(random.choose_from(&[0, 500, 300_000, 300_000, 300_000]));
    config.hang.max_stall = convert_micros(random.choose_from(&[300, 10_000_000]));
    if random.draw_bool(0.1) {
        config.scope.ranks = vec![InclusiveRange(0, random.draw_below(2) as u32)];
    }
    config
}

fn draw_forced_decisions(random: &mut Random, rank_count: usize) -> Vec<ForcedDecision> {
    let mut forced = Vec::new();
    for kind in DecisionKind::ALL {
        for index in 0..3 {
            if random.draw_bool(0.5) {
                continue;
            }
            let is_cancelled = kind == DecisionKind::Match && random.draw_bool(0.1);
            let pick = if is_cancelled {
                CANCELLED_PICK
            } else {
                random.draw_below(rank_count + 1) as u32
            };
            let miss_count = random.draw_below(3) as u32;
            let timing = random.choose_from(&[
                Timing::Free,
                Timing::AtLeast(miss_count),
                Timing::Exactly(miss_count),
            ]);
            forced.push(ForcedDecision {
                kind,
                index,
                picks: [pick].into_iter().collect(),
                timing,
            });
        }
    }
    forced
}
