//! A sweep's summary as JSON and as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

use super::summary::{FindingGroup, Summary};
use super::summary_text::format_summary;
use crate::text::sanitize_text;

pub fn export_json(summary: &Summary) -> Value {
    let mut coverage = json!(summary.coverage);
    coverage["gap"] = summary.describe_incompleteness().into();
    json!({
        "launches": summary.launch_count,
        "findings": summary.iter_new_groups().map(export_group).collect::<Value>(),
        "accepted": summary.iter_accepted_groups().map(export_group).collect::<Value>(),
        "coverage": coverage,
        "ignored": summary.ignored,
        "not_tested": summary.not_tested,
        "counters": summary.totals,
        "seconds": summary.seconds,
        "error": summary.format_error(),
    })
}

fn export_group(group: &FindingGroup) -> Value {
    let finding = &group.finding;
    json!({
        "kind": finding.signature.kind,
        "launch": finding.launch_number,
        "dir": std::path::absolute(&group.directory).unwrap_or_default().to_string_lossy(),
        "summary": finding.signature.summary,
        "count": group.launch_count,
        "shrunk": finding.is_shrunk,
        "decisions": finding.decisions.len(),
        "switches": finding.perturbations.iter().map(|perturbation| perturbation.config_key()).collect::<Value>(),
        "reproduced": finding.replays,
        "controls": finding.controls,
        "explanation": finding.explanation.iter().map(|sentence| sentence.text.as_str()).collect::<Value>(),
    })
}

/// One test case for the sweep of `command`, one for each finding, and one for each untested part.
pub fn export_junit(summary: &Summary, command: &str) -> Report {
    let findings =
        summary.groups.iter().zip(1..).map(|(group, number)| build_finding_case(group, number));
    let untested_parts = summary.not_tested.iter().zip(1..).map(|(part, number)| {
        let mut status = TestCaseStatus::skipped();
        status.set_message(sanitize_text(part));
        TestCase::new(format!("not tested {number}"), status)
    });
    let mut suite = TestSuite::new(command);
    for mut case in [build_sweep_case(summary)].into_iter().chain(findings).chain(untested_parts) {
        case.set_classname("jitter");
        suite.add_test_case(case);
    }
    let mut report = Report::new("jitter");
    report.add_test_suite(suite);
    report
}

fn build_sweep_case(summary: &Summary) -> TestCase {
    let mut status = TestCaseStatus::success();
    if let Some(message) = summary.format_error() {
        status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(sanitize_text(&message));
    }
    let mut case = TestCase::new("sweep", status);
    case.set_time(Duration::from_secs_f64(summary.seconds));
    case.set_system_out(sanitize_text(&format_summary(summary)));
    case
}

fn build_finding_case(group: &FindingGroup, number: u32) -> TestCase {
    let signature = &group.finding.signature;
    let mut status = if group.is_accepted {
        TestCaseStatus::skipped()
    } else {
        TestCaseStatus::non_success(NonSuccessKind::Failure)
    };
    status.set_type(signature.kind.to_string());
    status.set_message(sanitize_text(&signature.summary));
    status.set_description(sanitize_text(&group.format_text()));
    TestCase::new(format!("finding {number}: {}", signature.kind), status)
}
