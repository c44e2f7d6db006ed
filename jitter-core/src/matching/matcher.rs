//! The queue of deferred receives.

use std::collections::VecDeque;

use jitter_trace::{CANCELLED_PICK, Envelope, Pattern, Rank};

use super::queue::MessageQueue;
use super::scanner::{PendingReceive, Scanner};
use crate::fault::Fault;
use crate::scheduler::{PollContext, Scheduler};

/// Each poll visits every deferred receive, so beyond these limits they are left to the MPI.
const MAX_DEFERRED_RECEIVES: usize = 1024;
const MAX_DISTINCT_PATTERNS: usize = 64;

/// A deferred receive that must be posted before the next call on the matcher.
pub struct ReadyReceive<R> {
    pub request: R,
    /// The pattern to post it with.
    pub pattern: Pattern,
    /// The message that it will take, if that is known.
    pub message: Option<Envelope>,
}

/// One rank's deferred receives in posting order, each identified by a request `R`.
pub struct Matcher<R> {
    deferred: VecDeque<(PendingReceive, R)>,
    /// The patterns of the deferred receives before the current one, less those covered by others.
    earlier_patterns: Vec<Pattern>,
    scanner: Scanner,
    /// Whether even a wildcard that is left to the MPI is deferred until its source is known.
    pub(crate) defers_every_wildcard: bool,
}

impl<R> Default for Matcher<R> {
    fn default() -> Self {
        Self {
            deferred: VecDeque::new(),
            earlier_patterns: Vec::new(),
            scanner: Scanner::default(),
            defers_every_wildcard: false,
        }
    }
}

impl<R: Copy + PartialEq> Matcher<R> {
    /// Whether no receive is deferred.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.deferred.is_empty()
    }

    /// Whether the deferred receives are too many to serve, and must be flushed.
    pub(crate) fn is_full(&self) -> bool {
        self.deferred.len() >= MAX_DEFERRED_RECEIVES
            || self.earlier_patterns.len() >= MAX_DISTINCT_PATTERNS
    }

    /// Rule 2: a receive that overlaps a deferred one is deferred too, even if it is no wildcard.
    #[inline]
    pub(crate) fn must_defer(&self, pattern: &Pattern) -> bool {
        if pattern.source.is_some() && Fault::SkipReceiveQueue.is_injected() {
            return false;
        }
        (self.defers_every_wildcard && pattern.source.is_none())
            || self.deferred.iter().any(|(earlier, _)| earlier.pattern.overlaps(pattern))
    }

    pub(crate) fn defer_receive(&mut self, receive: PendingReceive, request: R) {
        self.deferred.push_back((receive, request));
    }

    /// Rule 5: a deferred receive has no message, so cancelling it is local and succeeds.
    pub(crate) fn cancel_receive(&mut self, request: R) {
        if !Fault::KeepCancelledReceive.is_injected() {
            self.deferred.retain(|&(_, other)| other != request);
        }
    }

    /// Rule 14: removes the oldest deferred receive, to be posted as the program wrote it.
    /// By rule 1, only a replay that has not diverged may name a source that it has not seen.
    pub(crate) fn flush_oldest(&mut self, scheduler: &Scheduler) -> Option<ReadyReceive<R>> {
        self.earlier_patterns.clear();
        let (PendingReceive { mut pattern, decision }, request) = self.deferred.pop_front()?;
        if let Some(source) = decision.get_forced_pick()
            && (scheduler.is_replaying() || Fault::NameUnseenSource.is_injected())
        {
            pattern = pattern.with_source(Rank(source));
        }
        Some(ReadyReceive { request, pattern, message: None })
    }

    /// Whether the replay schedule names a source for a deferred receive that `filter` accepts.
    pub(crate) fn has_forced_source(&self, filter: impl Fn(R) -> bool) -> bool {
        self.deferred.iter().any(|&(receive, request)| {
            receive.decision.get_forced_pick().is_some_and(|pick| pick != CANCELLED_PICK)
                && filter(request)
        })
    }

    /// Rule 3: polls every deferred receive, not only the oldest, and removes one that is ready.
    pub(crate) fn take_ready(
        &mut self,
        scheduler: &mut Scheduler,
        queue: &mut impl MessageQueue,
        context: &mut PollContext,
    ) -> Option<ReadyReceive<R>> {
        self.earlier_patterns.clear();
        for index in 0..self.deferred.len() {
            let receive = &mut self.deferred[index].0;
            let (pattern, earlier) = (receive.pattern, &self.earlier_patterns);
            if earlier.iter().any(|earlier| earlier.covers(&pattern)) {
                continue;
            }
            let can_post_unchanged = receive.decision.is_native()
                && !(self.defers_every_wildcard && pattern.source.is_none())
                && !earlier.iter().any(|earlier| earlier.overlaps(&pattern));
            let message = match can_post_unchanged {
                true => None,
                false if index > 0 && Fault::ServeOldestReceiveOnly.is_injected() => None,
                false => self.scanner.find_message(receive, earlier, scheduler, queue, context),
            };
            if can_post_unchanged || message.is_some() {
                let (_, request) = self.deferred.remove(index)?;
                // Rule 1: a source is named only after its message has been seen.
                let pattern = message.map_or(pattern, Pattern::from);
                return Some(ReadyReceive { request, pattern, message });
            }
            self.earlier_patterns.push(pattern);
        }
        None
    }

    /// The message for a blocking receive or a probe, which is ordered after every deferred
    /// receive. If there are any, the last call on the matcher must have found none of them ready.
    #[inline]
    pub fn find_message(
        &mut self,
        receive: &mut PendingReceive,
        scheduler: &mut Scheduler,
        queue: &mut impl MessageQueue,
        context: &mut PollContext,
    ) -> Option<Envelope> {
        if self.deferred.is_empty() {
            self.earlier_patterns.clear();
        }
        self.scanner.find_message(receive, &self.earlier_patterns, scheduler, queue, context)
    }
}
