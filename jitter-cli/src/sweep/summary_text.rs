//! A sweep's summary as text.

use jitter_analysis::search::Coverage;

use super::coverage::describe_source;
use super::summary::{CounterTotals, Summary};
use crate::text::format_count;

pub fn format_summary(summary: &Summary) -> String {
    let Coverage {
        schedule_count, racing_site_count, alternatives_tried, alternatives_seen, ..
    } = summary.coverage;
    let mut lines = vec![format!(
        "{}. Covered in {:.1} s: {}, {}, {}, {alternatives_tried} of {} tried.",
        format_verdict(summary),
        summary.seconds,
        format_count(summary.launch_count, "launch"),
        format_count(schedule_count, "distinct schedule"),
        format_count(racing_site_count, "racing call site"),
        format_count(alternatives_seen, "alternative"),
    )];
    if summary.error.is_none() && !summary.has_findings() {
        lines.extend(describe_coverage(summary));
    }
    lines.extend(summary.not_tested.iter().map(|part| format!("Not tested: {part}.")));
    let CounterTotals { uncontrolled, checks_done, checks_not_done, .. } = summary.totals;
    if uncontrolled > 0 {
        lines.push(format!(
            "The order of {} was left to the MPI.",
            format_count(uncontrolled, "call")
        ));
    }
    if checks_not_done > 0 {
        let checks = format_count(checks_done + checks_not_done, "in vivo check");
        lines.push(format!(
            "{checks_not_done} of {checks} came to no verdict; the job's stderr says why."
        ));
    }
    if !summary.ignored.is_empty() {
        let parts = format_count(summary.ignored.len(), "part");
        lines.push(format!(
            "Ignored as noise: {parts} of the output that varied under one schedule."
        ));
        lines.extend(summary.ignored.iter().map(|values| format!("  {values}")));
    }
    lines.join("\n")
}

fn format_verdict(summary: &Summary) -> String {
    let new_count = summary.iter_new_groups().count();
    let accepted_count: u64 = summary.iter_accepted_groups().map(|group| group.launch_count).sum();
    match (new_count, accepted_count) {
        (0, _) if summary.error.is_some() => "Not tested".into(),
        (0, 0) => "Nothing found".into(),
        (0, _) => format!("Nothing new found ({accepted_count} accepted)"),
        (_, 0) => format_count(new_count, "finding"),
        _ => format!("{} ({accepted_count} accepted)", format_count(new_count, "finding")),
    }
}

/// What the launches covered, for a sweep that tested the command and found nothing.
fn describe_coverage(summary: &Summary) -> Vec<String> {
    if summary.launch_count == 1 {
        return vec!["Only the unperturbed launch ran.".into()];
    }
    let Coverage { alternatives_seen, matchings_complete, sources, .. } = &summary.coverage;
    let mut lines = vec![match (summary.describe_incompleteness(), *alternatives_seen) {
        (None, 0) if summary.is_search_done => {
            "The program has nothing to perturb: no receive or completion has a choice.".into()
        }
        (None, _) if *matchings_complete => {
            "Every choice was under control, and every complete matching has been run.".into()
        }
        (_, 0) if *matchings_complete => "No receive or completion has a choice.".into(),
        _ if *matchings_complete => "Each order of messages has been run.".into(),
        (Some(reason), _) => format!("Not every order is covered: {reason}."),
        (None, _) => "More launches may find more.".into(),
    }];
    for (title, sources) in [
        ("Covered", &sources.covered),
        ("Not covered", &sources.not_covered),
        ("Off in the settings", &sources.disabled),
    ] {
        if !sources.is_empty() {
            let descriptions: Vec<&str> = sources.iter().copied().map(describe_source).collect();
            lines.push(format!("{title}: {}.", descriptions.join("; ")));
        }
    }
    lines
}
