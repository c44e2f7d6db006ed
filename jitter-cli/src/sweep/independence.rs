//! Detects that one launch leaves state which changes what the next one does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::Result;
use jitter_analysis::search::find_uncontrolled_sources;
use jitter_trace::{DecisionKind, SiteId};
use rustix::stdio::{raw_stderr, raw_stdout};

use crate::finding::{Reproducer, plan_replay};
use crate::process::table::get_descriptor_path;
use crate::storage::Launch;
use crate::symbolize::Symbolizer;
use crate::text::sanitize_text;
use crate::verdict;

/// The number of trials that must agree with each other. A changed file is further evidence.
const TRIALS_WITH_CHANGED_FILES: usize = 3;
const TRIALS_WITHOUT_CHANGED_FILES: usize = 12;
const MAX_SCANNED_ENTRIES: usize = 10_000;
const MAX_NAMED_FILES: usize = 3;

/// Finds the files below the command's working directory that launches have changed.
pub struct ChangedFiles {
    working_directory: PathBuf,
    sweep_directory: PathBuf,
    start_time: SystemTime,
}

impl ChangedFiles {
    pub fn new(working_directory: &Path, sweep_directory: &Path) -> io::Result<Self> {
        Ok(Self {
            working_directory: working_directory.into(),
            sweep_directory: std::path::absolute(sweep_directory)?,
            start_time: SystemTime::now(),
        })
    }

    fn list_paths(&self) -> Vec<PathBuf> {
        // The sweep's own output may be redirected to a file here.
        let redirections = [raw_stdout(), raw_stderr()].map(get_descriptor_path);
        let is_excluded = |path: &Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".git"))
                || self.sweep_directory.starts_with(path)
                || redirections.iter().flatten().any(|redirection| redirection == path)
        };
        let mut pending_directories = vec![self.working_directory.clone()];
        let mut changed_paths = Vec::new();
        let mut entry_count = 0;
        while entry_count < MAX_SCANNED_ENTRIES
            && let Some(directory) = pending_directories.pop()
        {
            for entry in
                fs::read_dir(directory).into_iter().flatten().flatten().take(MAX_SCANNED_ENTRIES)
            {
                entry_count += 1;
                let path = entry.path();
                if !is_excluded(&path)
                    && let Ok(metadata) = entry.metadata()
                {
                    if metadata.modified().is_ok_and(|time| time >= self.start_time) {
                        changed_paths.push(path.clone());
                    }
                    if metadata.is_dir() {
                        pending_directories.push(path);
                    }
                }
            }
        }
        changed_paths.sort();
        changed_paths
    }

    /// The advice for a sweep whose launches depend on each other.
    pub fn format_advice(&self) -> String {
        let format_path = |path: &PathBuf| {
            sanitize_text(
                &path.strip_prefix(&self.working_directory).unwrap_or(path).to_string_lossy(),
            )
        };
        let names: Vec<String> =
            self.list_paths().iter().take(MAX_NAMED_FILES).map(format_path).collect();
        let files = if names.is_empty() {
            String::new()
        } else {
            format!(" The launches changed {}.", names.join(", "))
        };
        format!(
            "One launch seems to leave state for the next.{files} Reset it before each \
             launch with --setup CMD."
        )
    }
}

/// A count for each call site, by its key.
type CallCounts = BTreeMap<u64, u64>;

#[derive(Clone, Copy)]
enum CallMetric {
    /// The number of ranks that reached the site, plus the number of its operations.
    Operations,
    /// The number of ranks that made a decision at the site. Under uncontrolled order, any other
    /// count may vary.
    DecisionSites,
}

impl CallMetric {
    fn count_calls(self, launch: &Launch) -> CallCounts {
        let mut totals = CallCounts::new();
        for (_, trace) in launch.enumerate_ranks() {
            let mut counts = vec![0; trace.sites.len()];
            match self {
                Self::Operations => {
                    counts.fill(1);
                    for operation in &trace.operations {
                        counts[operation.site.as_usize()] += 1;
                    }
                }
                Self::DecisionSites => {
                    for decision in trace
                        .decisions
                        .iter()
                        .filter(|decision| decision.kind != DecisionKind::Poll)
                    {
                        counts[decision.site.as_usize()] = 1;
                    }
                }
            }
            for (site, count) in trace.sites.iter().zip(counts) {
                *totals.entry(site.key).or_default() += count;
            }
        }
        totals
    }
}

/// The calls of the passing launch that no later launch has made as often.
pub struct MissingCalls {
    metric: CallMetric,
    expected_counts: CallCounts,
}

impl MissingCalls {
    pub fn new(passing: &Launch) -> Self {
        let is_controlled = find_uncontrolled_sources(&passing.executions).is_empty();
        let metric = if is_controlled { CallMetric::Operations } else { CallMetric::DecisionSites };
        let mut expected_counts = metric.count_calls(passing);
        expected_counts.retain(|_, count| *count > 0);
        Self { metric, expected_counts }
    }

    /// Removes the calls that `launch` has made as often as expected.
    pub fn remove_calls_in(&mut self, launch: &Launch) {
        if !self.is_empty() {
            let counts = self.metric.count_calls(launch);
            self.expected_counts
                .retain(|key, expected| counts.get(key).is_none_or(|count| count < expected));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.expected_counts.is_empty()
    }

    /// Repeats `passing`, and returns why the sweep is inconclusive if the calls are still missing.
    /// A program that is random by itself is exempt: its trials also differ from each other.
    pub fn verify_absence(
        mut self,
        reproducer: &Reproducer,
        passing: &Launch,
        files: &ChangedFiles,
    ) -> Result<Option<String>> {
        let trial_count = if files.list_paths().is_empty() {
            TRIALS_WITHOUT_CHANGED_FILES
        } else {
            TRIALS_WITH_CHANGED_FILES
        };
        let plan = plan_replay(passing)?;
        let mut first_counts = None;
        for _ in 0..trial_count {
            let Some(trial) = reproducer.run_trial(&plan)? else { return Ok(None) };
            let failure = verdict::classify_launch(&trial, Some(passing), None)?;
            trial.remove_files();
            if let Some(signature) = failure {
                return Ok(Some(format!(
                    "a repeat of the passing schedule went wrong: {}",
                    signature.summary
                )));
            }
            self.remove_calls_in(&trial);
            let counts = self.metric.count_calls(&trial);
            if self.is_empty() || *first_counts.get_or_insert_with(|| counts.clone()) != counts {
                return Ok(None);
            }
        }
        let example_call = passing.enumerate_ranks().find_map(|(_, trace)| {
            let index =
                trace.sites.iter().position(|site| self.expected_counts.contains_key(&site.key))?;
            Some(Symbolizer::default().resolve_call(trace, SiteId(index as u32)))
        });
        Ok(Some(format!(
            "later launches skip calls that the first passing one made, such as {}, even when \
             they repeat its schedule. {}",
            example_call.unwrap_or_default(),
            files.format_advice()
        )))
    }
}
