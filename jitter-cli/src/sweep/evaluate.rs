//! Evaluates each launch of a sweep.

use std::path::Path;

use anyhow::Result;
use jitter_analysis::search::{LaunchOutcome, Plan};
use jitter_config::FindingKind;
use jitter_trace::HeaderField;

use super::error::SweepError;
use super::independence::MissingCalls;
use super::scaling::{scale_config, scale_grace_period, scale_inactivity_timeout};
use super::state::{FIRST_LAUNCH, Sweep};
use crate::compare::Comparison;
use crate::executor::{FinishedLaunch, Timeout};
use crate::finding::explain::format_blocked_ranks;
use crate::finding::{
    CoveragePoint, DifferenceVerdict, FailureCase, plan_replay, verify_difference,
};
use crate::storage::{Launch, NoRanksError};
use crate::termination::Termination;
use crate::verdict;

/// After this launch, calls that only the passing launch has made are investigated.
const INDEPENDENCE_CHECK_LAUNCH: u64 = 4;

impl Sweep {
    pub(super) fn evaluate_launch(&mut self, finished: &FinishedLaunch) -> Result<()> {
        let FinishedLaunch { plan, directory, record } = finished;
        if let Termination::DeadlineExpired { .. } = record.termination {
            return self.evaluate_expired_launch(directory, record.termination);
        }
        let mut launch = Launch::from_record(directory, record)
            .map_err(|error| self.explain_load_error(error))?;
        let has_passed = verdict::has_passed(&launch, self.passing.as_ref());
        self.record_launch(plan, &launch, has_passed);
        let check_failures = verdict::list_check_failures(&launch);
        if matches!(launch.termination, Termination::TooSlow(_)) && check_failures.is_empty() {
            launch = self.repeat_without_delays(launch)?;
        }

        let failure = self.find_failure(&launch)?;
        let failure_kind = failure.as_ref().map(|case| case.signature.kind);
        self.progress.show_launch(
            self.launch_count,
            plan,
            &launch,
            failure_kind,
            &self.search.compute_coverage(),
        );
        let passing = self.passing.clone();
        for signature in check_failures {
            let case = FailureCase::new(signature, launch.clone(), passing.as_ref());
            self.triage_failure(case, passing.as_ref(), self.launch_count)?;
        }
        // A check failure names the cause of this kind of hang.
        let is_explained_hang = failure_kind == Some(FindingKind::Hang)
            && launch.executions.iter().any(|execution| execution.collective_mismatch.is_some());
        match (failure, &passing) {
            _ if is_explained_hang => {}
            (Some(case), Some(passing)) => {
                self.triage_failure(case, Some(passing), self.launch_count)?
            }
            (Some(case), None) if self.launch_count == FIRST_LAUNCH => {
                self.unperturbed_failure = Some((case.signature, launch));
                return Ok(());
            }
            (None, None) if has_passed => return self.adopt_passing_launch(launch),
            // A job that seemed expected to fail has passed in this order, so the roles are
            // swapped.
            (None, Some(failing)) if has_passed && self.untested.remove_passing_jobs(&launch) => {
                let signature = verdict::classify_exit(failing, Some(&launch));
                let case = FailureCase::new(signature, failing.clone(), Some(&launch));
                self.triage_failure(case, Some(&launch), FIRST_LAUNCH)?;
            }
            _ => {}
        }
        // `jitter resume` and `jitter merge` read the launches again.
        if self.options.slurm.is_none() && self.options.shard.is_none() {
            launch.remove_files();
        }
        if self.launch_count == INDEPENDENCE_CHECK_LAUNCH {
            self.verify_independence()?;
        }
        Ok(())
    }

    /// A launch that `--time` terminated is ignored, unless a check failed or it looked like a
    /// hang.
    fn evaluate_expired_launch(
        &mut self,
        directory: &Path,
        termination: Termination,
    ) -> Result<()> {
        let launch = Launch { termination, ..Launch::from_traces(directory)? };
        let launch_number = self.launch_count + 1;
        for signature in verdict::list_check_failures(&launch) {
            self.triage_failure(
                FailureCase::new(signature, launch.clone(), None),
                None,
                launch_number,
            )?;
        }
        let consequence = match termination {
            _ if launch_number == FIRST_LAUNCH => "so nothing was tested",
            Termination::DeadlineExpired { is_stalled: true } => "and may have hung",
            _ => return Ok(()),
        };
        let ranks = format_blocked_ranks(&launch.executions);
        self.untested
            .add_error(format!("launch {launch_number} {termination}, {consequence}\n{ranks}"));
        Ok(())
    }

