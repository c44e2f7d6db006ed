//! The loop that plans, submits and evaluates launches.

use anyhow::{Result, ensure};
use jitter_analysis::search::NextAction;
use jitter_config::ScopeConfig;

use super::coverage::describe_source;
use super::error::SweepError;
use super::state::{Sweep, format_failure_detail};
use super::summary::Summary;
use crate::error::UsageError;
use crate::process::is_interrupted;
use crate::termination::Termination;
use crate::text::format_count;

/// A command whose unperturbed launch fails gets at least this many launches to pass in.
const MIN_ATTEMPTS_TO_PASS: u64 = 8;
/// A sweep ends after this many launches that timed out without a verdict.
const MAX_TIMEOUTS: u32 = 3;
/// The unperturbed launch, and one other.
const MIN_LAUNCHES_FOR_VERDICT: u64 = 2;

pub struct SweepOutcome {
    pub summary: Summary,
    pub is_resumable: bool,
}

impl Sweep {
    /// An error ends the sweep, and is part of the summary beside the findings so far.
    pub fn run_to_completion(mut self) -> SweepOutcome {
        let result = self.run_launches();
        let is_incomplete = is_interrupted() || (result.is_err() && self.launch_count > 0);
        let error = result
            .and_then(|()| self.verify_independence())
            .and_then(|()| self.ensure_tested())
            .err();
        self.progress.clear_bar();
        let mut not_tested = self.untested.list_failing_jobs();
        if self.has_new_finding() {
            not_tested.extend(self.untested.list_errors());
        }
        let mut summary = Summary {
            launch_count: self.launch_count,
            seconds: self.start_time.elapsed().as_secs_f64(),
            coverage: self.search.compute_coverage(),
            is_search_done: self.is_search_done,
            is_coverage_retracted: false,
            divergences: self.divergences,
            totals: self.totals,
            ignored: self
                .reproducer
                .comparison
                .iter()
                .flat_map(|comparison| comparison.list_ignored())
                .collect(),
            not_tested,
            groups: self.groups,
            error,
        };
        summary.limit_coverage_claims();
        SweepOutcome { summary, is_resumable: is_incomplete && self.options.slurm.is_some() }
    }

    fn run_launches(&mut self) -> Result<()> {
        while !is_interrupted()
            && !self.is_inconclusive
            && (self.options.keep_going || !self.has_new_finding())
        {
            self.submit_launches()?;
            if self.is_search_done {
                break;
            }
            let Some(finished) =
                self.executor.wait_for_launch(&|status| self.progress.show_status(status))?
            else {
                break;
            };
            if finished.record.termination != Termination::Cancelled {
                self.evaluate_launch(&finished)?;
            }
        }
        Ok(())
    }

    fn submit_launches(&mut self) -> Result<()> {
        while self.executor.has_capacity() && self.should_submit() {
            let next = match &mut self.shard_planner {
                Some(planner) => {
                    planner.plan_next(&mut self.search, self.executor.in_flight_count())
                }
                None => self.search.plan_launch(),
            };
            let NextAction::Launch(plan) = next else {
                self.is_search_done = matches!(next, NextAction::Done);
                break;
            };
            self.executor.submit_launch(
                &self.reproducer.options,
                &self.reproducer.base_config,
                plan,
            )?;
        }
        Ok(())
    }

    fn should_submit(&self) -> bool {
        let fails_in_every_order = self.unperturbed_failure.is_some()
            && self.launch_count >= MIN_ATTEMPTS_TO_PASS
            && self.search.is_exhausted();
        self.launch_count + (self.executor.in_flight_count() as u64) < self.options.max_launches
            && self.options.time_limit.is_none_or(|limit| self.start_time.elapsed() < limit)
            && self.timeout_count < MAX_TIMEOUTS
            && !fails_in_every_order
    }

    /// Fails if the sweep has no finding and did not test the whole command.
    fn ensure_tested(&self) -> Result<()> {
        if self.has_new_finding() {
            return Ok(());
        }
        ensure!(!is_interrupted(), SweepError::Interrupted(self.launch_count));
        let mut reasons = self.untested.list_errors();
        reasons.extend(self.describe_unperturbed_failure());
        reasons.extend(self.describe_uncontrolled_noise());
        ensure!(reasons.is_empty(), SweepError::Untested(reasons));
        ensure!(
            self.launch_count >= MIN_LAUNCHES_FOR_VERDICT.min(self.options.max_launches),
            SweepError::NoPerturbedLaunch
        );
        let is_unperturbed = self.is_search_done
            && self.launch_count >= MIN_LAUNCHES_FOR_VERDICT
            && self.totals.added_seconds == 0.0
            && !self.totals.has_perturbation;
        ensure!(
            !is_unperturbed || self.user_config.scope == ScopeConfig::default(),
            UsageError::EmptyScope
        );
        Ok(())
    }

    fn describe_unperturbed_failure(&self) -> Option<String> {
        let (signature, launch) = self.unperturbed_failure.as_ref()?;
        let advice = match (launch.termination, self.options.timeout) {
            (Termination::TimedOut(_), None) => "\nIf it only needs longer, give --timeout.",
            _ => "",
        };
        Some(format!(
            "the unperturbed launch failed and no other schedule passed in {}, so the failure \
             does not depend on order: {}\n{}{advice}",
            format_count(self.launch_count, "launch"),
            signature.summary,
            format_failure_detail(signature, launch),
        ))
    }

    /// Noise is indistinguishable from a race in an order that no schedule controls.
    fn describe_uncontrolled_noise(&self) -> Option<String> {
        let ignored = self.reproducer.comparison.as_ref()?.list_ignored();
        let uncovered_sources = self.search.compute_coverage().sources.not_covered;
        let source = uncovered_sources.into_iter().find(|source| source.is_uncontrolled())?;
        Some(format!(
            "the output varies between launches of one schedule ({}), and \
             jitter does not control {}, \
             so that may be a race. If those lines are noise, leave them out with --ignore.",
            ignored.first()?,
            describe_source(source)
        ))
    }
}
