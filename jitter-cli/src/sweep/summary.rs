//! The result of a sweep.

use std::path::PathBuf;

use jitter_analysis::search::Coverage;
use jitter_analysis::shrink::Cause;
use jitter_trace::HeaderField;
use serde::Serialize;

use super::coverage::{DivergenceLog, describe_incomplete_reason};
use crate::compare::IgnoredValues;
use crate::finding::Finding;
use crate::storage::Launch;

/// The launches that failed for one cause.
pub struct FindingGroup {
    pub finding: Finding,
    pub directory: PathBuf,
    pub launch_count: u64,
    pub is_accepted: bool,
    /// `None` unless this process has shrunk the finding.
    pub(super) minimal_cause: Option<Cause>,
}

impl FindingGroup {
    pub fn format_text(&self) -> String {
        self.finding.format_text(&self.directory)
    }
}

/// The layer's counters, summed over all launches. The field names are keys of `--json`.
#[derive(Default, Serialize)]
pub struct CounterTotals {
    pub wildcard_calls: u64,
    pub choices: u64,
    pub uncontrolled: u64,
    pub checks_done: u64,
    pub checks_not_done: u64,
    pub added_seconds: f64,
    #[serde(skip)]
    pub has_perturbation: bool,
}

impl CounterTotals {
    pub fn add_launch(&mut self, launch: &Launch) {
        self.wildcard_calls += launch.sum_counter(HeaderField::WildcardCount);
        self.choices += launch.sum_counter(HeaderField::ChoiceCount);
        self.uncontrolled += launch.sum_counter(HeaderField::UncontrolledCount);
        self.checks_done += launch.sum_counter(HeaderField::TestedCount);
        self.checks_not_done += launch.sum_counter(HeaderField::UntestedCount);
        self.added_seconds += launch.sum_counter(HeaderField::AddedNanos) as f64 / 1e9;
        self.has_perturbation |= !launch.get_applied_perturbations().is_empty();
    }
}

#[derive(Default)]
pub struct Summary {
    pub launch_count: u64,
    pub seconds: f64,
    pub coverage: Coverage,
    /// Whether the search had no further plan.
    pub is_search_done: bool,
    /// Whether the search's claims of completeness are void, because a part was not tested.
    pub is_coverage_retracted: bool,
    pub divergences: DivergenceLog,
    pub totals: CounterTotals,
    /// The parts of the compared output that vary under one schedule.
    pub ignored: Vec<IgnoredValues>,
    /// The parts of the command that have no verdict, besides those in `error`.
    pub not_tested: Vec<String>,
    pub groups: Vec<FindingGroup>,
    /// What ended the sweep early, or kept it from being a complete test.
    pub error: Option<anyhow::Error>,
}

impl Summary {
    pub fn iter_new_groups(&self) -> impl Iterator<Item = &FindingGroup> {
        self.groups.iter().filter(|group| !group.is_accepted)
    }

    pub fn iter_accepted_groups(&self) -> impl Iterator<Item = &FindingGroup> {
        self.groups.iter().filter(|group| group.is_accepted)
    }

    pub fn has_findings(&self) -> bool {
        self.iter_new_groups().next().is_some()
    }

    pub fn format_error(&self) -> Option<String> {
        self.error.as_ref().map(|error| format!("{error:#}"))
    }

    /// Why no number of launches would cover every order.
    pub fn describe_incompleteness(&self) -> Option<String> {
        match self.coverage.incomplete_reason {
            Some(reason) => Some(describe_incomplete_reason(reason, &self.divergences)),
            None => self.is_coverage_retracted.then(|| "some of the command was not tested".into()),
        }
    }

    /// Retracts the search's coverage claims that the rest of the summary contradicts.
    pub(super) fn limit_coverage_claims(&mut self) {
        if self.launch_count <= 1 {
            let sources = &mut self.coverage.sources;
            sources.not_covered.append(&mut sources.covered);
        }
        self.is_coverage_retracted = self.error.is_some() || !self.not_tested.is_empty();
        if self.is_coverage_retracted {
            self.coverage.complete = false;
            self.coverage.matchings_complete = false;
        }
    }
}
