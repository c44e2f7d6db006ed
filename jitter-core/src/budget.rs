//! The time that the ranks of a node may add between them.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jitter_trace::{Clock, Fraction, MILLISECOND, Nanos};

/// A shorter hold lets no rank run ahead, so a frequent class waits until this much is available.
const MIN_USEFUL_HOLD: Nanos = 20 * MILLISECOND;
/// After two refusals within this interval, a class is refused without reading the clock, which
/// costs as much as a message.
const RAPID_REFUSAL_INTERVAL: Nanos = MILLISECOND / 10;
/// The number of refusals that then skip the clock.
const UNTIMED_REFUSAL_COUNT: u32 = 31;

// The tenths of the base that each class must leave for the classes before it.
const BUSY_SITE_RESERVE: u64 = 3;
const EARLY_BUSY_SITE_RESERVE: u64 = 6;
const FUTILE_SITE_RESERVE: u64 = 7;
const DELAY_RESERVE: u64 = 8;

/// What the ranks of a node have spent. All zeroes is nothing.
#[repr(C)]
#[derive(Default)]
pub struct BudgetUsage {
    spent: AtomicU64,
    /// Time before this has been charged, so ranks that hold at once are charged once.
    charged_until: AtomicU64,
}

/// What time is requested for, in order of priority.
#[derive(Clone, Copy)]
pub enum BudgetClass {
    /// A hold at a call site that has had few holds.
    NewSite,
    /// A hold at any other call site.
    BusySite,
    /// A hold at a busy call site whose last holds found only one candidate.
    FutileSite,
    /// A default send delay, or a skew.
    Delay,
}

#[derive(Default)]
struct RefusalHistory {
    last_time: Cell<Nanos>,
    untimed_count: Cell<u32>,
}

/// One rank's view of its node's budget.
pub struct Budget {
    usage: &'static BudgetUsage,
    start_time: Nanos,
    base: Nanos,
    share: Fraction,
    /// Before this time, busy sites have a larger reserve.
    focus_time: Nanos,
    refusals: [RefusalHistory; BudgetClass::Delay as usize + 1],
}

impl Budget {
    /// A budget that grows from `start_time`. Busy sites spend most of theirs once `focus_quarters`
    /// of the base have elapsed, so that launches differ in which part of a long run they hold.
    pub fn new(
        settings: &jitter_config::BudgetConfig,
        usage: &'static BudgetUsage,
        start_time: Nanos,
        focus_quarters: u64,
    ) -> Self {
        let base = settings.base.as_nanos();
        Self {
            usage,
            start_time,
            base,
            share: settings.share.into(),
            focus_time: start_time + base / 4 * focus_quarters,
            refusals: Default::default(),
        }
    }

    fn compute_available_time(&self, class: BudgetClass, now: Nanos) -> Nanos {
        let earned = self.base + self.share.scale_value(now.saturating_sub(self.start_time));
        let useful_hold = (self.base / 8).min(MIN_USEFUL_HOLD);
        let (reserved_tenths, minimum) = match class {
            BudgetClass::NewSite => (0, 0),
            BudgetClass::BusySite if now < self.focus_time => {
                (EARLY_BUSY_SITE_RESERVE, useful_hold)
            }
            BudgetClass::BusySite => (BUSY_SITE_RESERVE, useful_hold),
            BudgetClass::FutileSite => (FUTILE_SITE_RESERVE, useful_hold),
            BudgetClass::Delay => (DELAY_RESERVE, useful_hold / 10),
        };
        let reserve = self.base / 10 * reserved_tenths;
        let available = earned.saturating_sub(self.usage.spent.load(Relaxed) + reserve);
        if available < minimum { 0 } else { available }
    }

    /// The time that `class` may take now.
    #[inline]
    pub fn get_available_time(&self, class: BudgetClass, clock: Clock) -> Nanos {
        let refusals = &self.refusals[class as usize];
        if let Some(remaining) = refusals.untimed_count.get().checked_sub(1) {
            refusals.untimed_count.set(remaining);
            return 0;
        }
        let now = clock();
        let available = self.compute_available_time(class, now);
        if available == 0 && now - refusals.last_time.replace(now) < RAPID_REFUSAL_INTERVAL {
            refusals.untimed_count.set(UNTIMED_REFUSAL_COUNT);
        }
        available
    }

    /// Charges the part of the interval from `start` to `end` that no other rank has charged.
    pub fn charge_interval(&self, start: Nanos, end: Nanos) {
        let charged_until = self.usage.charged_until.fetch_max(end, Relaxed);
        self.usage.spent.fetch_add(end.saturating_sub(start.max(charged_until)), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_budget() -> Budget {
        Budget::new(&jitter_config::BudgetConfig::default(), Box::leak(Box::default()), 0, 0)
    }

    #[test]
    fn overlapping_holds_are_charged_once() {
        let budget = create_budget();
        budget.charge_interval(0, 10 * MILLISECOND);
        budget.charge_interval(5 * MILLISECOND, 12 * MILLISECOND);
        assert_eq!(budget.compute_available_time(BudgetClass::NewSite, 0), 288 * MILLISECOND);
    }

    #[test]
    fn a_busy_site_cannot_starve_a_new_site_and_the_budget_grows_with_time() {
        let budget = create_budget();
        let get_available = |class, now| budget.compute_available_time(class, now);
        budget.charge_interval(0, get_available(BudgetClass::BusySite, 0));
        assert_eq!(get_available(BudgetClass::BusySite, 0), 0);
        assert_eq!(get_available(BudgetClass::NewSite, 0), 90 * MILLISECOND);
        let after_a_second = get_available(BudgetClass::BusySite, 1000 * MILLISECOND);
        assert_eq!(after_a_second.div_ceil(MILLISECOND), 150);
    }
}
