//! `jitter resume`.

use std::path::PathBuf;

use anyhow::Result;

use super::arguments::DEFAULT_OUTPUT_DIRECTORY;
use super::results::ResultArguments;
use crate::sweep::SweepSpec;

#[derive(clap::Args)]
pub struct Arguments {
    /// The sweep's directory, or its --out
    #[arg(value_name = "DIR", default_value = DEFAULT_OUTPUT_DIRECTORY)]
    directory: PathBuf,
    #[command(flatten)]
    results: ResultArguments,
}

pub fn run_subcommand(Arguments { directory, results }: Arguments) -> Result<u8> {
    results.run_and_report(|| {
        let mut spec = SweepSpec::load_unfinished(&directory)?;
        spec.options.is_json = results.json;
        let argv = spec.launch_options.command.argv.clone();
        Ok((spec.run_sweep()?, argv))
    })
}
