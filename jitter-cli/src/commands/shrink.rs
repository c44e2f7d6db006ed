//! `jitter shrink`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jitter_trace::HeaderField;

use super::arguments::parse_duration;
use crate::compare::Comparison;
use crate::console::print_stdout;
use crate::error::{FileError, UsageError};
use crate::executor::local::LocalRunner;
use crate::executor::{LaunchOptions, Timeout};
use crate::finding::layout::{FAILING_DIRECTORY, load_passing_launch, locate_finding};
use crate::finding::{Evidence, FailureCase, FailureRate, Finding, Reproducer, investigate_case};
use crate::process::{CtrlCAction, StdioMode, install_signal_handlers};
use crate::storage::{Launch, LaunchRecord, load_config};
use crate::termination::Termination;

#[derive(Debug, thiserror::Error)]
enum ShrinkError {
    #[error("interrupted; the finding is left as it was")]
    Interrupted,
    #[error(
        "the finding recurred in none of {0} replays, and is left as it was; \
         has the program changed?"
    )]
    NotReproduced(u32),
    #[error(
        "the schedule does not decide the finding, which is left as it was: \
         it recurred in {replays} \
         replays, and the passing schedule went wrong in {controls}"
    )]
    Inconclusive { replays: FailureRate, controls: FailureRate },
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A finding's directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Stop after about this long, with the smallest result so far
    #[arg(long, value_name = "D", value_parser = parse_duration, default_value = "10m")]
    time: Duration,
}

pub fn run_subcommand(Arguments { directory, time }: Arguments) -> Result<()> {
    let directory = locate_finding(&directory).context(UsageError::NoFinding(directory))?;
    let mut finding = Finding::load(&directory)?;
    let failing_directory = directory.join(FAILING_DIRECTORY);
    let record = LaunchRecord::load(&failing_directory)?;
    let failing = Launch::from_record(&failing_directory, &record)?;
    let passing = load_passing_launch(&directory)?;
    let passing = passing.as_ref();

    let mut options = LaunchOptions::new(record.command, StdioMode::Detached)?;
    let base_config = load_config(&failing_directory)?;
    options.timeout = match failing.termination {
        Termination::TimedOut(seconds) => Timeout::from_recorded_seconds(seconds),
        _ => Timeout::from_passing_launch(passing.unwrap_or(&failing), &base_config),
    };
    options.watchdog.expected_progress =
        passing.map(|passing| passing.sum_counter(HeaderField::ProgressCount));
    options.output_files =
        finding.compare_rules.iter().flat_map(|rules| rules.files.clone()).collect();
    let work_directory = tempfile::TempDir::with_prefix_in("work", &directory)
        .with_context(|| FileError::WriteInDirectory(directory.clone()))?;
    let comparison = match (&finding.compare_rules, passing) {
        (Some(rules), Some(passing)) => Some(Comparison::new(rules.clone(), passing)?),
        _ => None,
    };
    let reproducer = Reproducer {
        runner: Arc::new(LocalRunner),
        options,
        base_config,
        work_directory: work_directory.path().into(),
        comparison,
    };

    install_signal_handlers(CtrlCAction::Interrupt)?;
    let case = FailureCase::new(finding.signature.clone(), failing, passing);
    let mut case = investigate_case(&reproducer, case, passing, Some(time))?;
    let Evidence { replays, controls } = case.evidence;
    ensure!(replays.trials > 0, ShrinkError::Interrupted);
    ensure!(replays.failures > 0, ShrinkError::NotReproduced(replays.trials));
    ensure!(!case.is_inconclusive(), ShrinkError::Inconclusive { replays, controls });
    finding.update_from_case(&directory, &mut case, passing)?;
    print_stdout(&finding.format_text(&directory));
    Ok(())
}
