//! The finding or trace that a page shows.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::error::UsageError;
use crate::finding::Finding;
use crate::finding::explain::{Sentence, explain_blocked_ranks, explain_check_failures};
use crate::finding::layout::{FAILING_DIRECTORY, load_passing_launch};
use crate::storage::{Launch, LaunchRecord};
use crate::symbolize::Symbolizer;

pub const PASSING_TITLE: &str = "Passing run";

pub struct ReportInput {
    pub directory: PathBuf,
    /// `None` for a plain trace.
    pub(super) finding: Option<Finding>,
    /// The failing launch, or the plain trace.
    pub(super) launch: Launch,
    pub(super) passing: Option<Launch>,
    /// `None` for a trace from a bare preload.
    pub(super) record: Option<LaunchRecord>,
    pub(super) sentences: Vec<Sentence>,
}

impl ReportInput {
    pub fn from_finding(directory: PathBuf) -> Result<Self> {
        let finding = Finding::load(&directory)?;
        let failing_directory = directory.join(FAILING_DIRECTORY);
        let record = LaunchRecord::load(&failing_directory)?;
        Ok(Self {
            launch: Launch::from_record(&failing_directory, &record)?,
            passing: load_passing_launch(&directory)?,
            record: Some(record),
            sentences: finding.explanation.clone(),
            finding: Some(finding),
            directory,
        })
    }

    pub fn from_trace(directory: PathBuf) -> Result<Self> {
        let record = LaunchRecord::load_if_exists(&directory)?;
        let launch = Launch::from_traces(&directory)?;
        ensure!(!launch.executions.is_empty(), UsageError::NoFindingOrTrace(directory));
        let mut symbolizer = Symbolizer::default();
        let mut sentences = explain_blocked_ranks(&launch.executions, &mut symbolizer);
        sentences.extend(explain_check_failures(&launch, None, &mut symbolizer));
        Ok(Self { directory, finding: None, launch, passing: None, record, sentences })
    }

    /// The title of [`Self::launch`].
    pub(super) fn get_launch_title(&self) -> &'static str {
        if self.finding.is_some() { "Failing run" } else { "Recorded run" }
    }

    /// The launches from left to right, each with its title.
    pub(super) fn iter_launches(&self) -> impl Iterator<Item = (&'static str, &Launch)> {
        let passing = self.passing.iter().map(|passing| (PASSING_TITLE, passing));
        passing.chain([(self.get_launch_title(), &self.launch)])
    }
}
