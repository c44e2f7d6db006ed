//! `finding.json`, and the text of a finding.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use jitter_analysis::execution::{JobIndex, RankExecution};
use jitter_analysis::shrink::{Deviation, DeviationAspect};
use jitter_config::{AcceptedFinding, FindingKind};
use jitter_trace::{DecisionKind, Perturbation, Rank, SiteId};
use serde::{Deserialize, Serialize};

use super::case::FailureCase;
use super::evidence::FailureRate;
use super::explain::{Sentence, explain_case, render_sentences};
use super::layout::{EXPLANATION_FILE, FAILING_DIRECTORY, FINDING_FILE, ORIGINAL_DIRECTORY};
use crate::compare::CompareRules;
use crate::error::FileError;
use crate::storage::{Launch, read_json, read_output_tail, write_json};
use crate::symbolize::{Call, Symbolizer};
use crate::termination::Termination;
use crate::text::{format_count, format_subcommand};
use crate::verdict::FailureSignature;

const MAX_STORED_DECISIONS: usize = 1000;

/// A decision of the failing launch that the failure requires.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RequiredDecision {
    pub job: JobIndex,
    pub rank: Rank,
    #[serde(rename = "stream")]
    pub kind: DecisionKind,
    pub index: u64,
    /// Whether the number of misses matters, and not the pick.
    #[serde(rename = "timing")]
    pub is_timing: bool,
}

impl From<&Deviation> for RequiredDecision {
    fn from(&Deviation { job, rank, kind, index, aspect, .. }: &Deviation) -> Self {
        Self { job, rank, kind, index, is_timing: aspect == DeviationAspect::Timing }
    }
}

/// The coverage of a sweep after one of its launches.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CoveragePoint {
    #[serde(rename = "launch")]
    pub launch_number: u64,
    pub schedules: u64,
    pub alternatives_tried: u64,
    pub alternatives_seen: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub signature: FailureSignature,
    /// The launch of the sweep that first showed it, counted from 1.
    #[serde(rename = "launch")]
    pub launch_number: u64,
    /// Whether `decisions` and `perturbations` are minimal.
    #[serde(rename = "shrunk")]
    pub is_shrunk: bool,
    pub decisions: Vec<RequiredDecision>,
    #[serde(rename = "features")]
    pub perturbations: Vec<Perturbation>,
    /// How often it recurred under the failing schedule.
    #[serde(rename = "reproduced")]
    pub replays: FailureRate,
    /// How often the passing schedule failed.
    #[serde(default)]
    pub controls: FailureRate,
    pub explanation: Vec<Sentence>,
    /// The end of the failing launch's output.
    #[serde(rename = "output")]
    pub output_tail: String,
    #[serde(rename = "compare")]
    pub compare_rules: Option<CompareRules>,
    /// The sweep's coverage up to the finding.
    pub coverage: Vec<CoveragePoint>,
    /// Every site of both launches by [`format_site_key`], resolved before the program could
    /// change.
    pub sites: BTreeMap<String, Call>,
}

/// The key of a site of `trace` in [`Finding::sites`].
pub fn format_site_key(trace: &RankExecution, site_id: SiteId) -> String {
    let Some(site) = trace.get_site(site_id) else { return String::new() };
    let python_frames: String =
        site.python_frames.iter().map(|(file, line)| format!(" {file}:{line}")).collect();
    format!("{:016x}{python_frames}", site.key)
}

impl Finding {
    pub fn new(case: &FailureCase, passing: Option<&Launch>, launch_number: u64) -> Self {
        let mut symbolizer = Symbolizer::default();
        let mut sites = BTreeMap::new();
        for (_, trace) in
            [&case.failing].into_iter().chain(passing).flat_map(Launch::enumerate_ranks)
        {
            for site_id in (0..trace.sites.len() as u32).map(SiteId) {
                sites
                    .entry(format_site_key(trace, site_id))
                    .or_insert_with(|| symbolizer.resolve_call(trace, site_id));
            }
        }
        Self {
            signature: case.signature.clone(),
            launch_number,
            is_shrunk: case.is_shrunk,
            decisions: case
                .cause
                .deviations
                .iter()
                .take(MAX_STORED_DECISIONS)
                .map(Into::into)
                .collect(),
            perturbations: case.cause.perturbations.iter().collect(),
            replays: case.evidence.replays,
            controls: case.evidence.controls,
            explanation: explain_case(case, passing, &mut symbolizer),
            output_tail: match case.failing.termination {
                // The output ends with the layer's own abort, which would read like the program's.
                Termination::Deadlock => String::new(),
                _ => read_output_tail(&case.failing.directory),
            },
            compare_rules: None,
            coverage: Vec::new(),
            sites,
        }
    }

