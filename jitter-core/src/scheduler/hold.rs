//! When a decision that has candidates is made. Releasing a hold early is always legal.

use jitter_trace::{
    CallPoint, DecisionKind, Fraction, HeaderField, MILLISECOND, Nanos, ReplaySchedule, RngDomain,
};

use super::policy::{NEW_SITE_LIMIT, Scheduler};
use crate::budget::BudgetClass;
use crate::fault::Fault;
use crate::hold_kind::HoldKind;
use crate::strategy::DecisionPoint;

/// Rule 7: a ready candidate is passed over at most this often. MPI promises no fairness
/// (MPI 4.1, 3.5), but a program that polls for its stop message relies on some.
const MAX_BYPASSES: u32 = 64;
/// After this many divergences, the rest of the replay schedule is dropped.
const MAX_DIVERGENCES: u32 = 12;
/// A longer gap between two polls of a hold was the program's own work, not added time.
const MAX_POLL_GAP: Nanos = 20 * MILLISECOND;
/// A site whose holds are futile is retried with a probability of at least 2 to minus this.
const MAX_BACKOFF_EXPONENT: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Control {
    /// The first candidate that the MPI offers is taken.
    Native,
    /// The strategy picks.
    Free(CallPoint),
    /// The replay schedule names the pick.
    Forced(u32),
}

#[derive(Clone, Copy, Debug)]
struct Hold {
    deadline: Nanos,
    last_poll_time: Nanos,
}

/// A decision that has not been made.
#[derive(Clone, Copy, Debug)]
pub struct PendingDecision {
    kind: DecisionKind,
    /// The index of the current decision of `kind` when `control` was set.
    index: u64,
    control: Control,
    hold: Option<Hold>,
}

impl PendingDecision {
    /// A decision that is left to the MPI.
    pub const NATIVE: Self =
        Self { kind: DecisionKind::Match, index: 0, control: Control::Native, hold: None };

    /// A decision that only times the wait for a forced success.
    pub(crate) const FORCED_TIMER: Self = Self { control: Control::Forced(0), ..Self::NATIVE };

    pub(crate) fn is_native(&self) -> bool {
        self.control == Control::Native
    }

    pub(crate) fn is_held(&self) -> bool {
        self.hold.is_some()
    }

    pub(crate) fn get_forced_pick(&self) -> Option<u32> {
        match self.control {
            Control::Forced(pick) => Some(pick),
            _ => None,
        }
    }
}

/// What the holds of one rank share during one poll.
#[derive(Clone, Copy, Debug, Default)]
pub struct PollContext {
    /// Input: the node is idle, so one hold of this kind must end.
    pub released_hold: Option<HoldKind>,
    /// Input: no hold may last beyond this poll.
    pub must_decide: bool,
    /// Output: the kind that is released first among the holds that continue.
    pub active_hold: Option<HoldKind>,
}

impl PollContext {
    /// Whether a hold of `kind` ends now. If not, it is reported in `active_hold`.
    fn try_end_hold(&mut self, kind: HoldKind, is_due: bool) -> bool {
        let ends = is_due
            || self.must_decide
            || self.released_hold.take_if(|released| *released == kind).is_some();
        if !ends {
            self.active_hold = Some(self.active_hold.map_or(kind, |other| other.min(kind)));
        }
        ends
    }
}

impl Scheduler {
    /// Opens the current decision of `kind`. `point` is given if the call may be perturbed.
    #[inline]
    pub fn open_decision(
        &mut self,
        kind: DecisionKind,
        point: Option<CallPoint>,
    ) -> PendingDecision {
        let index = self.next_indices[kind];
        let forced = self.schedule.find_decision(kind, index);
        let control = match (forced.and_then(|forced| forced.picks.first().copied()), point) {
            (Some(pick), _) => Control::Forced(pick),
            (None, Some(point)) if self.strategy.is_some() => Control::Free(point),
            _ => Control::Native,
        };
        PendingDecision { kind, index, control, hold: None }
    }

    /// Opens the decision of a poll. It continues `previous`, that of the same poll's last miss.
    pub(crate) fn resume_decision(
        &mut self,
        previous: Option<PendingDecision>,
        kind: DecisionKind,
        point: Option<CallPoint>,
    ) -> PendingDecision {
        let current = self.open_decision(kind, point);
        let Some(previous) = previous.filter(PendingDecision::is_held) else { return current };
        match (previous.control, current.control) {
            // Another poll's success must not restart this one's hold, or it might never end.
            (Control::Free(_), Control::Free(_)) => previous,
            (_, Control::Forced(_)) if previous.index == current.index => previous,
            _ => current,
        }
    }

    /// Whether the budget allows holding `decision` now, so that deferring it has a purpose.
    pub(crate) fn can_hold(&mut self, decision: &PendingDecision) -> bool {
        match decision.control {
            Control::Native => false,
            Control::Free(point) => self.get_hold_budget(point) > 0,
            Control::Forced(_) => true,
        }
    }

