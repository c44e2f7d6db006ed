//! Publishes this rank's wait state to shared memory, and detects quiescence and deadlock.
//!
//! A rank increments its activity whenever it stops running, so the sum over the node identifies
//! an epoch without progress. The node is idle when every rank has missed during the current
//! epoch. One miss proves nothing, so the more depends on the answer, the more polls and time it
//! takes.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use jitter_trace::{Clock, MILLISECOND, Nanos, WaitState, hash_words};

use super::collective_id::CollectiveId;
use super::open_transfer::OpenTransfer;
use super::shared_state::NodeView;
use super::snapshot::{
    MAX_MISSES, MISS_BITS, NodeSnapshot, PROVABLE_WAIT, UNPROVABLE_WAIT, has_matched_transfer,
    read_epoch,
};
use crate::hold_kind::HoldKind;

/// With no hold on the node, a rank reads the other slots only after this many misses.
const MISSES_BEFORE_READING: u64 = 64;
/// A handshake inside the MPI adds no activity, so the node must stay idle for this many epochs.
const CONFIRMATION_ROUNDS: u32 = 2;
/// When a wait is first described, and how often again: it may become provable when a thread pool
/// goes to sleep or a transfer ends.
const DESCRIBE_AFTER: Nanos = 5 * MILLISECOND;
const DESCRIBE_INTERVAL: Nanos = 200 * MILLISECOND;

/// The idle time before a free hold is released, if some rank is in a native call.
const FREE_HOLD_NATIVE_IDLE_TIME: Nanos = 2 * MILLISECOND;
/// The idle time and misses before a forced hold is abandoned, if every wait is provable.
const FORCED_HOLD_IDLE_TIME: Nanos = 25 * MILLISECOND;
const FORCED_HOLD_MISSES: u64 = 100;
/// The idle time before that, if some rank may resume by itself.
const FORCED_HOLD_UNPROVABLE_IDLE_TIME: Nanos = 1000 * MILLISECOND;
/// The idle time and misses before a deadlock is proven.
const DEADLOCK_IDLE_TIME: Nanos = 300 * MILLISECOND;
const DEADLOCK_MISSES: u64 = 200;
/// The idle time before that, if a message is unreceived or some rank is in a native call.
const DEADLOCK_BACKLOG_IDLE_TIME: Nanos = 600 * MILLISECOND;

/// What a waiting rank must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DetectorAction {
    Poll,
    /// Call [`QuiescenceDetector::describe_wait`].
    DescribeWait,
    /// End one hold of this kind.
    ReleaseHold(HoldKind),
    /// The job can never continue. Exactly one rank gets `is_first`.
    ReportDeadlock {
        is_first: bool,
    },
}

/// The description of a wait that has lasted.
#[derive(Clone, Copy, Debug)]
pub struct WaitInfo {
    /// Only a message or a collective of this job can end the wait, and no other thread can act.
    pub is_provable: bool,
    /// The capacity of the posted receives, which bounds the data that may be in transit.
    pub receive_bytes: u64,
    pub collective: Option<CollectiveId>,
}

/// What this rank has observed during the current epoch.
#[derive(Default)]
struct Observation {
    epoch: u64,
    start_time: Nanos,
    miss_count: u64,
    /// How many epochs this rank has started in order to release its hold.
    round_count: u32,
    /// Whether this rank has started the epoch in order to confirm a deadlock.
    is_confirming: bool,
}

pub struct QuiescenceDetector {
    pub node: NodeView,
    /// This rank's messages sent less its messages received.
    pub message_balance: i64,
    /// How long an idle node waits for other nodes, if the job has any.
    remote_hold: Option<Nanos>,
    seed: u64,
    clock: Clock,
    state: WaitState,
    hold: Option<HoldKind>,
    hold_change_count: u64,
    is_wait_described: bool,
    description_time: Nanos,
    is_long_wait_reported: bool,
    /// The misses since this rank last made progress.
    miss_count: u64,
    observation: Observation,
}

impl QuiescenceDetector {
    pub fn new(node: NodeView, remote_hold: Option<Nanos>, seed: u64, clock: Clock) -> Self {
        Self {
            node,
            message_balance: 0,
            remote_hold,
            seed,
            clock,
            state: WaitState::Running,
            hold: None,
            hold_change_count: 0,
            is_wait_described: false,
            description_time: 0,
            is_long_wait_reported: false,
            miss_count: 0,
            observation: Observation::default(),
        }
    }

