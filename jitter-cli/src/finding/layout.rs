//! The directories of sweeps and findings: `OUT/sweep-N/finding-N`, which holds `finding.json`,
//! `explanation.txt`, and the `failing` and `passing` launches.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::storage::{Launch, list_numbered_directories};

pub const SWEEP_PREFIX: &str = "sweep";
pub const FINDING_PREFIX: &str = "finding";
pub const FINDING_FILE: &str = "finding.json";
pub const EXPLANATION_FILE: &str = "explanation.txt";
pub const FAILING_DIRECTORY: &str = "failing";
pub const PASSING_DIRECTORY: &str = "passing";
/// The launch that first showed the finding, once a shrunk one has replaced it.
pub const ORIGINAL_DIRECTORY: &str = "original";

/// The sweeps in `directory`, oldest first, and then `directory` itself, which may be a sweep.
pub fn list_sweep_candidates(directory: &Path) -> impl DoubleEndedIterator<Item = PathBuf> + use<> {
    list_numbered_directories(directory, SWEEP_PREFIX).into_values().chain([directory.into()])
}

/// The finding that `directory` denotes: itself, its first finding if it is a sweep, or else the
/// first finding of its latest sweep that has one.
pub fn locate_finding(directory: &Path) -> Option<PathBuf> {
    let is_finding = |directory: &Path| directory.join(FINDING_FILE).exists();
    if is_finding(directory) {
        return Some(directory.into());
    }
    list_sweep_candidates(directory)
        .rev()
        .flat_map(|sweep| list_numbered_directories(&sweep, FINDING_PREFIX).into_values())
        .find(|candidate| is_finding(candidate))
}

/// The passing launch of the finding in `directory`, if it has one.
pub fn load_passing_launch(directory: &Path) -> Result<Option<Launch>> {
    let directory = directory.join(PASSING_DIRECTORY);
    directory.exists().then(|| Launch::load(&directory)).transpose()
}