    /// A command that stops starting MPI jobs depends on state that an earlier launch left.
    fn explain_load_error(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast_ref() {
            Some(NoRanksError { termination, stderr_tail, .. }) if self.launch_count > 0 => {
                anyhow::Error::new(SweepError::NoJobInLaterLaunch {
                    launch_number: self.launch_count + 1,
                    termination: *termination,
                    advice: self.changed_files.format_advice(),
                    stderr_tail: stderr_tail.clone(),
                })
            }
            _ => error,
        }
    }

    /// Updates the counters, the limits and the search.
    fn record_launch(&mut self, plan: &Plan, launch: &Launch, has_passed: bool) {
        self.launch_count += 1;
        self.totals.add_launch(launch);
        self.untested.record_uninstrumented_jobs(launch);
        if self.passing.is_none() {
            self.scale_limits(launch, has_passed);
        }
        let outcome = if has_passed { LaunchOutcome::Passed } else { LaunchOutcome::Failed };
        self.search.observe_launch(plan, &launch.executions, outcome);
        if has_passed {
            self.divergences.record_launch(plan, launch);
        }
        if let Some(planner) = &mut self.shard_planner {
            planner.observe_launch(plan, &launch.executions);
        }
        if let Some(missing_calls) = &mut self.missing_calls {
            missing_calls.remove_calls_in(launch);
        }
        let coverage = self.search.compute_coverage();
        self.coverage_history.push(CoveragePoint {
            launch_number: self.launch_count,
            schedules: coverage.schedule_count,
            alternatives_tried: coverage.alternatives_tried,
            alternatives_seen: coverage.alternatives_seen,
        });
    }

    /// Scales the limits to the first passing launch, or to a launch before that.
    fn scale_limits(&mut self, launch: &Launch, has_passed: bool) {
        if self.launch_count == FIRST_LAUNCH || has_passed {
            self.reproducer.base_config = scale_config(&self.user_config, launch.seconds);
        }
        let options = &mut self.reproducer.options;
        if let Some(deadline) = &mut options.watchdog.deadline {
            deadline.grace_period = scale_grace_period(launch.seconds);
        }
        if has_passed {
            options.watchdog.expected_progress =
                Some(launch.sum_counter(HeaderField::ProgressCount));
            options.watchdog.stall_observer = None;
            options.timeout = match self.options.timeout {
                Some(timeout) => Timeout::Fixed(timeout),
                None => Timeout::from_passing_launch(launch, &self.user_config),
            };
        } else if self.options.timeout.is_none() {
            // A launch that failed says little about how long a complete one takes.
            let timeout = &mut options.watchdog.inactivity_timeout;
            *timeout = scale_inactivity_timeout(launch.seconds).max(*timeout);
            self.timeout_count += u32::from(matches!(launch.termination, Termination::TimedOut(_)));
        }
    }

    /// Repeats a launch that was too slow for its timeout, with no added time. Returns the repeat
    /// if that fails, and otherwise `launch`.
    fn repeat_without_delays(&mut self, launch: Launch) -> Result<Launch> {
        self.begin_trials("a launch reached its timeout; repeating it without delays")?;
        if let Some(trial) =
            self.reproducer.run_trial(&Plan { delay_scale: 0, ..plan_replay(&launch)? })?
        {
            if verdict::classify_launch(&trial, self.passing.as_ref(), None)?.is_some() {
                return Ok(trial);
            }
            trial.remove_files();
        }
        self.timeout_count += 1;
        self.untested.add_error(format!(
            "launch {} {}, but had not hung; raise --timeout, or shorten \
             the delays in the settings",
            self.launch_count, launch.termination
        ));
        Ok(launch)
    }

