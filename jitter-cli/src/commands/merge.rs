//! `jitter merge`.

use std::path::PathBuf;

use anyhow::Result;

use super::arguments::DEFAULT_OUTPUT_DIRECTORY;
use super::results::ResultArguments;
use crate::sweep::merge_shards;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shards' directories, or their --out
    #[arg(value_name = "DIR", default_value = DEFAULT_OUTPUT_DIRECTORY)]
    directories: Vec<PathBuf>,
    #[command(flatten)]
    results: ResultArguments,
}

pub fn run_subcommand(Arguments { directories, results }: Arguments) -> Result<u8> {
    results.run_and_report(|| {
        let (summary, argv) = merge_shards(&directories)?;
        for group in summary.iter_new_groups() {
            results.get_printer().print_text(&format!("Found: {}\n", group.format_text()));
        }
        Ok((summary, argv))
    })
}
