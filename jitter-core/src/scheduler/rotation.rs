//! A program that tests its requests, or probes its sources, one after another implements its own
//! `Waitany`. So the targets that are ready are held together, and the strategy picks among them.

use jitter_trace::{CallPoint, DecisionKind};

use super::hold::{PendingDecision, PollContext};
use super::policy::Scheduler;

const MAX_TARGETS: usize = 64;

/// A poll of one of several targets.
#[derive(Clone, Copy)]
pub struct RotatingPoll {
    target_index: u32,
    point: CallPoint,
}

struct Grant {
    target_index: u32,
    /// How many more polls of other targets miss before the program must have polled this one.
    remaining_misses: usize,
}

/// What a thread has polled since its rank last made progress.
#[derive(Default)]
pub struct PollRotation {
    /// A key for each request or pattern, in the order of their first polls.
    targets: Vec<u64>,
    /// `0..targets.len()`.
    all_indices: Vec<u32>,
    /// The indices of the ready targets, in the order in which they became ready.
    ready_indices: Vec<u32>,
    decision: Option<PendingDecision>,
    grant: Option<Grant>,
}

impl PollRotation {
    #[inline]
    pub fn clear(&mut self) {
        if !self.targets.is_empty() {
            self.targets.clear();
            self.all_indices.clear();
            self.ready_indices.clear();
            self.decision = None;
            self.grant = None;
        }
    }

    /// Registers a poll of `target` at `point`. Returns `None` unless other targets are polled too.
    #[inline]
    pub fn register_poll(&mut self, target: u64, point: CallPoint) -> Option<RotatingPoll> {
        let index = match self.targets.iter().position(|&known| known == target) {
            Some(index) => index,
            None if self.targets.len() == MAX_TARGETS => return None,
            None => {
                self.all_indices.push(self.targets.len() as u32);
                self.targets.push(target);
                self.targets.len() - 1
            }
        };
        (self.targets.len() > 1).then_some(RotatingPoll { target_index: index as u32, point })
    }

    /// Whether `poll` must miss even if its target `is_ready`.
    pub fn must_miss(
        &mut self,
        scheduler: &mut Scheduler,
        poll: RotatingPoll,
        is_ready: bool,
        context: &mut PollContext,
    ) -> bool {
        if is_ready && !self.ready_indices.contains(&poll.target_index) {
            self.ready_indices.push(poll.target_index);
        }
        if self.grant.is_none() && !self.ready_indices.is_empty() {
            let open_decision = || scheduler.open_decision(DecisionKind::Poll, Some(poll.point));
            let decision = self.decision.get_or_insert_with(open_decision);
            let pick = scheduler.try_decide(
                decision,
                &self.ready_indices,
                Some(&self.all_indices),
                context,
            );
            self.grant = pick.map(|index| Grant {
                target_index: self.ready_indices[index],
                remaining_misses: self.targets.len(),
            });
        }
        let Some(grant) = &mut self.grant else { return true };
        // Rule 7: the program may never poll the pick again.
        let must_miss = grant.target_index != poll.target_index && grant.remaining_misses > 0;
        grant.remaining_misses -= usize::from(must_miss);
        must_miss
    }
}
