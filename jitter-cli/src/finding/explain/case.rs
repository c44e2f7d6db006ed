//! The explanation of a finding.

use jitter_config::FindingKind;
use jitter_trace::{HeaderField, Perturbation};

use super::decisions::explain_deviation;
use super::ranks::{explain_abort, explain_blocked_ranks, explain_check_failures};
use super::sentence::Sentence;
use crate::finding::case::{FailureCase, pair_executions};
use crate::storage::Launch;
use crate::symbolize::Symbolizer;
use crate::text::format_count;

const MAX_EXPLAINED_RACES: usize = 4;
const MAX_EXPLAINED_REDUCTIONS: usize = 4;

pub fn explain_case(
    case: &FailureCase,
    passing: Option<&Launch>,
    symbolizer: &mut Symbolizer,
) -> Vec<Sentence> {
    let mut sentences = Vec::new();
    if let Some(passing) = passing {
        let pair = pair_executions(&case.failing, passing);
        let deviations = case.cause.deviations.iter().take(MAX_EXPLAINED_RACES);
        sentences.extend(
            deviations.filter_map(|deviation| explain_deviation(pair, deviation, symbolizer)),
        );
    }
    sentences.extend(summarize_cause(case).into_iter().map(|text| Sentence::new(text, [])));
    if case.cause.is_empty() && !case.is_check() && passing.is_some() {
        let text = format!(
            "Every decision that jitter controls is as in the passing run, so the cause is timing \
             or order that it cannot control ({}).",
            format_count(
                case.failing.sum_counter(HeaderField::UncontrolledCount),
                "uncontrolled call"
            )
        );
        sentences.push(Sentence::new(text, []));
    }
    if case.cause.perturbations.iter().any(Perturbation::reorders_operands) {
        sentences.extend(explain_reordered_reductions(&case.failing, symbolizer));
    }
    match case.signature.kind {
        FindingKind::Hang => {
            sentences.extend(explain_blocked_ranks(&case.failing.executions, symbolizer))
        }
        FindingKind::Check => sentences.extend(explain_check_failures(
            &case.failing,
            Some(case.signature.key),
            symbolizer,
        )),
        FindingKind::Failed => sentences.extend(explain_abort(&case.failing, passing, symbolizer)),
        FindingKind::Differs => {}
    }
    sentences
}

/// The number of races that get no sentence of their own, and the perturbations.
fn summarize_cause(case: &FailureCase) -> Vec<String> {
    let mut texts = Vec::new();
    if let omitted_count @ 1.. = case.cause.deviations.len().saturating_sub(MAX_EXPLAINED_RACES) {
        texts.push(format!(
            "{} more depart from the passing run.",
            format_count(omitted_count, "decision")
        ));
    }
    let verb = if case.is_shrunk { "needs" } else { "came in a launch with" };
    texts.extend(case.cause.perturbations.iter().map(|perturbation| {
        format!(
            "It {verb} {}. MPI allows that; `{} = false` switches it off.",
            perturbation.description(),
            perturbation.config_key()
        )
    }));
    texts
}

fn explain_reordered_reductions(launch: &Launch, symbolizer: &mut Symbolizer) -> Vec<Sentence> {
    let mut calls = Vec::new();
    for (_, trace) in launch.enumerate_ranks() {
        for &site in &trace.reordered_reductions {
            let call = symbolizer.resolve_call(trace, site);
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
    }
    let explain_call =
        |call| Sentence::new(format!("{call} had its operands in another order."), [call]);
    calls.into_iter().take(MAX_EXPLAINED_REDUCTIONS).map(explain_call).collect()
}
