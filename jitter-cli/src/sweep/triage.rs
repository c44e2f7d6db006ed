//! Turns failures into findings, grouped by cause.

use std::fs;

use anyhow::Result;

use super::scaling::scale_shrink_time;
use super::state::{FIRST_LAUNCH, Sweep, format_failure_detail};
use super::summary::FindingGroup;
use crate::finding::layout::{FAILING_DIRECTORY, FINDING_PREFIX, PASSING_DIRECTORY};
use crate::finding::{Evidence, FailureCase, Finding, investigate_case, reproduce_with_cause};
use crate::storage::{Launch, create_numbered_directory};

/// Starts the name of a directory that keeps a failure which the schedule does not decide.
pub const INCONCLUSIVE_PREFIX: &str = "inconclusive";

impl Sweep {
    /// Counts `case`, which launch `launch_number` showed, under a known finding, or investigates
    /// it as a new one.
    pub(super) fn triage_failure(
        &mut self,
        case: FailureCase,
        passing: Option<&Launch>,
        launch_number: u64,
    ) -> Result<()> {
        // Only a shrunk finding can match an `[[accept]]` entry by its races.
        let may_be_accepted =
            self.user_config.accept.iter().any(|entry| entry.kind == case.signature.kind);
        let should_shrink = self.options.should_shrink || may_be_accepted;
        if !self.options.keep_going && !may_be_accepted {
            self.executor.cancel_launches();
        }
        if should_shrink || !case.is_check() {
            self.wait_for_trial_runner()?;
        }
        // A check that fails in the unperturbed launch needs no schedule to explain it.
        let passing = passing.filter(|_| !case.is_check() || launch_number > FIRST_LAUNCH);
        let shrink_time = should_shrink.then(|| {
            self.options.shrink_time.unwrap_or_else(|| scale_shrink_time(case.failing.seconds))
        });
        let Some(mut original) = self.subtract_known_causes(case)? else { return Ok(()) };

        // It is stored before it is investigated, so that an interruption loses nothing.
        let group_index = self.groups.len();
        self.store_finding(&mut original, passing, launch_number)?;
        self.progress.show_status(if should_shrink {
            "confirming and shrinking"
        } else {
            "confirming"
        });
        let mut case = investigate_case(&self.reproducer, original.clone(), passing, shrink_time)?;
        if case.is_inconclusive() {
            return self.withdraw_last_finding(original, case.evidence, launch_number);
        }
        let group = &mut self.groups[group_index];
        group.finding.update_from_case(&group.directory, &mut case, passing)?;
        group.is_accepted = group.finding.is_accepted(&self.user_config.accept);
        if case.is_shrunk {
            // Perturbations that fail the program by themselves would hide every other finding.
            if case.cause.deviations.is_empty() {
                self.search.disable_perturbations(case.cause.perturbations);
            }
            group.minimal_cause = Some(case.cause);
        }
        self.progress.show_finding(group);
        Ok(())
    }

    /// Copies the launches of `case` to a new finding's directory, and adds its group.
    fn store_finding(
        &mut self,
        case: &mut FailureCase,
        passing: Option<&Launch>,
        launch_number: u64,
    ) -> Result<()> {
        let directory = create_numbered_directory(&self.options.directory, FINDING_PREFIX)?;
        if let Some(passing) = passing {
            passing.copy_to(&directory.join(PASSING_DIRECTORY))?;
        }
        case.failing.copy_to(&directory.join(FAILING_DIRECTORY))?;
        case.failing.directory = directory.join(FAILING_DIRECTORY);
        let finding = Finding {
            compare_rules: self
                .reproducer
                .comparison
                .as_ref()
                .map(|comparison| comparison.export_rules()),
            coverage: self.coverage_history.clone(),
            ..Finding::new(case, passing, launch_number)
        };
        finding.save(&directory)?;
        self.groups.push(FindingGroup {
            finding,
            directory,
            launch_count: 1,
            is_accepted: false,
            minimal_cause: None,
        });
        Ok(())
    }

    /// Removes the latest finding, because the schedule does not decide it. Its launch is kept.
    fn withdraw_last_finding(
        &mut self,
        case: FailureCase,
        evidence: Evidence,
        launch_number: u64,
    ) -> Result<()> {
        let FailureCase { signature, mut failing, .. } = case;
        let Evidence { replays, controls } = evidence;
        failing
            .move_to(create_numbered_directory(&self.options.directory, INCONCLUSIVE_PREFIX)?)?;
        if let Some(group) = self.groups.pop() {
            fs::remove_dir_all(group.directory)?;
        }
        // In both cases, all launches after the first one behave alike.
        let is_stateful = controls.failures == controls.trials
            || (launch_number == FIRST_LAUNCH && replays.failures + controls.failures == 0);
        let advice = if is_stateful {
            &self.changed_files.format_advice()
        } else {
            "The program fails by itself, or by timing or an order that jitter does not control."
        };
        let reason = format!(
            "launch {launch_number} went wrong, but the schedule does not decide that: {}.\n\
             It recurred in {replays} replays, and the passing schedule went wrong \
             in {controls}. {advice}\n\
             The launch is kept in {}.\n{}",
            signature.summary,
            failing.directory.display(),
            format_failure_detail(&signature, &failing),
        );
        self.untested.add_error(reason.trim_end().into());
        self.is_inconclusive = true;
        Ok(())
    }

    /// Counts `case` under the first known finding that explains it. Returns the case that remains:
    /// all of it if there is no such finding, or a smaller one that fails without their causes.
    fn subtract_known_causes(&mut self, case: FailureCase) -> Result<Option<FailureCase>> {
        let explains_case = |group: &&mut FindingGroup| {
            group.finding.signature.is_equivalent(&case.signature)
                && (case.is_check()
                    || group
                        .minimal_cause
                        .as_ref()
                        .is_none_or(|cause| case.cause.difference(cause) != case.cause))
        };
        let mut known_groups: Vec<&mut FindingGroup> =
            self.groups.iter_mut().filter(explains_case).collect();
        let Some(first_group) = known_groups.first_mut() else { return Ok(Some(case)) };
        first_group.launch_count += 1;
        let mut remainder = case.cause.clone();
        for group in known_groups {
            let Some(cause) = &group.minimal_cause else { return Ok(None) };
            remainder = remainder.difference(cause);
        }
        match &self.passing {
            Some(passing) if !remainder.is_empty() && !case.is_check() => {
                reproduce_with_cause(&self.reproducer, &case, passing, &remainder)
            }
            _ => Ok(None),
        }
    }
}
