//! The possible matchings among the messages to one rank on one communicator.
//!
//! In a legal run each receive, in posting order, matches the first remaining message from some
//! source. Exploring all such choices ignores causality and so over-approximates the real runs:
//! what holds on every path holds in every run.

use super::plan::Step;
use crate::feature::{ReceiveSource, ReceiveTag};
use crate::program::{MatchPattern, Message};

/// Bounds the number of states to explore.
pub(super) const MAX_QUEUE_LENGTH: usize = 12;

/// A bit set of indices into [`MatchQueue::sends`].
type SendSet = u16;

const _: () = assert!(MAX_QUEUE_LENGTH <= SendSet::BITS as usize);

fn contains_index(set: SendSet, index: usize) -> bool {
    set >> index & 1 == 1
}

fn iter_indices(set: SendSet) -> impl Iterator<Item = usize> {
    (0..MAX_QUEUE_LENGTH).filter(move |&index| contains_index(set, index))
}

pub(super) struct QueuedSend {
    pub message: Message,
    pub step: Step,
}

pub(super) struct QueuedReceive {
    pub pattern: MatchPattern,
    pub step: Step,
}

pub(super) struct MatchQueue {
    /// In send order.
    pub sends: Vec<QueuedSend>,
    /// In posting order.
    pub receives: Vec<QueuedReceive>,
}

/// A state of the queue just before a receive matches.
struct QueueState {
    matched: SendSet,
    candidates: SendSet,
}

pub(super) struct ReachableStates<'a> {
    queue: &'a MatchQueue,
    states_by_receive: Vec<Vec<QueueState>>,
}

impl MatchQueue {
    /// Returns `None` if some path leaves a receive without a message.
    pub fn explore_states(&self) -> Option<ReachableStates<'_>> {
        let mut states_by_receive = Vec::new();
        let mut frontier: Vec<SendSet> = vec![0];
        for receive in &self.receives {
            let mut states = Vec::new();
            for matched in std::mem::take(&mut frontier) {
                let candidates = self.find_candidates(&receive.pattern, matched);
                if candidates == 0 {
                    return None;
                }
                frontier.extend(iter_indices(candidates).map(|index| matched | 1 << index));
                states.push(QueueState { matched, candidates });
            }
            frontier.sort_unstable();
            frontier.dedup();
            states_by_receive.push(states);
        }
        Some(ReachableStates { queue: self, states_by_receive })
    }

    /// Returns each source's first unmatched message that `pattern` matches.
    fn find_candidates(&self, pattern: &MatchPattern, matched: SendSet) -> SendSet {
        let mut candidates = 0;
        let mut seen_sources = 0u32;
        for (index, QueuedSend { message, .. }) in self.sends.iter().enumerate() {
            let source_bit = 1 << message.source;
            if !contains_index(matched, index)
                && seen_sources & source_bit == 0
                && pattern.matches(message)
            {
                seen_sources |= source_bit;
                candidates |= 1 << index;
            }
        }
        candidates
    }

    /// Gives a named receive as many of the requested wildcards as leave every receive a message.
    pub fn add_wildcards(&mut self, receive_index: usize, source: ReceiveSource, tag: ReceiveTag) {
        let named = self.receives[receive_index].pattern;
        let source = named.source.filter(|_| source == ReceiveSource::Named);
        let tag = named.tag.filter(|_| tag == ReceiveTag::Named);
        for pattern in [
            MatchPattern { source, tag, ..named },
            MatchPattern { source, ..named },
            MatchPattern { tag, ..named },
        ] {
            self.receives[receive_index].pattern = pattern;
            if pattern != named && self.explore_states().is_some() {
                return;
            }
        }
        self.receives[receive_index].pattern = named;
    }
}

impl ReachableStates<'_> {
    /// Iterates over the indices of the sends that the receive matches on some path.
    pub fn iter_possible_sends(&self, receive_index: usize) -> impl Iterator<Item = usize> {
        let states = &self.states_by_receive[receive_index];
        iter_indices(states.iter().fold(0, |union, state| union | state.candidates))
    }

    /// Returns the step by which the receive that matches the send is posted on every path.
    pub fn find_latest_post_step(&self, send_index: usize) -> Step {
        let last_receive = (0..self.states_by_receive.len())
            .rfind(|&receive| self.iter_possible_sends(receive).any(|send| send == send_index))
            .expect("every message is received");
        self.queue.receives[last_receive].step
    }

    /// Returns the step by which a message for the receive is sent on every path.
    pub fn find_latest_send_step(&self, receive_index: usize) -> Step {
        let find_earliest_step = |state: &QueueState| {
            iter_indices(state.candidates).map(|index| self.queue.sends[index].step).min()
        };
        let states = &self.states_by_receive[receive_index];
        states.iter().filter_map(find_earliest_step).max().unwrap_or(0)
    }

    /// Whether, on every path, the receive has a message whose send depends on no later receive.
    /// `is_blocking_send` tells whether the send at an index blocks its rank until it is matched.
    pub fn can_receive_block(
        &self,
        receive_index: usize,
        is_blocking_send: impl Fn(usize) -> bool,
    ) -> bool {
        let sends = &self.queue.sends;
        let receive_step = self.queue.receives[receive_index].step;
        self.states_by_receive[receive_index].iter().all(|state| {
            iter_indices(state.candidates).any(|candidate| {
                let QueuedSend { message, step } = &sends[candidate];
                let delays_candidate = |earlier: usize| {
                    sends[earlier].message.source == message.source
                        && sends[earlier].step == receive_step
                        && !contains_index(state.matched, earlier)
                        && is_blocking_send(earlier)
                };
                *step < receive_step
                    || (*step == receive_step && !(0..candidate).any(delays_candidate))
            })
        })
    }
}