    /// The state that this rank last published.
    #[inline]
    pub fn state(&self) -> WaitState {
        self.state
    }

    /// Whether the job has ranks on other nodes.
    pub fn spans_nodes(&self) -> bool {
        self.remote_hold.is_some()
    }

    /// Whether some rank of the node has a hold, and so waits for this one to poll.
    #[inline]
    pub fn is_any_rank_holding(&self) -> bool {
        self.node.shared.holder_count.load(Relaxed) > 0
    }

    /// Returns `true` once in a wait, when the node has been idle for `duration`.
    pub fn take_long_wait(&mut self, duration: Nanos) -> bool {
        let is_long =
            self.is_wait_described && (self.clock)() - self.observation.start_time >= duration;
        is_long && !std::mem::replace(&mut self.is_long_wait_reported, true)
    }

    #[inline]
    pub fn publish_running(&mut self) {
        if self.state != WaitState::Running {
            self.state = WaitState::Running;
            self.node.get_own_slot().state.store(WaitState::Running as u64, Release);
            self.publish_hold(None);
        }
    }

    /// Publishes that this rank has stopped running, perhaps to wait for `collective`.
    #[inline]
    pub fn publish_waiting(&mut self, state: WaitState, collective: Option<CollectiveId>) {
        self.state = state;
        self.miss_count = 0;
        self.is_wait_described = false;
        self.is_long_wait_reported = false;
        let slot = self.node.get_own_slot();
        slot.awaited_collective.store(CollectiveId::encode(collective), Relaxed);
        slot.wait_info.store(0, Relaxed);
        slot.message_balance.store(self.message_balance, Relaxed);
        self.increment_activity();
        slot.state.store(state as u64, Release);
    }

    /// Publishes that this rank has made progress without ending its wait.
    pub fn publish_progress(&mut self) {
        if self.state != WaitState::Running {
            let collective = self.node.get_own_slot().awaited_collective.load(Relaxed);
            self.publish_waiting(self.state, CollectiveId::decode(collective));
        }
    }

    pub fn is_wait_described(&self) -> bool {
        self.is_wait_described
    }

    /// `transfers` must cover every send and receive of this rank that may be unfinished.
    pub fn describe_wait(&mut self, info: WaitInfo, transfers: &[OpenTransfer]) {
        self.is_wait_described = true;
        let slot = self.node.get_own_slot();
        slot.transfers.store(transfers);
        slot.awaited_collective.store(CollectiveId::encode(info.collective), Relaxed);
        let provable_word = info.receive_bytes.saturating_add(PROVABLE_WAIT);
        slot.wait_info
            .store(if info.is_provable { provable_word } else { UNPROVABLE_WAIT }, Release);
    }

    #[inline]
    fn increment_activity(&self) {
        let activity = &self.node.get_own_slot().activity;
        activity.store(activity.load(Relaxed) + 1, Release);
    }

    #[inline]
    fn publish_hold(&mut self, hold: Option<HoldKind>) {
        if hold == self.hold {
            return;
        }
        if self.hold.is_none() {
            self.node.shared.holder_count.fetch_add(1, Relaxed);
        } else if hold.is_none() {
            self.node.shared.holder_count.fetch_sub(1, Relaxed);
        }
        self.hold_change_count += 1;
        let slot = self.node.get_own_slot();
        let priority = hash_words([self.seed, slot.get_rank().0.into(), self.hold_change_count]);
        slot.hold.store(hold.map_or(0, |kind| (kind as u64) << 62 | priority >> 2), Release);
        self.hold = hold;
    }

    /// Counts one miss, during which this rank had `hold`.
    #[inline]
    pub fn record_miss(&mut self, hold: Option<HoldKind>) -> DetectorAction {
        self.publish_hold(hold);
        self.miss_count += 1;
        if self.miss_count < MISSES_BEFORE_READING && !self.is_any_rank_holding() {
            return DetectorAction::Poll;
        }
        self.observe_node()
    }

