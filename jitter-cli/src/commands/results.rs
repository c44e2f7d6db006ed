//! How `sweep`, `resume` and `merge` report their result.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::console::{ResultPrinter, print_stdout};
use crate::error::FileError;
use crate::exit_status;
use crate::redact::redact_command;
use crate::sweep::{Summary, export_json, export_junit, format_summary};

#[derive(Debug, thiserror::Error)]
#[error("cannot write the JUnit report")]
struct JunitError;

#[derive(clap::Args)]
pub struct ResultArguments {
    /// Print one JSON object on stdout, and all else on stderr
    #[arg(long)]
    pub json: bool,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl ResultArguments {
    pub fn get_printer(&self) -> ResultPrinter {
        ResultPrinter { is_json: self.json }
    }

    /// Reports what `run_sweep` returns: a summary, and the command that was swept. Returns the
    /// exit status.
    pub fn run_and_report(
        &self,
        run_sweep: impl FnOnce() -> Result<(Summary, Vec<String>)>,
    ) -> Result<u8> {
        // An unwritable report must fail before the sweep, not after it.
        let junit_file = self.junit.as_deref().map(create_with_parents).transpose()?;
        let (summary, argv) = run_sweep().unwrap_or_else(|error| {
            (Summary { error: Some(error), ..Summary::default() }, vec!["jitter".into()])
        });
        let error_status =
            summary.error.as_ref().map_or(exit_status::CLEAN, exit_status::report_error);
        if summary.launch_count > 0 {
            self.get_printer().print_text(&format_summary(&summary));
        }
        if self.json {
            print_stdout(&export_json(&summary).to_string());
        }
        if let Some(file) = junit_file {
            export_junit(&summary, &redact_command(&argv)).serialize(file).context(JunitError)?;
        }
        Ok(if summary.has_findings() { exit_status::FINDING } else { error_status })
    }
}

fn create_with_parents(path: &Path) -> Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::create(path))
        .with_context(|| FileError::Write(path.into()))
}
