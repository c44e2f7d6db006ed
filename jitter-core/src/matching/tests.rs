//! The matcher and the scheduler against one simulated message queue. Random programs are in
//! `tests/legality`.

use std::collections::HashSet;

use jitter_trace::{
    CallSite, CommunicatorId, DecisionKind, Envelope, ForcedDecision, HeaderField, MILLISECOND,
    Pattern, Rank, RankHeader, SiteId, Timing,
};

use super::*;
use crate::hold_kind::HoldKind;
use crate::scheduler::{PendingDecision, PollAnswer, PollContext, Scheduler};
use crate::test_support::{ANY_CALL, advance_clock, create_scheduler};

const PEERS: [u32; 4] = [1, 2, 3, 4];
const WILDCARD: Pattern = Pattern { communicator: CommunicatorId(0), source: None, tag: None };

impl MessageQueue for Vec<Envelope> {
    fn probe_message(&mut self, pattern: Pattern) -> Option<Envelope> {
        self.iter().copied().find(|&message| pattern.matches(message))
    }

    fn list_likely_senders(&mut self, _: CommunicatorId, senders: &mut Vec<Rank>) {
        senders.extend(PEERS.map(Rank));
    }

    fn get_peers(&self, _: CommunicatorId) -> Option<&[u32]> {
        Some(&PEERS)
    }
}

/// A rank whose requests are numbered in posting order.
struct Receiver {
    queue: Vec<Envelope>,
    matcher: Matcher<usize>,
    scheduler: Scheduler,
    header: &'static RankHeader,
    request_count: usize,
    /// The receives that were posted with no message.
    posted: Vec<(usize, Pattern)>,
    /// The source of each match, and its request.
    sources: Vec<u32>,
    matched_requests: Vec<usize>,
}

impl Receiver {
    fn new(settings: &str, seed: u64, forced: &[ForcedDecision]) -> Self {
        let (scheduler, header) = create_scheduler(settings, seed, forced);
        Self {
            queue: Vec::new(),
            matcher: Matcher::default(),
            scheduler,
            header,
            request_count: 0,
            posted: Vec::new(),
            sources: Vec::new(),
            matched_requests: Vec::new(),
        }
    }

    fn deliver_from(&mut self, source: u32) {
        self.queue.push(create_message(source, 0));
        for (request, pattern) in std::mem::take(&mut self.posted) {
            self.post_receive(request, pattern);
        }
    }

    fn post_receive(&mut self, request: usize, pattern: Pattern) {
        match self.queue.iter().position(|&message| pattern.matches(message)) {
            Some(index) => {
                self.sources.push(self.queue.remove(index).source.0);
                self.matched_requests.push(request);
            }
            None => self.posted.push((request, pattern)),
        }
    }

    fn open_receive(&mut self, pattern: Pattern) -> PendingReceive {
        let mut decision = PendingDecision::NATIVE;
        if pattern.source.is_none() {
            let point = self.scheduler.admit_call(CallSite::default(), &ANY_CALL);
            decision = self.scheduler.open_decision(DecisionKind::Match, point);
            self.scheduler.take_decision_index(DecisionKind::Match);
        }
        self.request_count += 1;
        PendingReceive { pattern, decision }
    }

    fn start_receive(&mut self, pattern: Pattern) {
        let receive = self.open_receive(pattern);
        match self.scheduler.can_hold(&receive.decision) || self.matcher.must_defer(&pattern) {
            true => self.matcher.defer_receive(receive, self.request_count - 1),
            false => self.post_receive(self.request_count - 1, pattern),
        }
    }

    /// Returns the kind of hold that continues.
    fn poll_deferred(&mut self, released_hold: Option<HoldKind>) -> Option<HoldKind> {
        let context = &mut PollContext { released_hold, ..PollContext::default() };
        while let Some(ready) =
            self.matcher.take_ready(&mut self.scheduler, &mut self.queue, context)
        {
            self.post_receive(ready.request, ready.pattern);
        }
        context.active_hold
    }

    /// Polls the deferred receives as on an idle node, until none is held.
    fn release_holds(&mut self) {
        let mut active_hold = self.poll_deferred(None);
        while active_hold.is_some() {
            active_hold = self.poll_deferred(active_hold);
        }
    }

    /// One poll of a blocking receive. Returns whether it has matched.
    fn poll_blocking(
        &mut self,
        receive: &mut PendingReceive,
        released_hold: Option<HoldKind>,
    ) -> bool {
        let context = &mut PollContext { released_hold, ..PollContext::default() };
        let message =
            self.matcher.find_message(receive, &mut self.scheduler, &mut self.queue, context);
        message
            .inspect(|&message| self.post_receive(self.request_count - 1, message.into()))
            .is_some()
    }
}

fn create_message(source: u32, tag: u32) -> Envelope {
    Envelope { communicator: CommunicatorId(0), source: Rank(source), tag }
}

#[test]
fn a_forced_source_is_not_named_before_its_message_is_seen() {
    let picks = [3].into_iter().collect();
    let forced =
        ForcedDecision { kind: DecisionKind::Match, index: 0, picks, timing: Timing::Free };
    let mut receiver = Receiver::new("steer.patience = '1s'", 0, &[forced]);
    receiver.start_receive(WILDCARD);
    receiver.deliver_from(1);
    receiver.poll_deferred(None);
    assert!(receiver.sources.is_empty() && receiver.posted.is_empty());
    receiver.release_holds();
    assert_eq!(receiver.sources, [1], "a forced decision that cannot happen is abandoned");
}