    fn get_hold_budget(&mut self, point: CallPoint) -> Nanos {
        let statistics = self.get_statistics(point.site.id).clone();
        // A site whose holds are futile is still retried, at calls that depend on the seed.
        let futile_count = statistics.futile_hold_counts[statistics.last_outcome];
        let retry_odds =
            Fraction::from_negative_exponent((futile_count / 2).min(MAX_BACKOFF_EXPONENT));
        let class = match statistics.hold_count {
            ..NEW_SITE_LIMIT => BudgetClass::NewSite,
            _ if self.draw_bool(retry_odds, RngDomain::Backoff, point) => BudgetClass::BusySite,
            _ => BudgetClass::FutileSite,
        };
        let available = self.budget.get_available_time(class, self.clock);
        if available == 0 {
            self.get_statistics(point.site.id).last_outcome = 0;
        }
        available
    }

    /// Starts the hold, once there is a candidate. With no budget, the decision becomes native.
    pub(crate) fn start_hold(&mut self, decision: &mut PendingDecision) {
        if decision.is_held() || decision.is_native() {
            return;
        }
        let duration = match decision.control {
            Control::Free(point) => match self.get_hold_budget(point) {
                0 => return decision.control = Control::Native,
                available => available.min(self.config.recv.max_hold.as_nanos()),
            },
            _ => self.config.steer.as_ref().map_or(0, |steer| steer.forced_timeout.as_nanos()),
        };
        let now = (self.clock)();
        decision.hold = Some(Hold { deadline: now + duration, last_poll_time: now });
    }

    /// Accounts for the time since the last poll, and returns whether the hold has expired.
    fn charge_hold(&mut self, decision: &mut PendingDecision) -> bool {
        let Some(hold) = &mut decision.hold else { return true };
        let now = (self.clock)();
        let start = hold.last_poll_time.max(now.saturating_sub(MAX_POLL_GAP));
        // Holds that overlap add their time once.
        let counted_until = std::mem::replace(&mut self.counted_until, now);
        self.header.add(HeaderField::AddedNanos, now.saturating_sub(start.max(counted_until)));
        if matches!(decision.control, Control::Free(_)) {
            self.budget.charge_interval(start, now);
        }
        hold.last_poll_time = now;
        now >= hold.deadline
    }

    /// The most candidates that a decision needs.
    pub(crate) fn get_window_size(&self) -> usize {
        self.config.recv.window.get() as usize
    }

    /// Returns the index of the pick in `candidates`, or `None` if the hold continues.
    ///
    /// `candidates` is not empty, and is in order of arrival. `possible_candidates` are all that
    /// could ever become ready, if they are few enough to list.
    pub(crate) fn try_decide(
        &mut self,
        decision: &mut PendingDecision,
        candidates: &[u32],
        possible_candidates: Option<&[u32]>,
        context: &mut PollContext,
    ) -> Option<usize> {
        self.start_hold(decision);
        let index = match decision.control {
            Control::Native => return Some(0),
            Control::Forced(pick) => match candidates.iter().position(|&ready| ready == pick) {
                Some(index) => index,
                None if self.try_abandon_forced(decision, context) => 0,
                None => return None,
            },
            Control::Free(point) => {
                let choice = DecisionPoint { kind: decision.kind, point, candidates };
                let strategy = self.strategy.as_deref()?;
                let cannot_win = |other: &u32| {
                    candidates.contains(other) || strategy.has_higher_priority_than(&choice, *other)
                };
                let is_determined = candidates.len() >= self.get_window_size()
                    || possible_candidates.is_some_and(|all| all.iter().all(cannot_win));
                let is_expired = self.charge_hold(decision);
                if !context.try_end_hold(HoldKind::Free, is_determined || is_expired) {
                    return None;
                }
                self.record_hold_outcome(&choice);
                self.pick_fairly(&choice)?
            }
        };
        self.header.add(HeaderField::ChoiceCount, (candidates.len() > 1).into());
        Some(index)
    }

    /// Waits one more poll for a forced outcome. Returns `true` when that wait is over.
    pub(crate) fn try_abandon_forced(
        &mut self,
        decision: &mut PendingDecision,
        context: &mut PollContext,
    ) -> bool {
        self.start_hold(decision);
        let is_expired = self.charge_hold(decision);
        if !context.try_end_hold(HoldKind::Forced, is_expired) {
            return false;
        }
        self.divergence_count += 1;
        if self.divergence_count == MAX_DIVERGENCES {
            self.schedule = ReplaySchedule::default();
        }
        true
    }

    fn record_hold_outcome(&mut self, choice: &DecisionPoint) {
        let statistics = self.get_statistics(choice.point.site.id);
        statistics.hold_count = statistics.hold_count.saturating_add(1);
        let futile_count = &mut statistics.futile_hold_counts[statistics.last_outcome];
        *futile_count =
            if choice.candidates.len() > 1 { 0 } else { futile_count.saturating_add(1) };
        statistics.last_outcome =
            choice.candidates.len().min(statistics.futile_hold_counts.len()) - 1;
    }

    fn pick_fairly(&mut self, choice: &DecisionPoint) -> Option<usize> {
        let preferred_index = self.strategy.as_mut()?.pick_candidate(choice);
        let is_overdue = |&candidate: &u32| {
            self.bypass_counts.get(&(choice.kind, candidate)) >= Some(&MAX_BYPASSES)
                && !Fault::UnboundedBypasses.is_injected()
        };
        let picked_index = choice.candidates.iter().position(is_overdue).unwrap_or(preferred_index);
        for (index, &candidate) in choice.candidates.iter().enumerate() {
            let count = self.bypass_counts.entry((choice.kind, candidate)).or_default();
            *count = if index == picked_index { 0 } else { *count + 1 };
        }
        Some(picked_index)
    }
}
