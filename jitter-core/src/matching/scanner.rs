//! Finds the candidate messages of one receive or probe, and has the scheduler pick one.

use jitter_trace::{CommunicatorId, Envelope, Pattern, Rank};

use super::queue::MessageQueue;
use crate::fault::Fault;
use crate::scheduler::{PendingDecision, PollContext, Scheduler};

const MAX_ARRIVALS: usize = 64;

/// A receive or probe that has no message.
#[derive(Clone, Copy, Debug)]
pub struct PendingReceive {
    /// The messages that it accepts.
    pub pattern: Pattern,
    /// How it picks among them.
    pub decision: PendingDecision,
}

/// It relies on no earlier probe, because any receive may have changed the queue since.
#[derive(Default)]
pub struct Scanner {
    /// The sources that were seen with a message, oldest first.
    arrivals: Vec<(CommunicatorId, Rank)>,
    // The rest is reused between calls, to avoid allocation.
    sources: Vec<Rank>,
    likely_senders: Vec<Rank>,
    candidates: Vec<u32>,
    messages: Vec<Envelope>,
}

impl Scanner {
    /// The message for `receive`, which is ordered after unmatched receives with `earlier_patterns`.
    #[inline]
    pub fn find_message(
        &mut self,
        receive: &mut PendingReceive,
        earlier_patterns: &[Pattern],
        scheduler: &mut Scheduler,
        queue: &mut impl MessageQueue,
        context: &mut PollContext,
    ) -> Option<Envelope> {
        // Rule 2: a message that an earlier unmatched receive accepts is not for this one.
        let is_available = |message: &Envelope| {
            !earlier_patterns.iter().any(|earlier| earlier.matches(*message))
                || Fault::IgnoreEarlierReceives.is_injected()
        };
        let PendingReceive { pattern, ref mut decision } = *receive;
        let first = queue.probe_message(pattern)?;
        scheduler.start_hold(decision);
        if pattern.source.is_some() || (decision.is_native() && is_available(&first)) {
            return Some(first).filter(is_available);
        }

        self.record_arrival(first);
        self.list_sources(pattern.communicator, decision.get_forced_pick().map(Rank), queue);
        self.candidates.clear();
        self.messages.clear();
        for index in 0..self.sources.len() {
            let source = self.sources[index];
            let message = match source == first.source {
                true => Some(first),
                false => queue.probe_message(pattern.with_source(source)),
            };
            let Some(message) = message.filter(is_available) else { continue };
            self.record_arrival(message);
            self.candidates.push(source.0);
            self.messages.push(message);
            if self.candidates.len() >= scheduler.get_window_size() {
                break;
            }
        }
        if self.candidates.is_empty() {
            return None;
        }
        let peers = queue.get_peers(pattern.communicator);
        let message =
            self.messages[scheduler.try_decide(decision, &self.candidates, peers, context)?];
        self.arrivals.retain(|&arrival| arrival != (message.communicator, message.source));
        Some(message)
    }

    fn record_arrival(&mut self, message: Envelope) {
        let arrival = (message.communicator, message.source);
        if !self.arrivals.contains(&arrival) {
            if self.arrivals.len() == MAX_ARRIVALS {
                self.arrivals.remove(0);
            }
            self.arrivals.push(arrival);
        }
    }

    /// Lists, once each: the forced source, those seen before in their order, and likely ones.
    fn list_sources(
        &mut self,
        communicator: CommunicatorId,
        forced_source: Option<Rank>,
        queue: &mut impl MessageQueue,
    ) {
        let seen_sources = (self.arrivals.iter())
            .filter(|&&(id, source)| id == communicator && Some(source) != forced_source)
            .map(|&(_, source)| source);
        self.sources.clear();
        self.sources.extend(forced_source.into_iter().chain(seen_sources));
        let known_count = self.sources.len();
        self.likely_senders.clear();
        queue.list_likely_senders(communicator, &mut self.likely_senders);
        for &source in &self.likely_senders {
            if !self.sources[..known_count].contains(&source) {
                self.sources.push(source);
            }
        }
    }
}