    /// The failure of `launch`, not counting the layer's checks.
    fn find_failure(&mut self, launch: &Launch) -> Result<Option<FailureCase>> {
        if let Some(signature) = verdict::classify_launch(launch, self.passing.as_ref(), None)? {
            return Ok(Some(FailureCase::new(signature, launch.clone(), self.passing.as_ref())));
        }
        // The comparison is taken out, because it is updated while the reproducer runs trials.
        if let Some(passing) = self.passing.clone()
            && verdict::has_passed(launch, Some(&passing))
            && let Some(mut comparison) = self.reproducer.comparison.take()
        {
            let result = self.compare_output(&mut comparison, launch, &passing);
            self.reproducer.comparison = Some(comparison);
            return result;
        }
        Ok(None)
    }

    fn compare_output(
        &mut self,
        comparison: &mut Comparison,
        launch: &Launch,
        passing: &Launch,
    ) -> Result<Option<FailureCase>> {
        let samples = comparison.read_output(launch)?;
        let Some(difference) = comparison.compare_samples(comparison.reference(), &samples) else {
            comparison.log_ignored(&samples);
            return Ok(None);
        };
        self.begin_trials("telling the difference from noise")?;
        match verify_difference(&self.reproducer, comparison, launch, passing)? {
            DifferenceVerdict::Failure(case) => return Ok(Some(*case)),
            DifferenceVerdict::Noise => {}
            DifferenceVerdict::Unverified => {
                self.is_inconclusive |= !self.options.keep_going;
                self.untested.add_error(format!(
                    "in launch {}, {difference}, and the two schedules could not be repeated \
                     to tell that from noise",
                    self.launch_count
                ));
            }
        }
        Ok(None)
    }

    /// Makes `launch` the reference. If the unperturbed launch failed, that is now a candidate
    /// finding.
    fn adopt_passing_launch(&mut self, launch: Launch) -> Result<()> {
        if let Some(rules) = &self.options.compare_rules {
            self.reproducer.comparison = Some(Comparison::new(rules.clone(), &launch)?);
        }
        self.untested.record_failing_jobs(&launch);
        self.missing_calls = Some(MissingCalls::new(&launch));
        self.timeout_count = 0;
        self.passing = Some(launch.clone());
        if let Some((_, failing)) = self.unperturbed_failure.take()
            && let Some(signature) = verdict::classify_launch(&failing, Some(&launch), None)?
            && !self.was_timeout_too_short(&failing)?
        {
            self.triage_failure(
                FailureCase::new(signature, failing, Some(&launch)),
                Some(&launch),
                FIRST_LAUNCH,
            )?;
        }
        Ok(())
    }

    /// Whether a launch that was terminated as inactive passes when it is given longer.
    fn was_timeout_too_short(&mut self, failing: &Launch) -> Result<bool> {
        let Termination::TimedOut(seconds) = failing.termination else { return Ok(false) };
        let Timeout::Scaled(timeout) = self.reproducer.options.timeout else { return Ok(false) };
        if timeout.as_secs_f64() < seconds {
            return Ok(false);
        }
        self.begin_trials("repeating the first launch with a longer timeout")?;
        let Some(trial) = self.reproducer.run_trial(&plan_replay(failing)?)? else {
            return Ok(false);
        };
        trial.remove_files();
        Ok(verdict::has_passed(&trial, self.passing.as_ref()) && trial.seconds > seconds)
    }

    /// Ends the sweep as inconclusive if its launches no longer make the calls of the passing one.
    pub(super) fn verify_independence(&mut self) -> Result<()> {
        if self.launch_count <= FIRST_LAUNCH
            || self.is_inconclusive
            || self.has_new_finding()
            || !self.reproducer.can_launch()
        {
            return Ok(());
        }
        let Some(missing_calls) = self.missing_calls.take_if(|calls| !calls.is_empty()) else {
            return Ok(());
        };
        let Some(passing) = self.passing.clone() else { return Ok(()) };
        self.begin_trials("repeating the passing schedule, whose calls no later launch has made")?;
        if let Some(reason) =
            missing_calls.verify_absence(&self.reproducer, &passing, &self.changed_files)?
        {
            self.untested.add_error(reason);
            self.is_inconclusive = true;
        }
        Ok(())
    }
}
