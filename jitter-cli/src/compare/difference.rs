//! A difference between the outputs of two schedules.

use std::fmt;

use crate::text::{sanitize_text, truncate_chars};

const MAX_QUOTED_CHARS: usize = 160;

/// `source` is `stdout` or a file name.
pub enum Difference {
    /// Only the passing launch wrote the file.
    MissingFile {
        source: String,
    },
    Line(LineDifference),
}

/// A line that differs, or that only one of the launches has.
pub struct LineDifference {
    pub source: String,
    pub passing: Option<String>,
    pub failing: Option<String>,
}

impl LineDifference {
    /// A line whose text changed has a different template on each side, so it appears as two
    /// one-sided differences. This completes `self` with its counterpart among `others`.
    pub fn pair_with_counterpart(mut self, others: impl Iterator<Item = Self>) -> Self {
        let mut others = others.filter(|other| other.source == self.source);
        if self.failing.is_none() {
            self.failing =
                others.find(|other| other.passing.is_none()).and_then(|other| other.failing);
        } else if self.passing.is_none() {
            self.passing =
                others.find(|other| other.failing.is_none()).and_then(|other| other.passing);
        }
        self
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let quote_line = |line: &Option<String>| match line {
            Some(line) => format!("`{}`", sanitize_text(truncate_chars(line, MAX_QUOTED_CHARS))),
            None => "no such line".into(),
        };
        match self {
            Self::MissingFile { source } => {
                write!(formatter, "{source} was not written, and the passing run wrote it")
            }
            Self::Line(LineDifference { source, passing, failing }) => write!(
                formatter,
                "{source} has {} where the passing run has {}",
                quote_line(failing),
                quote_line(passing)
            ),
        }
    }
}
