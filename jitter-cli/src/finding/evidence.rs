//! Whether the schedule decides a failure, from repeats of the failing and the passing schedule.

use serde::{Deserialize, Serialize};

/// The two rates differ if one common rate would make the counts this much less likely. Five
/// failures in five replays against none in five controls is just enough.
const MAX_LIKELIHOOD_RATIO: f64 = 1e-3;
const MAX_REPLAYS: u32 = 20;
const MAX_CONTROLS: u32 = 30;
/// After this many trials of each kind, the test stops if the rates differ by less than the
/// minimum.
const FUTILITY_TRIAL_COUNT: u32 = 8;
const MIN_RATE_DIFFERENCE: f64 = 0.2;

/// Stored as the pair `[failures, trials]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u32, u32)", into = "(u32, u32)")]
pub struct FailureRate {
    pub failures: u32,
    pub trials: u32,
}

impl From<(u32, u32)> for FailureRate {
    fn from((failures, trials): (u32, u32)) -> Self {
        Self { failures, trials }
    }
}

impl From<FailureRate> for (u32, u32) {
    fn from(rate: FailureRate) -> Self {
        (rate.failures, rate.trials)
    }
}

/// `3 of 5`.
impl std::fmt::Display for FailureRate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} of {}", self.failures, self.trials)
    }
}

impl FailureRate {
    pub fn record_trial(&mut self, has_failed: bool) {
        self.failures += u32::from(has_failed);
        self.trials += 1;
    }

    pub fn as_fraction(self) -> f64 {
        f64::from(self.failures) / f64::from(self.trials.max(1))
    }

    /// The maximum likelihood of one sequence of trials with these counts.
    fn get_likelihood(self) -> f64 {
        let probability = self.as_fraction();
        probability.powf(self.failures.into())
            * (1.0 - probability).powf((self.trials - self.failures).into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrialKind {
    /// Repeats the failing schedule.
    Replay,
    /// Repeats the passing schedule.
    Control,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence {
    pub replays: FailureRate,
    pub controls: FailureRate,
}

impl Evidence {
    pub fn get_rate_mut(&mut self, kind: TrialKind) -> &mut FailureRate {
        match kind {
            TrialKind::Replay => &mut self.replays,
            TrialKind::Control => &mut self.controls,
        }
    }

    /// A one-sided likelihood-ratio test.
    fn is_significant(self) -> bool {
        let Self { replays, controls } = self;
        let pooled = FailureRate {
            failures: replays.failures + controls.failures,
            trials: replays.trials + controls.trials,
        };
        let separate_likelihood = replays.get_likelihood() * controls.get_likelihood();
        replays.as_fraction() > controls.as_fraction()
            && pooled.get_likelihood() <= MAX_LIKELIHOOD_RATIO * separate_likelihood
    }

    /// Whether some trial contradicts the finding, and the others do not outweigh it.
    pub fn is_inconclusive(self) -> bool {
        (self.controls.failures > 0 || self.replays.failures < self.replays.trials)
            && !self.is_significant()
    }

    /// The next trial, while more evidence may be conclusive.
    pub fn plan_trial(self) -> Option<TrialKind> {
        let Self { replays, controls } = self;
        let is_futile = replays.trials.min(controls.trials) >= FUTILITY_TRIAL_COUNT
            && replays.as_fraction() - controls.as_fraction() < MIN_RATE_DIFFERENCE;
        if !self.is_inconclusive() || is_futile {
            None
        } else if replays.trials < MAX_REPLAYS && replays.trials <= controls.trials {
            Some(TrialKind::Replay)
        } else {
            (controls.trials < MAX_CONTROLS).then_some(TrialKind::Control)
        }
    }
}

#[cfg(test)]
mod tests {
    use jitter_trace::hash_words;

    use super::*;

    /// How many of 10,000 simulated failures become findings, at these failure percentages.
    fn count_findings(replay_percent: u64, control_percent: u64) -> usize {
        let is_finding = |&seed: &u64| {
            let mut evidence = Evidence::default();
            let mut trial_count = 0;
            let mut initial_trials = [TrialKind::Control, TrialKind::Replay].repeat(5).into_iter();
            while let Some(kind) = initial_trials.next().or_else(|| evidence.plan_trial()) {
                let percent =
                    if kind == TrialKind::Replay { replay_percent } else { control_percent };
                trial_count += 1;
                evidence
                    .get_rate_mut(kind)
                    .record_trial(hash_words([seed, trial_count]) % 100 < percent);
            }
            !evidence.is_inconclusive()
        };
        (0..10_000).filter(is_finding).count()
    }

    #[test]
    fn a_random_failure_is_rarely_a_finding() {
        for percent in [2, 10, 30, 50, 70, 90, 100] {
            let finding_count = count_findings(percent, percent);
            assert!(finding_count <= 35, "{finding_count} findings at {percent}%");
        }
    }

    #[test]
    fn a_failure_that_the_schedule_decides_is_a_finding() {
        assert_eq!(count_findings(100, 0), 10_000);
        assert!(count_findings(70, 0) > 9900);
        assert!(count_findings(100, 10) > 9900);
    }

    #[test]
    fn a_rate_is_stored_as_a_pair() {
        assert_eq!(
            serde_json::to_string(&FailureRate { failures: 3, trials: 5 }).unwrap(),
            "[3,5]"
        );
    }
}
