//! Applies the stages of the oracle to the logs of a launch.

use super::matching::{Clocks, check_matching};
use super::model::{Matching, Model};
use super::requests::check_requests;
use super::violation::{Location, Rule, Violation};
use crate::log::{EventKind, ProgramLog, RankLog};
use crate::program::{Program, Task, TaskId};

/// What no schedule can change at one rank: each message received, with checksum 0, and each
/// collective with the checksum of its result. Sorted.
type InvariantResults = Vec<(TaskId, u32)>;

/// The result of one run of one program.
pub(crate) struct RunResult {
    pub verdict: Result<Matching, Violation>,
    /// By rank.
    pub invariant_results: Vec<InvariantResults>,
}

/// Returns a result for each of `programs`, up to and including the first that did not finish.
pub(crate) fn check_launch(programs: &[&Program], rank_logs: Vec<RankLog>) -> Vec<RunResult> {
    let is_single_host = rank_logs.iter().all(|log| log.host == rank_logs[0].host);
    let clocks = if is_single_host { Clocks::Shared } else { Clocks::Independent };
    let mut remaining_logs: Vec<_> =
        rank_logs.into_iter().map(|log| log.programs.into_iter()).collect();
    let mut results = Vec::new();
    for program in programs {
        let logs: Vec<_> =
            remaining_logs.iter_mut().map(|logs| logs.next().unwrap_or_default()).collect();
        let verdict = check_run(program, &logs, clocks);
        let is_last = verdict.as_ref().is_err_and(|violation| violation.rule.ends_launch());
        let invariant_results =
            logs.iter().map(|log| collect_invariant_results(program, log)).collect();
        results.push(RunResult { verdict, invariant_results });
        if is_last {
            break;
        }
    }
    results
}

/// Returns the matching of a legal run. `logs` has an entry for each rank.
pub(super) fn check_run(
    program: &Program,
    logs: &[ProgramLog],
    clocks: Clocks,
) -> Result<Matching, Violation> {
    check_termination(program, logs)?;
    let history = check_requests(program, logs)?;
    let matching = check_matching(program, &history, clocks)?;
    if !Model::new(program).is_feasible(&matching) {
        let pairs: Vec<_> = matching
            .iter()
            .map(|(receive, message)| format!("{receive} matched {message}"))
            .collect();
        let detail = format!(
            "some message was received before it can have been sent\n  receives: {}",
            pairs.join(", ")
        );
        return Err(Violation { rule: Rule::Causality, detail });
    }
    Ok(matching)
}

fn check_termination(program: &Program, logs: &[ProgramLog]) -> Result<(), Violation> {
    if logs.iter().any(|log| log.has_timed_out) {
        let mut detail = String::from("the program did not finish");
        for (rank, log) in logs.iter().enumerate() {
            if let Some(index) = log.calls.len().checked_sub(1) {
                detail += &format!("\n  at {}", Location { rank, index }.format_call(program));
            }
        }
        return Err(Violation { rule: Rule::Hang, detail });
    }
    let have_all_finished = std::iter::zip(logs, &program.instructions_by_rank)
        .all(|(log, instructions)| log.calls.len() > instructions.len());
    if !have_all_finished {
        let detail = "the job ended inside the program".into();
        return Err(Violation { rule: Rule::Crash, detail });
    }
    Ok(())
}

/// Reads only the log, so that comparing two runs is independent of [`check_run`].
fn collect_invariant_results(program: &Program, log: &ProgramLog) -> InvariantResults {
    let events = log.calls.iter().flat_map(|call| &call.events);
    let mut results: Vec<_> = events
        .filter(|event| event.kind == EventKind::Completed)
        .filter_map(|event| {
            let task = event.task?;
            match program.tasks.get(task.0)? {
                Task::Send(_) | Task::ProcNull => None,
                Task::Receive(_) => Some((event.message?, 0)),
                Task::Collective(_) => Some((task, event.checksum)),
            }
        })
        .collect();
    // Later calls report an inactive request again.
    results.sort_unstable();
    results.dedup();
    results
}