    fn observe_node(&mut self) -> DetectorAction {
        if self.node.shared.is_deadlocked.load(Acquire) != 0 {
            return DetectorAction::ReportDeadlock { is_first: false };
        }
        let (epoch, now) = (read_epoch(self.node.slots), (self.clock)());
        if epoch == self.observation.epoch {
            self.observation.miss_count = (self.observation.miss_count + 1).min(MAX_MISSES);
        } else {
            self.observation = Observation { epoch, start_time: now, ..Observation::default() };
        }
        self.publish_observation();
        let idle_time = now - self.observation.start_time;
        let is_description_due =
            !self.is_wait_described || now - self.description_time >= DESCRIBE_INTERVAL;
        if idle_time >= DESCRIBE_AFTER && is_description_due {
            self.description_time = now;
            return DetectorAction::DescribeWait;
        }
        match self.hold {
            Some(kind) => self.check_hold(kind, idle_time),
            None if idle_time >= DEADLOCK_IDLE_TIME => self.check_deadlock(idle_time),
            None => DetectorAction::Poll,
        }
    }

    fn publish_observation(&self) {
        let Observation { epoch, miss_count, .. } = self.observation;
        self.node.get_own_slot().epoch_and_misses.store(epoch << MISS_BITS | miss_count, Release);
    }

    fn capture_snapshot(&self) -> Option<NodeSnapshot> {
        NodeSnapshot::capture(self.node.slots, self.observation.epoch, self.spans_nodes())
    }

    /// Of several holds only one is released, because its rank may then send to the others.
    fn check_hold(&mut self, kind: HoldKind, idle_time: Nanos) -> DetectorAction {
        let holds = self.node.slots.iter().map(|slot| slot.hold.load(Acquire));
        if holds.filter(|&hold| hold != 0).min()
            != Some(self.node.get_own_slot().hold.load(Relaxed))
        {
            return DetectorAction::Poll;
        }
        let Some(snapshot) = self.capture_snapshot() else { return DetectorAction::Poll };
        let is_idle_long_enough = match (kind, self.remote_hold) {
            (HoldKind::Free, Some(remote_hold)) => idle_time >= remote_hold,
            (HoldKind::Free, None) => {
                !snapshot.has_native_wait || idle_time >= FREE_HOLD_NATIVE_IDLE_TIME
            }
            (HoldKind::Forced, Some(_)) => false,
            (HoldKind::Forced, None)
                if snapshot.has_unprovable_wait || snapshot.has_native_wait =>
            {
                idle_time >= FORCED_HOLD_UNPROVABLE_IDLE_TIME
            }
            (HoldKind::Forced, None) => {
                idle_time >= FORCED_HOLD_IDLE_TIME && snapshot.is_drained(FORCED_HOLD_MISSES)
            }
        };
        if self.observation.round_count == CONFIRMATION_ROUNDS {
            self.publish_progress();
            return DetectorAction::ReleaseHold(kind);
        }
        if is_idle_long_enough || self.observation.round_count > 0 {
            self.advance_epoch();
            self.observation.round_count += 1;
        }
        DetectorAction::Poll
    }

    /// Makes every rank poll again before the node counts as idle.
    fn advance_epoch(&mut self) {
        self.increment_activity();
        self.observation.epoch += 1;
        self.observation.miss_count = 0;
        self.publish_observation();
    }

    /// That all ranks are blocked is no deadlock. There must also be no hold, nothing in transit,
    /// and a new miss on every rank.
    fn check_deadlock(&mut self, idle_time: Nanos) -> DetectorAction {
        if self.spans_nodes() || self.is_any_rank_holding() || self.node.are_all_finalizing() {
            return DetectorAction::Poll;
        }
        let is_proven = self.capture_snapshot().is_some_and(|snapshot| {
            let has_backlog = snapshot.unreceived_count > 0 || snapshot.has_native_wait;
            !snapshot.has_unprovable_wait
                && (!has_backlog || idle_time >= DEADLOCK_BACKLOG_IDLE_TIME)
                && snapshot.is_drained(DEADLOCK_MISSES)
        });
        if !is_proven || has_matched_transfer(self.node.slots) {
            return DetectorAction::Poll;
        }
        if self.observation.is_confirming {
            let is_first = self.node.shared.is_deadlocked.swap(1, Release) == 0;
            return DetectorAction::ReportDeadlock { is_first };
        }
        // A rank's misses may predate the end of a transfer, if it has been descheduled since.
        let epoch = self.observation.epoch;
        if self.node.shared.suspected_epoch.swap(epoch, Relaxed) != epoch {
            self.advance_epoch();
            self.observation.is_confirming = true;
        }
        DetectorAction::Poll
    }
}