#[test]
fn a_named_receive_is_ordered_after_a_deferred_wildcard() {
    let mut receiver = Receiver::new("", 0, &[]);
    receiver.start_receive(WILDCARD);
    receiver.start_receive(WILDCARD.with_source(Rank(1)));
    receiver.deliver_from(1);
    receiver.release_holds();
    assert_eq!(receiver.matched_requests, [0]);
}

#[test]
fn a_receive_progresses_behind_one_that_never_matches() {
    let mut receiver = Receiver::new("", 0, &[]);
    receiver.start_receive(Pattern { tag: Some(9), ..WILDCARD });
    receiver.start_receive(WILDCARD);
    receiver.deliver_from(2);
    receiver.release_holds();
    assert_eq!(receiver.sources, [2]);
}

#[test]
fn a_cancelled_receive_takes_no_message() {
    let mut receiver = Receiver::new("", 0, &[]);
    receiver.start_receive(WILDCARD);
    receiver.matcher.cancel_receive(0);
    receiver.deliver_from(1);
    receiver.release_holds();
    assert_eq!(receiver.queue.len(), 1);
}

#[test]
fn preposted_receives_take_all_24_orders_in_24_seeds() {
    let get_order = |seed| {
        let mut receiver = Receiver::new("", seed, &[]);
        PEERS.iter().for_each(|_| receiver.start_receive(WILDCARD));
        for source in PEERS {
            receiver.deliver_from(source);
            receiver.poll_deferred(None);
        }
        receiver.release_holds();
        receiver.sources
    };
    assert_eq!((0..24).map(get_order).collect::<HashSet<_>>().len(), 24);
}

#[test]
fn a_hold_ends_when_its_window_is_full_or_its_time_has_elapsed() {
    let mut receiver = Receiver::new("recv.window = 2\nrecv.max_hold = '5ms'", 0, &[]);
    (0..2).for_each(|_| receiver.start_receive(WILDCARD));
    let mut count_matches_after = |step: fn(&mut Receiver)| {
        step(&mut receiver);
        receiver.poll_deferred(None);
        receiver.sources.len()
    };
    assert_eq!(count_matches_after(|_| ()), 0);
    assert_eq!(count_matches_after(|receiver| receiver.deliver_from(1)), 0);
    assert_eq!(count_matches_after(|receiver| receiver.deliver_from(2)), 1);
    assert_eq!(count_matches_after(|_| advance_clock(4 * MILLISECOND)), 1);
    assert_eq!(count_matches_after(|_| advance_clock(MILLISECOND)), 2);
}

#[test]
fn a_starved_source_is_passed_over_64_times() {
    let mut receiver = Receiver::new("strategy = 'starve_source'", 1, &[]);
    receiver.deliver_from(1);
    for _ in 0..100 {
        receiver.deliver_from(2);
        receiver.start_receive(WILDCARD);
        receiver.release_holds();
    }
    assert_eq!(receiver.sources.iter().position(|&source| source == 1), Some(64));
}

#[test]
fn denials_are_bounded_until_the_next_success() {
    let (mut scheduler, _) = create_scheduler("completion.max_not_yet = 2", 7, &[]);
    let count_denials = |scheduler: &mut Scheduler| {
        let is_denied = |_: &u32| {
            let point = scheduler.admit_call(CallSite::default(), &ANY_CALL);
            scheduler.choose_answer(DecisionKind::Poll, point) == PollAnswer::NotYet
        };
        (0..500).filter(is_denied).count()
    };
    assert_eq!(count_denials(&mut scheduler), 2);
    scheduler.count_success(DecisionKind::Poll, SiteId(0));
    assert_eq!(count_denials(&mut scheduler), 2);
}

#[test]
fn a_probed_message_stays_revealed_until_it_is_received() {
    let mut revealed = RevealedMessages::default();
    revealed.insert(create_message(1, 5));
    revealed.remove(create_message(2, 5));
    assert!(revealed.has_match(&WILDCARD) && revealed.has_match(&WILDCARD.with_source(Rank(1))));
    assert!(!revealed.has_match(&WILDCARD.with_source(Rank(2))));
    revealed.remove(create_message(1, 5));
    assert!(!revealed.has_match(&WILDCARD));
}

#[test]
fn the_budget_lasts_for_the_receives_that_have_a_choice() {
    let mut receiver = Receiver::new("strategy = 'reverse'", 0, &[]);
    for _ in 0..1000 {
        PEERS.into_iter().for_each(|source| receiver.deliver_from(source));
        for _ in PEERS {
            let (mut receive, mut released_hold) = (receiver.open_receive(WILDCARD), None);
            while !receiver.poll_blocking(&mut receive, released_hold) {
                // Only the last message of a step has to wait for an idle node.
                advance_clock(if receiver.queue.len() == 1 { 2 * MILLISECOND } else { 0 });
                released_hold = Some(HoldKind::Free);
            }
        }
    }
    assert_eq!(receiver.header.get(HeaderField::ChoiceCount), 3000);
}

#[test]
fn holds_in_a_ring_stay_within_the_budget() {
    let mut receiver = Receiver::new("", 0, &[]);
    for _ in 0..20_000 {
        advance_clock(MILLISECOND / 100);
        receiver.deliver_from(1);
        let mut receive = receiver.open_receive(WILDCARD);
        if !receiver.poll_blocking(&mut receive, None) {
            advance_clock(MILLISECOND);
            assert!(receiver.poll_blocking(&mut receive, Some(HoldKind::Free)));
        }
    }
    let added = receiver.header.get(HeaderField::AddedNanos) / MILLISECOND;
    assert!((80..350).contains(&added), "{added} ms were added to 200 ms");
}
