//! The trials that confirm a failure and shrink its cause.

use std::time::{Duration, Instant};

use anyhow::Result;
use jitter_analysis::shrink::{Cause, TrialResult, shrink_cause};
use jitter_config::FindingKind;

use super::case::{FailureCase, pair_executions};
use super::evidence::{Evidence, FailureRate, TrialKind};
use super::reproducer::{Reproducer, plan_replay};
use crate::storage::{Launch, load_seed};
use crate::verdict;

struct TrialCounts {
    replays: u32,
    controls: u32,
}

const INITIAL_TRIALS: TrialCounts = TrialCounts { replays: 5, controls: 5 };
/// Each replay of a suspected hang takes a whole timeout, so controls replace some.
const INITIAL_TRIALS_AFTER_TIMEOUT: TrialCounts = TrialCounts { replays: 3, controls: 10 };
/// A shrunk case that recurs at least this often is accepted without replaying the original.
const MIN_RELIABLE_RATE: f64 = 0.5;

fn get_initial_trials(case: &FailureCase) -> TrialCounts {
    if case.is_timeout() { INITIAL_TRIALS_AFTER_TIMEOUT } else { INITIAL_TRIALS }
}

/// The result of a trial with only a part of a case's cause.
enum Reproduction {
    Failed(Box<FailureCase>),
    NotReproduced,
    /// The trial did not complete.
    Cancelled,
}

/// Gathers the evidence for `case`, and shrinks it for at most `shrink_time` if that is given.
pub fn investigate_case(
    reproducer: &Reproducer,
    mut case: FailureCase,
    passing: Option<&Launch>,
    shrink_time: Option<Duration>,
) -> Result<FailureCase> {
    while !case.is_check()
        && case.evidence.controls.trials < get_initial_trials(&case).controls
        && add_evidence(reproducer, &mut case, passing, TrialKind::Control)?
    {}
    // If the passing schedule fails too, shrinking would follow chance.
    if let (Some(passing), Some(shrink_time), 0) =
        (passing, shrink_time, case.evidence.controls.failures)
    {
        case = shrink_case(reproducer, case, passing, Instant::now() + shrink_time)?;
    } else if !case.is_check() || shrink_time.is_some() {
        confirm_case(reproducer, &mut case, passing, None)?;
    }
    while !case.is_check()
        && let Some(kind) = case.evidence.plan_trial()
        && add_evidence(reproducer, &mut case, passing, kind)?
    {}
    Ok(case)
}

/// The case with only `cause`, if that suffices for its failure.
pub fn reproduce_with_cause(
    reproducer: &Reproducer,
    case: &FailureCase,
    passing: &Launch,
    cause: &Cause,
) -> Result<Option<FailureCase>> {
    Ok(match reproduce_failure(reproducer, case, passing, cause, None)? {
        Reproduction::Failed(case) => Some(*case),
        Reproduction::NotReproduced | Reproduction::Cancelled => None,
    })
}

fn reproduce_failure(
    reproducer: &Reproducer,
    case: &FailureCase,
    passing: &Launch,
    cause: &Cause,
    deadline: Option<Instant>,
) -> Result<Reproduction> {
    let plan = pair_executions(&case.failing, passing)
        .build_plan(cause, load_seed(&case.failing.directory)?);
    let Some(launch) = reproducer.run_trial_until(&plan, deadline)? else {
        return Ok(Reproduction::Cancelled);
    };
    let comparison = reproducer.comparison.as_ref();
    let Some(signature) =
        verdict::find_recurrence(&case.signature, &launch, Some(passing), comparison)?
    else {
        launch.remove_files();
        return Ok(Reproduction::NotReproduced);
    };
    Ok(Reproduction::Failed(Box::new(FailureCase {
        signature,
        failing: launch,
        cause: cause.clone(),
        is_shrunk: false,
        evidence: Evidence { replays: FailureRate::default(), ..case.evidence },
    })))
}

/// Adds one trial to the evidence of `case`. Returns false if none could be run.
fn add_evidence(
    reproducer: &Reproducer,
    case: &mut FailureCase,
    passing: Option<&Launch>,
    kind: TrialKind,
) -> Result<bool> {
    let original = match (kind, passing) {
        (TrialKind::Replay, _) => &case.failing,
        (TrialKind::Control, Some(passing)) => passing,
        (TrialKind::Control, None) => return Ok(false),
    };
    let Some(launch) = reproducer.run_trial(&plan_replay(original)?)? else { return Ok(false) };
    let comparison =
        reproducer.comparison.as_ref().filter(|_| case.signature.kind == FindingKind::Differs);
    let failure = match kind {
        TrialKind::Replay => {
            verdict::find_recurrence(&case.signature, &launch, passing, comparison)?
        }
        TrialKind::Control => verdict::classify_launch(&launch, passing, comparison)?,
    };
    launch.remove_files();
    case.evidence.get_rate_mut(kind).record_trial(failure.is_some());
    Ok(true)
}

/// Runs the initial replays of `case`. After `deadline`, a suspected hang is replayed only once.
fn confirm_case(
    reproducer: &Reproducer,
    case: &mut FailureCase,
    passing: Option<&Launch>,
    deadline: Option<Instant>,
) -> Result<()> {
    while case.evidence.replays.trials < get_initial_trials(case).replays
        && add_evidence(reproducer, case, passing, TrialKind::Replay)?
    {
        if case.is_timeout() && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            break;
        }
    }
    Ok(())
}

/// Shrinks `original` until `deadline`, and confirms the result. If it cannot be shrunk, or then
/// recurs less often, the original is returned.
fn shrink_case(
    reproducer: &Reproducer,
    mut original: FailureCase,
    passing: &Launch,
    deadline: Instant,
) -> Result<FailureCase> {
    let mut smallest = find_smallest_case(reproducer, &original, passing, deadline)?;
    if let Some(case) = &mut smallest {
        confirm_case(reproducer, case, Some(passing), Some(deadline))?;
    }
    let is_reliable = |case: &mut FailureCase| {
        case.evidence.replays.trials == 0
            || case.evidence.replays.as_fraction() >= MIN_RELIABLE_RATE
    };
    if let Some(case) = smallest.take_if(is_reliable) {
        return Ok(case);
    }
    confirm_case(reproducer, &mut original, Some(passing), Some(deadline))?;
    let min_failures = original.evidence.replays.failures.max(1);
    Ok(smallest.filter(|case| case.evidence.replays.failures >= min_failures).unwrap_or(original))
}

fn find_smallest_case(
    reproducer: &Reproducer,
    original: &FailureCase,
    passing: &Launch,
    deadline: Instant,
) -> Result<Option<FailureCase>> {
    let pair = pair_executions(&original.failing, passing);
    let mut smallest: Option<Box<FailureCase>> = None;
    // Whether every trial completed, or the error that ended the search.
    let mut is_complete = Ok(true);
    let test_cause = |cause: &Cause| match reproduce_failure(
        reproducer,
        original,
        passing,
        cause,
        Some(deadline),
    ) {
        Ok(Reproduction::Failed(case)) => {
            if let Some(larger) = smallest.replace(case) {
                larger.failing.remove_files();
            }
            TrialResult::Reproduced
        }
        Ok(Reproduction::NotReproduced) => TrialResult::NotReproduced,
        incomplete => {
            is_complete = incomplete.map(|_| false);
            TrialResult::Aborted
        }
    };
    shrink_cause(original.cause.clone(), |cause| pair.list_simplifications(cause), test_cause);
    let is_shrunk = is_complete?;
    Ok(smallest.map(|case| FailureCase { is_shrunk, ..*case }))
}
