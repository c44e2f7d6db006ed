//! Reads the compared outputs of launches, and compares them with a reference.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::difference::{Difference, LineDifference};
use super::ignored::{IgnoredLog, IgnoredValues};
use super::output::{LaunchOutput, Line, OutputSamples, Template};
use super::rules::CompareRules;
use super::table::TableComparator;
use crate::error::{FileError, UsageError};
use crate::process::is_truncated;
use crate::storage::{Launch, OutputStream, get_output_copy_path};

#[derive(Debug, thiserror::Error)]
#[error("{0} is over 16 MiB, too long to compare; send it to a file and compare that")]
struct TruncatedOutputError(String);

pub struct Comparison {
    rules: CompareRules,
    ignore_patterns: Vec<Regex>,
    comparator: TableComparator,
    /// The outputs of the passing schedule.
    reference: OutputSamples,
    ignored: IgnoredLog,
}

impl Comparison {
    pub fn new(rules: CompareRules, passing: &Launch) -> Result<Self> {
        for (index, file) in rules.files.iter().enumerate() {
            let is_written = get_output_copy_path(&passing.directory, index).exists();
            ensure!(is_written, UsageError::ComparedFileMissing(file.clone()));
        }
        let mut comparison = Self::without_reference(rules)?;
        comparison.reference = comparison.read_output(passing)?;
        let parse_table = |lines: Vec<String>| lines.iter().map(|text| Line::parse(text)).collect();
        comparison.reference.variants = std::mem::take(&mut comparison.rules.variants)
            .into_iter()
            .map(|(template, tables)| (template, tables.into_iter().map(parse_table).collect()))
            .collect();
        Ok(comparison)
    }

    fn without_reference(rules: CompareRules) -> Result<Self> {
        Ok(Self {
            ignore_patterns: rules.compile_patterns()?,
            comparator: TableComparator { tolerance: rules.tolerance },
            rules,
            reference: OutputSamples::default(),
            ignored: IgnoredLog::default(),
        })
    }

    pub fn reference(&self) -> &OutputSamples {
        &self.reference
    }

    /// The rules, with the noise that has been observed, for a later [`Comparison::new`].
    pub fn export_rules(&self) -> CompareRules {
        let to_text = |table: &Vec<Line>| table.iter().map(|line| line.text.clone()).collect();
        let variants = (self.reference.variants.iter())
            .map(|(template, tables)| (template.clone(), tables.iter().map(to_text).collect()));
        CompareRules { variants: variants.collect(), ..self.rules.clone() }
    }

    /// The indices of the files that `launch` extended, and that are not yet marked as appended to.
    pub fn list_extended_files(&self, launch: &Launch) -> BTreeSet<usize> {
        let offsets = &launch.append_offsets;
        (0..offsets.len())
            .filter(|&index| offsets[index] > 0 && !self.rules.appended_files.contains(&index))
            .collect()
    }

    /// From now on, compares only what each launch has appended to `files`.
    pub fn mark_appended(&mut self, files: BTreeSet<usize>, passing: &Launch) -> Result<()> {
        self.rules.appended_files.extend(files);
        self.reference = self.read_output(passing)?;
        Ok(())
    }

    pub fn read_output(&self, launch: &Launch) -> Result<OutputSamples> {
        let mut output = LaunchOutput::default();
        let stdout_path = OutputStream::Stdout.get_path(&launch.directory);
        if self.rules.stdout && stdout_path.exists() {
            self.add_file(&mut output, "stdout", &stdout_path, 0)?;
        }
        for (index, file) in self.rules.files.iter().enumerate() {
            let path = get_output_copy_path(&launch.directory, index);
            if !path.exists() {
                continue;
            }
            let offset = match launch.append_offsets.get(index) {
                Some(&offset) if self.rules.appended_files.contains(&index) => offset as usize,
                _ => 0,
            };
            let source = file.display().to_string();
            output.add_file_marker(&source);
            self.add_file(&mut output, &source, &path, offset)?;
        }
        Ok(output.into())
    }

