//! What a comparison covers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::output::Template;
use crate::error::UsageError;

/// The outputs to compare, and the variation that has been classified as noise.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CompareRules {
    pub stdout: bool,
    pub files: Vec<PathBuf>,
    /// Lines that match one of these are excluded.
    #[serde(rename = "ignore")]
    pub ignore_patterns: Vec<String>,
    /// The largest relative difference at which two numbers are equal.
    pub tolerance: f64,
    /// Columns that a stored finding excludes. `None` excludes the whole template.
    #[serde(rename = "noise")]
    pub excluded_columns: BTreeSet<(Template, Option<usize>)>,
    /// For each template, the other tables that count as the passing launch's.
    #[serde(default)]
    pub variants: BTreeMap<Template, Vec<Vec<String>>>,
    /// The indices in `files` of those that each launch appends to.
    #[serde(default, rename = "appended")]
    pub appended_files: BTreeSet<usize>,
}

impl CompareRules {
    pub fn compile_patterns(&self) -> Result<Vec<Regex>, UsageError> {
        let compile_pattern = |pattern: &String| {
            Regex::new(pattern).map_err(|error| UsageError::InvalidIgnorePattern {
                pattern: pattern.clone(),
                error,
            })
        };
        self.ignore_patterns.iter().map(compile_pattern).collect()
    }
}
