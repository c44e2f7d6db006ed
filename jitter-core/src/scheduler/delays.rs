//! How late a send or a collective starts. A rank may always be slow, so any delay is legal.

use jitter_trace::{CallPoint, HeaderField, Nanos, Perturbation, RngDomain, SiteId};

use super::policy::Scheduler;
use crate::budget::BudgetClass;

/// The factor on the default delays of a starved rank.
const STARVED_DELAY_FACTOR: u64 = 20;
/// The largest factor that a sweep may put on `collective.max_skew`.
const MAX_SKEW_SCALE: u64 = 30;

/// A pause before a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delay {
    pub duration: Nanos,
    is_budgeted: bool,
}

impl Scheduler {
    /// The delay of the send at `point`.
    pub(crate) fn draw_send_delay(&self, point: CallPoint) -> Option<Delay> {
        let (min, max) = (*self.send_delays.start(), *self.send_delays.end());
        let draw_duration = || {
            min + self.rng.draw_below(max - min + 1, RngDomain::Delay, &self.get_draw_key(point))
        };
        if !self.has_default_delays {
            return (max > 0).then(|| Delay { duration: draw_duration(), is_budgeted: false });
        }
        let is_starved = self.strategy.as_ref().is_some_and(|strategy| strategy.slows_own_sends());
        let factor = if is_starved { STARVED_DELAY_FACTOR } else { 1 };
        self.draw_budgeted_delay(|| draw_duration() * self.get_delay_scale() * factor)
    }

    /// The delay of `local_rank` before collective `index` on a communicator of `size` ranks.
    pub(crate) fn draw_skew(&self, index: u64, local_rank: u32, size: u32) -> Option<Delay> {
        let draw_below = |bound, step| self.rng.draw_below(bound, RngDomain::Skew, &[index, step]);
        if !self.perturbations.contains(Perturbation::Skew)
            || draw_below(size.into(), 0) != u64::from(local_rank)
        {
            return None;
        }
        let scale = self.get_delay_scale().clamp(1, MAX_SKEW_SCALE);
        self.draw_budgeted_delay(|| {
            draw_below(self.config.collective.max_skew.as_nanos() + 1, 1) * scale
        })
    }

    /// The delay of a call at `site` in a launch that is slowed down.
    #[inline]
    pub(crate) fn get_slowdown_delay(&mut self, site: SiteId) -> Option<Delay> {
        if self.slowdown_end_time.is_none_or(|end_time| (self.clock)() >= end_time) {
            return None;
        }
        let slowdown = self.config.steer.as_ref()?.slowdown.clone()?;
        let pause_count = &mut self.get_statistics(site).pause_count;
        *pause_count = pause_count.saturating_add(1);
        let delay = Delay { duration: slowdown.pause.as_nanos(), is_budgeted: false };
        (*pause_count <= slowdown.calls_per_site).then_some(delay)
    }

    /// The factor that a sweep puts on this launch's delays.
    fn get_delay_scale(&self) -> u64 {
        self.config.steer.as_ref().map_or(1, |steer| steer.delay_scale.into())
    }

    fn draw_budgeted_delay(&self, draw_duration: impl Fn() -> Nanos) -> Option<Delay> {
        let available = self.budget.get_available_time(BudgetClass::Delay, self.clock);
        if available == 0 {
            return None;
        }
        let duration = draw_duration();
        (1..=available).contains(&duration).then_some(Delay { duration, is_budgeted: true })
    }

    /// Accounts for a delay that lasted from `start_time` until now.
    pub(crate) fn charge_delay(&self, delay: Delay, start_time: Nanos) {
        let now = (self.clock)();
        self.header.add(HeaderField::AddedNanos, now - start_time);
        if delay.is_budgeted {
            self.budget.charge_interval(start_time, now);
        }
    }
}
