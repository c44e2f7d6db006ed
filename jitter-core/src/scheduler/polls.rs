//! When a test or a nonblocking probe answers "not yet".
//!
//! A message may always still be in transit, but repeated polls must succeed eventually
//! (MPI 4.1, 3.7.4 and 3.8.1). So, by rule 7, a site gets few such answers between successes.

use jitter_config::Strategy;
use jitter_trace::{
    CallPoint, DecisionKind, Fraction, Picks, PollMisses, RngDomain, SiteId, Timing,
};

use super::policy::{NEW_SITE_LIMIT, Scheduler};
use crate::fault::Fault;

/// At a busy site, "not yet" has a probability of 2 to minus an exponent in this range.
const MIN_DENIAL_EXPONENT: u32 = 3;
const MAX_DENIAL_EXPONENT: u32 = 8;

/// How a poll is to be answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PollAnswer {
    /// "Not yet", whatever the state of the MPI.
    NotYet,
    /// According to the state of the MPI.
    Actual,
    /// With a success, waiting for it if necessary: a replay has had its recorded misses.
    AwaitSuccess,
}

impl PollAnswer {
    /// Replaces "not yet" unless `is_legal` allows it.
    #[inline]
    pub fn restrict_denial(self, is_legal: impl FnOnce() -> bool) -> Self {
        if self == Self::NotYet && !is_legal() { Self::Actual } else { self }
    }
}

impl Scheduler {
    /// How to answer the next poll of `kind`. `point` is given if the call may be perturbed.
    #[inline]
    pub(crate) fn choose_answer(
        &mut self,
        kind: DecisionKind,
        point: Option<CallPoint>,
    ) -> PollAnswer {
        let forced = self.schedule.find_decision(kind, self.next_indices[kind]);
        let get_miss_count = || self.header.get_misses(kind).count;
        match forced.map_or(Timing::Free, |forced| forced.timing) {
            Timing::AtLeast(expected) | Timing::Exactly(expected)
                if get_miss_count() < expected =>
            {
                PollAnswer::NotYet
            }
            Timing::Exactly(expected) if get_miss_count() == expected => PollAnswer::AwaitSuccess,
            Timing::Free if point.is_some_and(|point| self.draw_denial(point)) => {
                PollAnswer::NotYet
            }
            _ => PollAnswer::Actual,
        }
    }

    /// Whether a poll may be held so that another succeeds first.
    #[inline]
    pub(crate) fn can_reorder_polls(&self) -> bool {
        self.config.completion.not_yet && self.config.completion.order && self.strategy.is_some()
    }

    fn draw_denial(&mut self, point: CallPoint) -> bool {
        if !self.config.completion.not_yet || self.strategy.is_none() {
            return false;
        }
        let max_denials = self.config.completion.max_not_yet.get();
        if self.get_statistics(point.site.id).denial_count >= max_denials
            && !Fault::UnboundedNotYet.is_injected()
        {
            return false;
        }
        // The time that a denial costs is spent in the program and cannot be budgeted, so denials
        // become rarer as a site gets busy.
        let exponent = match point.occurrence {
            0 if self.config.strategy == Strategy::Reverse => 0,
            occurrence if occurrence < NEW_SITE_LIMIT.into() => 1,
            occurrence => (occurrence.ilog2() / 2).clamp(MIN_DENIAL_EXPONENT, MAX_DENIAL_EXPONENT),
        };
        let odds = Fraction::from_negative_exponent(exponent);
        let is_denied = self.draw_bool(odds, RngDomain::NotYet, point);
        self.get_statistics(point.site.id).denial_count += u32::from(is_denied);
        is_denied
    }

    /// Every pick that is forced on the current decision of `kind`.
    pub(crate) fn get_forced_picks(&mut self, kind: DecisionKind) -> Picks {
        let forced = self.schedule.find_decision(kind, self.next_indices[kind]);
        forced.map(|forced| forced.picks).unwrap_or_default()
    }

    /// Counts a success at `site`. Returns its decision index and the misses before it.
    #[inline]
    pub(crate) fn count_success(&mut self, kind: DecisionKind, site: SiteId) -> (u64, PollMisses) {
        self.get_statistics(site).denial_count = 0;
        (self.take_decision_index(kind), self.header.take_misses(kind))
    }
}
