//! Classifies a whole launch, relative to a passing one.

use std::collections::BTreeSet;

use anyhow::Result;
use jitter_config::FindingKind;
use jitter_trace::{hash_text, hash_words};

use super::checks::list_check_failures;
use super::rank_failure::{COMMAND_FAILURE_KEY, JobFailure, has_job_failed};
use super::signature::{FailureSignature, NO_KEY};
use crate::compare::Comparison;
use crate::storage::Launch;
use crate::termination::Termination;

/// The indices of the jobs in which some rank failed.
pub fn list_failed_jobs(launch: &Launch) -> BTreeSet<usize> {
    (0..launch.executions.len())
        .filter(|&index| has_job_failed(&launch.executions[index]))
        .collect()
}

/// The jobs that failed in `launch` and not in `passing`. A test suite may have a job that is
/// expected to fail.
pub fn list_new_failures(launch: &Launch, passing: Option<&Launch>) -> BTreeSet<usize> {
    &list_failed_jobs(launch) - &passing.map(list_failed_jobs).unwrap_or_default()
}

/// Whether the command and every one of its jobs succeeded.
pub fn is_clean_success(launch: &Launch) -> bool {
    launch.termination == Termination::SUCCESS && list_failed_jobs(launch).is_empty()
}

/// Whether the command succeeded without a new job failure. If there is no `passing` launch, one
/// successful job is enough, since the others may be expected to fail.
pub fn has_passed(launch: &Launch, passing: Option<&Launch>) -> bool {
    let failure_count = list_new_failures(launch, passing).len();
    launch.termination == Termination::SUCCESS
        && (failure_count == 0 || (passing.is_none() && failure_count < launch.executions.len()))
}

/// The signature of a launch that terminated and did not pass. Launchers report a dying job with
/// varying statuses, so the ranks' own traces identify the failure.
pub fn classify_exit(launch: &Launch, passing: Option<&Launch>) -> FailureSignature {
    let command_summary = format!("the command {}", launch.termination);
    let first_failure = list_new_failures(launch, passing)
        .into_iter()
        .find_map(|index| Some((index, JobFailure::from_execution(&launch.executions[index])?)));
    let Some((job_index, failure)) = first_failure else {
        return FailureSignature {
            kind: FindingKind::Failed,
            key: COMMAND_FAILURE_KEY,
            summary: command_summary,
        };
    };
    let summary = if launch.executions.len() > 1 {
        format!("{failure} in MPI job {}, and {command_summary}", job_index + 1)
    } else {
        format!("{failure}, and {command_summary}")
    };
    FailureSignature { kind: FindingKind::Failed, key: failure.get_signature_key(), summary }
}

fn classify_deadlock(launch: &Launch) -> FailureSignature {
    // Which ranks wait in a collective varies with the schedule, so only calls with a peer count.
    let sites = launch.enumerate_ranks().filter_map(|(_, trace)| {
        trace.get_site(trace.header.get_blocked_call().filter(|call| call.peer.is_some())?.site)
    });
    FailureSignature {
        kind: FindingKind::Hang,
        key: hash_words(sites.map(|site| hash_text(&site.call)).collect::<BTreeSet<_>>()),
        summary: "deadlock: every rank is blocked, and no message is on its way".into(),
    }
}

/// How `launch` failed beyond what failed in `passing`, not counting the layer's checks.
pub fn classify_launch(
    launch: &Launch,
    passing: Option<&Launch>,
    comparison: Option<&Comparison>,
) -> Result<Option<FailureSignature>> {
    if has_passed(launch, passing) {
        let Some(comparison) = comparison else { return Ok(None) };
        return Ok(comparison
            .find_difference(launch)?
            .as_ref()
            .map(FailureSignature::from_difference));
    }
    Ok(match launch.termination {
        Termination::Cancelled | Termination::DeadlineExpired { .. } | Termination::TooSlow(_) => {
            None
        }
        Termination::Deadlock => Some(classify_deadlock(launch)),
        termination @ Termination::TimedOut(_) => Some(FailureSignature {
            kind: FindingKind::Hang,
            key: NO_KEY,
            summary: format!(
                "suspected hang: the command {termination}, with no proof of a deadlock"
            ),
        }),
        Termination::Exit(_) | Termination::Signal(_) | Termination::RankDied(_) => {
            Some(classify_exit(launch, passing))
        }
    })
}

/// The failure of `launch` that is equivalent to `expected`, if it has one.
pub fn find_recurrence(
    expected: &FailureSignature,
    launch: &Launch,
    passing: Option<&Launch>,
    comparison: Option<&Comparison>,
) -> Result<Option<FailureSignature>> {
    let is_expected = |signature: &FailureSignature| signature.is_equivalent(expected);
    Ok(match expected.kind {
        FindingKind::Check => list_check_failures(launch).into_iter().find(is_expected),
        _ => classify_launch(launch, passing, comparison)?.filter(is_expected),
    })
}
