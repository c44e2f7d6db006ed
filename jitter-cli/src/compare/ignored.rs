//! The values that a comparison has ignored as noise, for the user to review.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::output::{Template, compare_values};
use crate::text::{sanitize_text, truncate_chars};

/// Both limits apply to each column.
const MAX_STORED_VALUES: usize = 10_000;
const MAX_PRINTED_VALUES: usize = 12;
const MAX_QUOTED_CHARS: usize = 120;

/// The noise in one column of a table, or in its number of lines.
#[derive(Clone, Serialize, Deserialize)]
pub struct IgnoredValues {
    /// `stdout`, or a file name.
    pub source: String,
    /// The text of the lines, with `#` for each value.
    pub line: String,
    /// The one-based index of the `#`. `None` if the values are line counts.
    pub column: Option<usize>,
    pub values: Vec<String>,
}

impl fmt::Display for IgnoredValues {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let subject =
            self.column.map_or("the number of lines".into(), |column| format!("value {column} of"));
        let values = match &self.values[..] {
            [first, .., last] if self.values.len() > MAX_PRINTED_VALUES => {
                format!("{} values from {first} to {last} (--json lists them)", self.values.len())
            }
            values => values.join(", "),
        };
        let line = truncate_chars(&self.line, MAX_QUOTED_CHARS);
        formatter
            .write_str(&sanitize_text(&format!("{}: {subject} `{line}`: {values}", self.source)))
    }
}

/// Ignored values, by template and zero-based column.
#[derive(Default)]
pub struct IgnoredLog(BTreeMap<(Template, Option<usize>), BTreeSet<String>>);

impl IgnoredLog {
    pub fn add_values(
        &mut self,
        template: &Template,
        column: Option<usize>,
        values: BTreeSet<impl Into<String>>,
    ) {
        if !values.is_empty() {
            let stored = self.0.entry((template.clone(), column)).or_default();
            let capacity = MAX_STORED_VALUES.saturating_sub(stored.len());
            stored.extend(values.into_iter().take(capacity).map(Into::into));
        }
    }

    pub fn list_entries(&self) -> Vec<IgnoredValues> {
        let entries = self.0.iter().map(|((template, column), values)| {
            let mut values: Vec<String> = values.iter().cloned().collect();
            values.sort_by(|left, right| compare_values(left, right));
            IgnoredValues {
                source: template.source().into(),
                line: template.text().into(),
                column: column.map(|index| index + 1),
                values,
            }
        });
        entries.collect()
    }
}
