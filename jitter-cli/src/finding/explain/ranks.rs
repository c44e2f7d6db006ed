//! The state in which ranks ended: blocked calls, check failures and aborts.

use std::collections::BTreeMap;

use jitter_analysis::execution::{Execution, RankExecution};
use jitter_trace::{HeaderFlag, Rank, WaitState};

use super::sentence::{Sentence, render_sentences};
use crate::storage::Launch;
use crate::symbolize::{Call, Symbolizer};
use crate::text::sanitize_text;
use crate::verdict;

/// A rank in this call only waits for the others, so its source line would not help.
const FINALIZE_CALL: &str = "MPI_Finalize";

/// The ranks of one job whose state has the same description.
struct RankGroup {
    ranks: Vec<Rank>,
    call: Option<Call>,
}

/// `rank 3 is`, `ranks 0-2, 7 are`.
fn format_subject(ranks: &[Rank]) -> String {
    let format_range = |range: &[Rank]| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    };
    let ranges: Vec<String> =
        ranks.chunk_by(|rank, next| rank.0 + 1 == next.0).map(format_range).collect();
    match ranks {
        [rank] => format!("rank {rank} is"),
        _ => format!("ranks {} are", ranges.join(", ")),
    }
}

fn describe_state(trace: &RankExecution, symbolizer: &mut Symbolizer) -> (String, Option<Call>) {
    match trace.header.get_blocked_call() {
        Some(blocked) => {
            let call = symbolizer.resolve_call(trace, blocked.site);
            let verb = if blocked.state == WaitState::Polling { "polling" } else { "blocked in" };
            let text = format!(
                "{verb} {}{} at {}",
                call.name,
                blocked.format_envelope(),
                call.format_location()
            );
            (text, (call.name != FINALIZE_CALL).then_some(call))
        }
        None if trace.header.has_flag(HeaderFlag::Finalized) => {
            ("in or past MPI_Finalize".into(), None)
        }
        None => ("running, or inside a call that needs no other rank".into(), None),
    }
}

/// The state of each rank of the unfinished jobs.
pub fn explain_blocked_ranks(
    executions: &[Execution],
    symbolizer: &mut Symbolizer,
) -> Vec<Sentence> {
    let is_unfinished = |trace: &RankExecution| {
        !trace.header.has_flag(HeaderFlag::Finalized) || trace.header.get_blocked_call().is_some()
    };
    let mut sentences = Vec::new();
    for execution in executions.iter().filter(|execution| execution.ranks.iter().any(is_unfinished))
    {
        let mut groups = BTreeMap::new();
        for (rank, trace) in execution.enumerate_ranks() {
            let (state, call) = describe_state(trace, symbolizer);
            groups.entry(state).or_insert(RankGroup { ranks: Vec::new(), call }).ranks.push(rank);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, group)| group.ranks[0]);
        for (state, RankGroup { ranks, call }) in groups {
            sentences.push(Sentence::new(format!("{} {state}.", format_subject(&ranks)), call));
        }
    }
    sentences
}

/// [`explain_blocked_ranks`] as text.
pub fn format_blocked_ranks(executions: &[Execution]) -> String {
    render_sentences(&explain_blocked_ranks(executions, &mut Symbolizer::default()))
}

/// One sentence for each distinct check failure and MPI function; with `only_key`, for that
/// failure.
pub fn explain_check_failures(
    launch: &Launch,
    only_key: Option<u64>,
    symbolizer: &mut Symbolizer,
) -> Vec<Sentence> {
    let mut sentences = BTreeMap::new();
    for (rank, trace) in launch.enumerate_ranks() {
        for failure in &trace.check_failures {
            let key = verdict::get_check_key(trace, failure);
            if only_key.is_some_and(|only_key| only_key != key) {
                continue;
            }
            let function =
                failure.sites.first().and_then(|&site| trace.get_site(site)).map(|site| &site.call);
            sentences.entry((key, function)).or_insert_with(|| {
                let calls: Vec<Call> = failure
                    .sites
                    .iter()
                    .map(|&site| symbolizer.resolve_call(trace, site))
                    .collect();
                let sequence =
                    calls.iter().map(Call::to_string).collect::<Vec<_>>().join(", then ");
                Sentence::new(
                    format!("rank {rank}'s {sequence}: {}.", sanitize_text(&failure.message)),
                    calls,
                )
            });
        }
    }
    sentences.into_values().collect()
}

/// The first call of `MPI_Abort` in a job that did not fail in `passing`.
pub fn explain_abort(
    launch: &Launch,
    passing: Option<&Launch>,
    symbolizer: &mut Symbolizer,
) -> Option<Sentence> {
    verdict::list_new_failures(launch, passing)
        .into_iter()
        .flat_map(|index| launch.executions[index].enumerate_ranks())
        .filter(|(_, trace)| trace.header.has_flag(HeaderFlag::Aborted))
        .find_map(|(rank, trace)| {
            let call = symbolizer.resolve_call(trace, trace.header.get_blocked_call()?.site);
            Some(Sentence::new(
                format!("rank {rank} called MPI_Abort at {}.", call.format_location()),
                [call],
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_ranks_form_ranges() {
        assert_eq!(format_subject(&[Rank(3)]), "rank 3 is");
        assert_eq!(format_subject(&[0, 1, 2, 7].map(Rank)), "ranks 0-2, 7 are");
    }
}
