//! `jitter report`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::console::print_stdout;
use crate::finding::layout::locate_finding;
use crate::report::{ReportInput, render_page};

#[derive(Debug, thiserror::Error)]
#[error("cannot write {0}; name another file with --out")]
struct WritePageError(PathBuf);

#[derive(clap::Args)]
pub struct Arguments {
    /// A finding's directory, a sweep's, or a trace's
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Write the page here [default: report.html in the finding's or the trace's directory]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run_subcommand(Arguments { directory, out }: Arguments) -> Result<()> {
    let input = match locate_finding(&directory) {
        Some(finding_directory) => ReportInput::from_finding(finding_directory)?,
        None => ReportInput::from_trace(directory)?,
    };
    let path = out.unwrap_or_else(|| input.directory.join("report.html"));
    std::fs::write(&path, render_page(&input)?).with_context(|| WritePageError(path.clone()))?;
    print_stdout(&path.to_string_lossy());
    Ok(())
}