    pub fn load(directory: &Path) -> Result<Self> {
        read_json(&directory.join(FINDING_FILE))
    }

    /// Writes `finding.json` and `explanation.txt`.
    pub fn save(&self, directory: &Path) -> Result<()> {
        write_json(&directory.join(FINDING_FILE), self)?;
        let path = directory.join(EXPLANATION_FILE);
        fs::write(&path, self.format_text(directory) + "\n").context(FileError::Write(path))
    }

    /// Replaces the finding in `directory` with the result of investigating it. The launch that
    /// first showed it is kept.
    pub fn update_from_case(
        &mut self,
        directory: &Path,
        case: &mut FailureCase,
        passing: Option<&Launch>,
    ) -> Result<()> {
        let failing_directory = directory.join(FAILING_DIRECTORY);
        if case.failing.directory != failing_directory {
            let original_directory = directory.join(ORIGINAL_DIRECTORY);
            if original_directory.exists() {
                fs::remove_dir_all(&failing_directory)?;
            } else {
                fs::rename(&failing_directory, original_directory)?;
            }
            case.failing.move_to(failing_directory)?;
        }
        *self = Self {
            compare_rules: self.compare_rules.take(),
            coverage: std::mem::take(&mut self.coverage),
            ..Self::new(case, passing, self.launch_number)
        };
        self.save(directory)
    }

    /// Whether one of `entries` accepts it. Its races count only if it is shrunk, since otherwise
    /// they may be irrelevant.
    pub fn is_accepted(&self, entries: &[AcceptedFinding]) -> bool {
        let locations = (self.explanation.iter())
            .filter(|sentence| self.is_shrunk || !sentence.is_race)
            .flat_map(|sentence| &sentence.calls)
            .flat_map(|call| &call.stack);
        entries.iter().any(|entry| {
            entry.kind == self.signature.kind
                && locations.clone().any(|location| location.matches_site(entry.site.trim()))
        })
    }

    /// The whole text, for a finding that is stored in `directory`.
    pub fn format_text(&self, directory: &Path) -> String {
        let FailureSignature { kind, summary, .. } = &self.signature;
        let mut paragraphs = vec![
            format!("{kind} in launch {}: {summary}", self.launch_number),
            render_sentences(&self.explanation),
        ];
        if !self.output_tail.is_empty() && *kind == FindingKind::Failed {
            paragraphs.push(format!("  The end of its output:\n{}", self.output_tail));
        }
        let commands = format!(
            "  Repeat it:  {}\n  See it:     {}",
            format_subcommand("replay", directory),
            format_subcommand("report", directory)
        );
        let evidence = self.describe_evidence().join(" ");
        paragraphs.push(if evidence.is_empty() {
            commands
        } else {
            format!("  {evidence}\n{commands}")
        });
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n\n")
    }

    fn describe_evidence(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if self.is_shrunk {
            sentences
                .push(format!("Shrunk to {}.", format_count(self.decisions.len(), "decision")));
        }
        if let FailureRate { failures, trials: trials @ 1.. } = self.replays {
            sentences
                .push(format!("It recurred in {failures} of {}.", format_count(trials, "replay")));
        }
        if self.controls.trials > 0 {
            sentences.push(format!("The passing schedule went wrong in {}.", self.controls));
        } else if self.replays.trials == 0 && self.signature.kind != FindingKind::Check {
            sentences.push("No replay has confirmed that the schedule decides it.".into());
        }
        sentences
    }
}
