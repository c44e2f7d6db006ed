//! Decisions that differ between two executions.

use jitter_analysis::execution::{Decision, Execution, MissSequence, RankExecution};
use jitter_analysis::search::Divergence;
use jitter_analysis::shrink::{Deviation, DeviationAspect, ExecutionPair};
use jitter_trace::{DecisionKind, Rank};

use super::outcome::DecisionOutcome;
use super::sentence::Sentence;
use crate::symbolize::Symbolizer;

/// The misses before the success with `kind` and `index`, whether or not that success happened.
pub fn find_misses(trace: &RankExecution, kind: DecisionKind, index: u64) -> Option<MissSequence> {
    match trace.find_decision(kind, index) {
        Some(decision) => Some(decision.to_miss_sequence()),
        None => {
            trace.list_trailing_misses().find(|misses| misses.kind == kind && misses.index == index)
        }
    }
}

/// How the failing execution of `pair` deviates from the passing one.
pub fn explain_deviation(
    pair: ExecutionPair,
    deviation: &Deviation,
    symbolizer: &mut Symbolizer,
) -> Option<Sentence> {
    let mut sentence = match deviation.aspect {
        DeviationAspect::Timing => explain_timing(pair, deviation, symbolizer),
        DeviationAspect::Pick => explain_pick(pair, deviation, symbolizer),
    }?;
    if pair.failing.len() > 1 {
        sentence.text =
            format!("In the command's MPI job {}, {}", deviation.job.0 + 1, sentence.text);
    }
    Some(Sentence { is_race: true, ..sentence })
}

fn format_misses(misses: MissSequence) -> String {
    match misses.count {
        0 => "succeeded at once".into(),
        1 => "said \"not yet\" once".into(),
        count => format!("said \"not yet\" {count} times"),
    }
}

fn explain_timing(
    pair: ExecutionPair,
    deviation: &Deviation,
    symbolizer: &mut Symbolizer,
) -> Option<Sentence> {
    let Deviation { job, rank, kind, index, .. } = *deviation;
    let trace = pair.failing.get(job.as_usize())?.get_rank(rank)?;
    let misses = find_misses(trace, kind, index)?;
    let mut calls = vec![symbolizer.resolve_call(trace, misses.site)];
    let mut passing_text = String::from("was not reached");
    if let Some(passing) = pair.passing.get(job.as_usize())
        && let Some(passing_trace) = passing.get_rank(rank)
        && let Some(passing_misses) = find_misses(passing_trace, kind, index)
    {
        passing_text = format_misses(passing_misses);
        if let Some(decision) = passing_trace.find_decision(kind, index)
            && let outcome = DecisionOutcome::new(passing, rank, decision, symbolizer)
            && outcome.origin.is_some()
        {
            passing_text += &format!(", and had {}", outcome.format_phrase(None));
            calls.extend(outcome.origin);
        }
    }
    let text = format!(
        "rank {rank}'s {} {}; in the passing run it {passing_text}.",
        calls[0],
        format_misses(misses)
    );
    Some(Sentence::new(text, calls))
}

fn explain_pick(
    pair: ExecutionPair,
    deviation: &Deviation,
    symbolizer: &mut Symbolizer,
) -> Option<Sentence> {
    let Deviation { job, rank, kind, index, .. } = *deviation;
    let failing = pair.failing.get(job.as_usize())?;
    let trace = failing.get_rank(rank)?;
    let decision = trace.find_decision(kind, index)?;
    let call = symbolizer.resolve_call(trace, decision.site);
    let outcome = DecisionOutcome::new(failing, rank, decision, symbolizer);
    let passing_outcome = (pair.find_counterpart(job, rank, kind, index)).map(|counterpart| {
        DecisionOutcome::new(&pair.passing[job.as_usize()], rank, counterpart, symbolizer)
    });
    let verb = if kind == DecisionKind::Any { "reported" } else { "took" };
    let passing_text = match &passing_outcome {
        Some(passing_outcome) => format!("{verb} {}", passing_outcome.format_contrast(&outcome)),
        None => "had no such call".into(),
    };
    let text = format!(
        "rank {rank}'s {call} {verb} {}; in the passing run it {passing_text}.{}",
        outcome.format_phrase(passing_outcome.as_ref()),
        format_occurrence(trace, rank, decision),
    );
    let origins = [outcome].into_iter().chain(passing_outcome).filter_map(|outcome| outcome.origin);
    Some(Sentence::new(text, [call].into_iter().chain(origins)))
}

/// Identifies `decision` among those of its site. Empty for the first one.
fn format_occurrence(trace: &RankExecution, rank: Rank, decision: &Decision) -> String {
    let is_earlier = |other: &&Decision| {
        other.site == decision.site && (other.kind, other.index) < (decision.kind, decision.index)
    };
    let number = trace.decisions.iter().filter(is_earlier).count() + 1;
    match decision.operation {
        _ if number == 1 => String::new(),
        // For a completion call, `operation` is the request and not the call itself.
        Some(operation) if decision.kind.picks_source() => {
            format!(
                " This was call {number} with this stack, and MPI operation {} of rank {rank}.",
                operation.get() + 1
            )
        }
        _ => format!(" This was call {number} with this stack."),
    }
}

/// What a replay expected at `divergence`, and what happened instead.
pub fn explain_divergence(
    divergence: &Divergence,
    recorded: &[Execution],
    replayed: &[Execution],
    symbolizer: &mut Symbolizer,
) -> String {
    let Divergence { job, rank, forced, actual } = *divergence;
    let mut describe_decision = |executions: &[Execution], decision: &Decision| {
        let execution = &executions[job.as_usize()];
        let call = symbolizer.resolve_call(&execution[rank], decision.site);
        (call, DecisionOutcome::new(execution, rank, decision, symbolizer).format_phrase(None))
    };
    let expected_decision = recorded[job.as_usize()][rank].find_decision(forced.kind, forced.index);
    let (expected_call, expected) =
        expected_decision.map(|decision| describe_decision(recorded, decision)).unwrap_or_default();
    match actual.map(|decision| describe_decision(replayed, decision)) {
        Some((call, actual)) => {
            format!("rank {rank}'s {call} expected {expected}, but only {actual} was there")
        }
        None => format!(
            "rank {rank}'s {expected_call} expected {expected}, but that call was \
             not made or took nothing"
        ),
    }
}
