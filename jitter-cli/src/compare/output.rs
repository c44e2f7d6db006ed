//! A launch's output as tables of lines, and the outputs of several launches of one schedule.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

static VALUE_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[-+]?[\w.]*\d(?:[eEdD][-+]\d|\w|\.\d)*").expect("a valid pattern")
});

/// A pseudo-line of every file that a launch wrote, so that an empty file differs from no file.
const FILE_MARKER: &str = "(the file was written)";

/// The name of a source, a tab, and the text of a line with `#` for each value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(String);

impl Template {
    pub fn from_line(source: &str, line: &str) -> Self {
        // Whitespace is normalized, because padding varies with the width of a number.
        let text = VALUE_PATTERN.replace_all(line, " # ");
        Self(format!("{source}\t{}", text.split_whitespace().collect::<Vec<_>>().join(" ")))
    }

    /// `stdout`, or a file name.
    pub fn source(&self) -> &str {
        self.0.split_once('\t').unwrap_or_default().0
    }

    pub fn text(&self) -> &str {
        self.0.split_once('\t').unwrap_or_default().1
    }

    pub fn is_file_marker(&self) -> bool {
        self.text() == FILE_MARKER
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub text: String,
    values: Vec<String>,
}

impl Line {
    pub fn parse(text: &str) -> Self {
        let values = VALUE_PATTERN.find_iter(text).map(|value| value.as_str().into()).collect();
        Self { text: text.trim().into(), values }
    }

    pub fn column_count(&self) -> usize {
        self.values.len()
    }

    pub fn get_value(&self, column: usize) -> &str {
        self.values.get(column).map_or("", String::as_str)
    }
}

/// Parses a finite number. Fortran writes the exponent of a double with a D.
pub fn parse_number(value: &str) -> Option<f64> {
    value.replace(['d', 'D'], "e").parse().ok().filter(|number: &f64| number.is_finite())
}

/// Orders text before numbers, and numbers numerically.
pub fn compare_values(left: &str, right: &str) -> Ordering {
    let order = match (parse_number(left), parse_number(right)) {
        (Some(left), Some(right)) => left.total_cmp(&right),
        (left, right) => left.is_some().cmp(&right.is_some()),
    };
    order.then_with(|| left.cmp(right))
}

/// The sorted lines of one launch, by template.
#[derive(Default)]
pub struct LaunchOutput(BTreeMap<Template, Vec<Line>>);

impl LaunchOutput {
    pub fn add_lines<'a>(&mut self, source: &str, lines: impl IntoIterator<Item = &'a str>) {
        for line in lines {
            self.0.entry(Template::from_line(source, line)).or_default().push(Line::parse(line));
        }
        self.0.values_mut().for_each(|table| table.sort_unstable());
    }

    /// Records that the launch wrote the file `source`.
    pub fn add_file_marker(&mut self, source: &str) {
        self.add_lines(source, [FILE_MARKER]);
    }

    fn get_table(&self, template: &Template) -> &[Line] {
        self.0.get(template).map_or(&[], Vec::as_slice)
    }
}

/// The outputs of launches that count as equal: the first in full, the others where they differ.
#[derive(Default)]
pub struct OutputSamples {
    first: LaunchOutput,
    pub(super) variants: BTreeMap<Template, BTreeSet<Vec<Line>>>,
}

impl From<LaunchOutput> for OutputSamples {
    fn from(first: LaunchOutput) -> Self {
        Self { first, variants: BTreeMap::new() }
    }
}

impl OutputSamples {
    pub(super) fn list_templates(&self) -> impl Iterator<Item = &Template> {
        self.first.0.keys().chain(self.variants.keys())
    }

    /// Each distinct table of `template`, starting with the first launch's.
    pub(super) fn list_tables(&self, template: &Template) -> Vec<&[Line]> {
        let variants = self.variants.get(template).into_iter().flatten().map(Vec::as_slice);
        std::iter::once(self.first.get_table(template)).chain(variants).collect()
    }

    pub fn merge_samples(&mut self, other: &Self) {
        let templates: BTreeSet<Template> =
            self.list_templates().chain(other.list_templates()).cloned().collect();
        for template in templates {
            for table in other.list_tables(&template) {
                if table != self.first.get_table(&template) {
                    self.variants.entry(template.clone()).or_default().insert(table.to_vec());
                }
            }
        }
    }
}
