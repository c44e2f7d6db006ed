//! Samples a plan: nested blocks, unrolled onto one sequence of steps.
//!
//! The order of the random draws determines which programs a seed generates.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};

use super::plan::{CallPreferences, ItemKind, Plan, PlanItem, PlannedComm, Step, Transfer};
use super::queue::MAX_QUEUE_LENGTH;
use crate::datatype::{Datatype, DatatypeId};
use crate::feature::{
    BlockKind, CollectiveCall, CommKind, CommLifetime, Feature, FeatureCounts, MessageSize,
    ReceiveSource, ReceiveTag, SendMode, SendTag, Topology,
};
use crate::id::Rank;
use crate::profile::Profile;
use crate::program::{Collective, CollectiveKind, CommId, Communicator, MatchPattern};

const MAX_NESTING_DEPTH: usize = 2;
/// Keeps the task count below `MAX_TASKS` in `c/runtime.h`.
const MAX_ITEMS: usize = 160;
const NESTED_BLOCK_COUNTS: RangeInclusive<usize> = 1..=2;
const LOOP_ITERATION_COUNTS: RangeInclusive<usize> = 2..=3;
const PAIR_MESSAGE_COUNTS: RangeInclusive<usize> = 1..=3;
const COLLECTIVE_ELEMENT_COUNTS: RangeInclusive<usize> = 1..=6;
/// Messages per sender of a fan-in. Repetition weights a value, here and in the next list.
const FAN_IN_MESSAGE_COUNTS: [usize; 4] = [1, 1, 1, 2];
/// In steps. The largest value exceeds the length of most programs.
const COMPLETION_DELAYS: [usize; 8] = [0, 0, 0, 1, 1, 2, 4, 100];
/// The probability that a send or receive deviates from the preferences of its exchange.
const DEVIATION_PROBABILITY: f64 = 0.4;
/// The probability that an all-to-all exchange includes a given pair of ranks.
const ALL_TO_ALL_DENSITY: f64 = 0.7;
/// No message has this tag.
const UNUSED_TAG: usize = 9999;
/// Lower tags are shared between exchanges.
const FIRST_UNIQUE_TAG: usize = 2;

/// Returns the plan, and the features that determined its structure.
pub(super) fn sample_plan(
    profile: &Profile,
    rank_count: usize,
    rng: &mut impl Rng,
) -> (Plan, FeatureCounts) {
    let world = PlannedComm {
        comm: Communicator::new_world(rank_count),
        lifetime: CommLifetime::WholeProgram,
    };
    let datatypes = Datatype::sample_table(rng);
    let plan = Plan { rank_count, comms: vec![world], datatypes, items: Vec::new() };
    let block_count = rng.random_range(profile.block_count_range());
    let mut sampler =
        PlanSampler { profile, rng, plan, feature_counts: FeatureCounts::default(), step: 0 };
    sampler.add_blocks(block_count, 0);

    let PlanSampler { mut plan, feature_counts, .. } = sampler;
    let mut queue_lengths = HashMap::new();
    plan.items.retain(|item| {
        let Some(transfer) = item.as_transfer() else { return true };
        let length = queue_lengths.entry((transfer.comm, transfer.destination)).or_insert(0);
        *length += 1;
        *length <= MAX_QUEUE_LENGTH
    });
    plan.items.truncate(MAX_ITEMS);
    (plan, feature_counts)
}

struct PlanSampler<'a, R> {
    profile: &'a Profile,
    rng: &'a mut R,
    plan: Plan,
    feature_counts: FeatureCounts,
    /// The last step in use.
    step: Step,
}