    fn add_file(
        &self,
        output: &mut LaunchOutput,
        source: &str,
        path: &Path,
        offset: usize,
    ) -> Result<()> {
        let bytes = std::fs::read(path).with_context(|| FileError::Read(path.into()))?;
        let bytes = bytes.get(offset..).unwrap_or_default();
        if let Ok(text) = str::from_utf8(bytes) {
            return self.add_text(output, source, text);
        }
        // Escaping is lossless, so binary files that differ still do.
        let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.escape_ascii().to_string());
        self.add_text(output, source, &lines.collect::<Vec<_>>().join("\n"))
    }

    fn add_text(&self, output: &mut LaunchOutput, source: &str, text: &str) -> Result<()> {
        ensure!(!is_truncated(text), TruncatedOutputError(source.into()));
        let is_compared = |line: &&str| {
            !line.trim().is_empty()
                && !self.ignore_patterns.iter().any(|pattern| pattern.is_match(line))
        };
        output.add_lines(source, text.lines().filter(is_compared));
        Ok(())
    }

    /// A difference between `launch` and the reference.
    pub fn find_difference(&self, launch: &Launch) -> Result<Option<Difference>> {
        Ok(self.compare_samples(&self.reference, &self.read_output(launch)?))
    }

    /// A difference between two schedules that their own variation does not explain.
    pub fn compare_samples(
        &self,
        passing: &OutputSamples,
        failing: &OutputSamples,
    ) -> Option<Difference> {
        let templates: BTreeSet<&Template> =
            passing.list_templates().chain(failing.list_templates()).collect();
        let mut differences = Vec::new();
        for template in templates {
            match self.compare_template(template, passing, failing) {
                Some(LineDifference { source, passing: Some(_), .. })
                    if template.is_file_marker() =>
                {
                    return Some(Difference::MissingFile { source });
                }
                difference => differences.extend(difference),
            }
        }
        let mut differences = differences.into_iter();
        Some(Difference::Line(differences.next()?.pair_with_counterpart(differences)))
    }

    fn compare_template(
        &self,
        template: &Template,
        passing: &OutputSamples,
        failing: &OutputSamples,
    ) -> Option<LineDifference> {
        let is_excluded =
            |column| self.rules.excluded_columns.contains(&(template.clone(), column));
        if is_excluded(None) {
            return None;
        }
        let tables = [passing, failing].map(|samples| samples.list_tables(template));
        let column_count = tables.iter().flatten().find_map(|table| table.first())?.column_count();
        let columns: Vec<usize> =
            (0..column_count).filter(|&column| !is_excluded(Some(column))).collect();
        let witness = self.comparator.compare_tables([&tables[0], &tables[1]], &columns)?;
        let [passing, failing] = witness.map(|line| line.map(|line| line.text.clone()));
        Some(LineDifference { source: template.source().into(), passing, failing })
    }

    /// Counts `samples` as outputs of the passing schedule.
    pub fn extend_reference(&mut self, samples: &OutputSamples) {
        self.reference.merge_samples(samples);
        self.log_ignored(samples);
    }

    /// Records the values in which `samples`, which showed no difference, vary from the reference.
    pub fn log_ignored(&mut self, samples: &OutputSamples) {
        for template in self.reference.variants.keys() {
            let tables =
                [self.reference.list_tables(template), samples.list_tables(template)].concat();
            let line_counts: BTreeSet<String> =
                tables.iter().map(|table| table.len().to_string()).collect();
            let mut is_explained = line_counts.len() > 1;
            if is_explained {
                self.ignored.add_values(template, None, line_counts);
            }
            let column_count =
                tables.iter().find_map(|table| table.first()).map_or(0, Line::column_count);
            for column in 0..column_count {
                let values = self.comparator.list_varying_values(&tables, column);
                is_explained |= !values.is_empty();
                self.ignored.add_values(template, Some(column), values);
            }
            // Each column may have the same values in every table, but in different lines.
            let all_columns: Vec<usize> = (0..column_count).collect();
            let is_permuted = |&table: &&[Line]| {
                self.comparator.compare_tables([&tables[..1], &[table]], &all_columns).is_some()
            };
            if !is_explained && tables.iter().any(is_permuted) {
                let last_column = column_count - 1;
                let values = tables[0].iter().map(|line| line.get_value(last_column)).collect();
                self.ignored.add_values(template, Some(last_column), values);
            }
        }
    }

    pub fn list_ignored(&self) -> Vec<IgnoredValues> {
        self.ignored.list_entries()
    }
}