impl<R: Rng> PlanSampler<'_, R> {
    /// For preferences, which are counted during lowering if they take effect.
    fn sample_feature<F: Feature>(&mut self) -> F {
        self.profile.sample_feature(self.rng)
    }

    fn sample_and_count_feature<F: Feature>(&mut self) -> F {
        let feature = self.sample_feature();
        self.feature_counts.record_use(feature);
        feature
    }

    fn choose_value(&mut self, values: &[usize]) -> usize {
        *values.choose(self.rng).expect("`values` is not empty")
    }

    fn add_item(&mut self, kind: ItemKind) {
        let preferences = self.sample_preferences();
        self.plan.items.push(PlanItem { step: self.step, kind, preferences });
    }

    fn add_blocks(&mut self, block_count: usize, depth: usize) {
        for _ in 0..block_count {
            let kind = self.sample_and_count_feature();
            let nested_count = if depth < MAX_NESTING_DEPTH {
                self.rng.random_range(NESTED_BLOCK_COUNTS)
            } else {
                0
            };
            self.step += 1;
            match kind {
                BlockKind::Exchange => self.add_exchange(),
                BlockKind::Phases => self.add_split_exchange(nested_count, depth + 1),
                BlockKind::Loop => self.add_loop(nested_count, depth + 1),
                BlockKind::PcontrolRegion => {
                    let rank = self.rng.random_range(0..self.plan.rank_count);
                    self.add_item(ItemKind::Pcontrol { rank, is_enabled: false });
                    self.add_blocks(nested_count, depth + 1);
                    self.step += 1;
                    self.add_item(ItemKind::Pcontrol { rank, is_enabled: true });
                }
                BlockKind::ProcNull => self.add_item(ItemKind::ProcNull { rank: 0 }),
                BlockKind::Collective => {
                    let comm = self.sample_comm();
                    let call = self.sample_feature();
                    self.add_collective(comm, call);
                }
                BlockKind::UnmatchedReceive => {
                    let pattern = MatchPattern { tag: Some(UNUSED_TAG), ..self.sample_pattern() };
                    self.add_item(ItemKind::UnmatchedReceive(pattern));
                }
                BlockKind::SingleIprobe => {
                    let pattern = self.sample_pattern();
                    self.add_item(ItemKind::SingleIprobe(pattern));
                }
            }
        }
    }

    fn add_loop(&mut self, nested_count: usize, depth: usize) {
        let first_index = self.plan.items.len();
        let first_step = self.step;
        self.add_blocks(nested_count, depth);
        let body = self.plan.items[first_index..].to_vec();
        let period = self.step - first_step;
        for iteration in 1..self.rng.random_range(LOOP_ITERATION_COUNTS) {
            for mut item in body.iter().cloned() {
                item.step += iteration * period;
                if let Some(transfer) = item.as_transfer_mut() {
                    transfer.receive_step += iteration * period;
                }
                self.plan.items.push(item);
            }
            self.step += period;
        }
    }

    /// Adds an exchange with nested blocks between its sends and its receives.
    fn add_split_exchange(&mut self, nested_count: usize, depth: usize) {
        let first_index = self.plan.items.len();
        self.add_exchange();
        let exchange = first_index..self.plan.items.len();
        self.add_blocks(nested_count, depth);
        let has_ready_send = self.plan.items[exchange.clone()]
            .iter()
            .any(|item| item.preferences.send_mode == SendMode::Ready);
        if has_ready_send {
            // Only a barrier guarantees to a ready send that its receive is posted.
            self.step += 1;
            self.add_collective(CommId::WORLD, CollectiveCall::Barrier);
        }
        self.step += 1;
        let posts_receives_first = has_ready_send || self.rng.random();
        for item in &mut self.plan.items[exchange] {
            match item.as_transfer_mut() {
                Some(transfer) if !posts_receives_first => transfer.receive_step = self.step,
                _ => item.step = self.step,
            }
        }
    }

    fn add_exchange(&mut self) {
        let comm = self.sample_comm();
        let tag_kind: SendTag = self.sample_and_count_feature();
        // Most transfers of an exchange use the same calls, as the iterations of a loop would.
        let shared_preferences = [self.sample_preferences(), self.sample_preferences()];
        let mut min_element_count = self.sample_element_count();
        for (source, destination) in self.sample_rank_pairs(comm) {
            let [preferences, receive_preferences] = shared_preferences.map(|shared| {
                let deviates = self.rng.random_bool(DEVIATION_PROBABILITY);
                if deviates { self.sample_preferences() } else { shared }
            });
            if self.rng.random() {
                min_element_count = self.sample_element_count();
            }
            let tag = match tag_kind {
                SendTag::Unique => FIRST_UNIQUE_TAG + self.step,
                SendTag::Shared => 0,
                SendTag::Mixed => self.rng.random_range(0..FIRST_UNIQUE_TAG),
            };
            let kind = ItemKind::Transfer(Transfer {
                comm,
                source,
                destination,
                tag,
                min_element_count,
                receive_step: self.step,
                receive_sort_key: self.rng.random(),
                receive_preferences,
            });
            self.plan.items.push(PlanItem { step: self.step, kind, preferences });
        }
    }

    /// Returns the source and destination of each message of an exchange.
    fn sample_rank_pairs(&mut self, comm: CommId) -> Vec<(Rank, Rank)> {
        let comm = self.plan.comms[comm].comm.clone();
        let members: Vec<_> = comm.iter_members().collect();
        let iter_other_peers =
            |rank| comm.get_peers(rank).iter().copied().filter(move |&peer| peer != rank);
        // A bias toward one destination makes different exchanges race in its queue.
        let destination = if self.rng.random() { members[0] } else { self.choose_value(&members) };
        let mut pairs = Vec::new();
        match self.sample_and_count_feature() {
            Topology::Pair => {
                let source = self.choose_value(&Vec::from_iter(iter_other_peers(destination)));
                pairs.resize(self.rng.random_range(PAIR_MESSAGE_COUNTS), (source, destination));
            }
            Topology::FanIn => {
                for source in iter_other_peers(destination) {
                    let message_count = self.choose_value(&FAN_IN_MESSAGE_COUNTS);
                    pairs.extend(std::iter::repeat_n((source, destination), message_count));
                }
            }
            Topology::ToSelf => pairs
                .extend(comm.get_peers(destination).iter().map(|&source| (source, destination))),
            Topology::Shift => pairs.extend(members.iter().map(|&source| {
                let peers = comm.get_peers(source);
                (source, peers[(comm.get_local_rank(source) + 1) % peers.len()])
            })),
            Topology::AllToAll => {
                for &destination in &members {
                    pairs.extend(iter_other_peers(destination).map(|source| (source, destination)));
                }
                pairs.retain(|_| self.rng.random_bool(ALL_TO_ALL_DENSITY));
            }
        }
        pairs.shuffle(self.rng);
        pairs
    }

    fn sample_element_count(&mut self) -> usize {
        let range = match self.sample_and_count_feature() {
            MessageSize::Empty => 0..=0,
            MessageSize::Small => 1..=8,
            MessageSize::Medium => 50..=300,
            MessageSize::Large => 1000..=6000,
        };
        self.rng.random_range(range)
    }

    fn add_collective(&mut self, mut comm: CommId, call: CollectiveCall) {
        // This excludes `MPI_Ibarrier`: Open MPI 4.1 completes it before the remote group enters.
        if self.plan.comms[comm].comm.kind == CommKind::Inter && call != CollectiveCall::Barrier {
            comm = CommId::WORLD;
        }
        let kind = CollectiveKind::Call {
            call,
            root: self.rng.random_range(0..self.plan.comms[comm].comm.groups[0].len()),
            count: self.rng.random_range(COLLECTIVE_ELEMENT_COUNTS),
            reduction: self.sample_feature(),
        };
        self.add_item(ItemKind::Collective(Collective { comm, kind }));
    }

    fn sample_pattern(&mut self) -> MatchPattern {
        let comm_id = self.sample_comm();
        let comm = self.plan.comms[comm_id].comm.clone();
        let rank = comm.groups[0][0];
        let source = self.choose_value(comm.get_peers(rank));
        let names_source = self.sample_feature::<ReceiveSource>() == ReceiveSource::Named;
        let names_tag = self.sample_feature::<ReceiveTag>() == ReceiveTag::Named;
        MatchPattern {
            comm: comm_id,
            rank,
            source: names_source.then_some(source),
            tag: names_tag.then_some(0),
        }
    }

    /// Adds the communicator on its first use. A program has at most one of each kind.
    fn sample_comm(&mut self) -> CommId {
        let kind = self.sample_and_count_feature();
        if let Some(index) = self.plan.comms.iter().position(|planned| planned.comm.kind == kind) {
            return CommId(index);
        }
        let rank_count = self.plan.rank_count;
        let mut groups = Communicator::new_world(rank_count).groups;
        match kind {
            CommKind::World | CommKind::Dup => {}
            CommKind::Split => {
                groups[0].shuffle(self.rng);
                groups[0].truncate(self.rng.random_range(rank_count - 1..=rank_count).max(2));
            }
            CommKind::Inter => {
                groups[0].shuffle(self.rng);
                groups[1] = groups[0].split_off(self.rng.random_range(1..=rank_count / 2));
            }
        }
        let lifetime = self.sample_and_count_feature();
        self.plan.comms.push(PlannedComm { comm: Communicator { kind, groups }, lifetime });
        CommId(self.plan.comms.len() - 1)
    }

    fn sample_preferences(&mut self) -> CallPreferences {
        CallPreferences {
            send_mode: self.sample_feature(),
            send_call: self.sample_feature(),
            pairing: self.sample_feature(),
            receive_call: self.sample_feature(),
            receive_source: self.sample_feature(),
            receive_tag: self.sample_feature(),
            datatype_kind: self.sample_feature(),
            derived_datatype: DatatypeId(self.rng.random_range(1..self.plan.datatypes.len())),
            count_type: self.sample_feature(),
            start_call: self.sample_feature(),
            completion_call: self.sample_feature(),
            early_poll: self.sample_feature(),
            padding: self.sample_feature(),
            status_use: self.sample_feature(),
            completion_delay: self.choose_value(&COMPLETION_DELAYS),
            completes_in_reverse: self.rng.random(),
        }
    }
}
