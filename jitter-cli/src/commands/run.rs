//! `jitter run`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use jitter_analysis::search::Schedule;
use jitter_config::{Seed, TraceDetail};
use jitter_trace::{HeaderField, Perturbation, format_job_directory_name};
use rand::TryRng;
use rand::rngs::SysRng;

use super::arguments::{LaunchArguments, get_stdin_path};
use crate::console::log;
use crate::error::InterruptedError;
use crate::executor::local::LocalRunner;
use crate::executor::{LaunchOptions, LaunchRequest, LaunchRunner};
use crate::finding::explain::{explain_blocked_ranks, explain_check_failures, render_sentences};
use crate::process::{CtrlCAction, StdioMode, install_signal_handlers};
use crate::storage::{Launch, create_numbered_directory, create_scratch_directory};
use crate::symbolize::Symbolizer;
use crate::termination::Termination;
use crate::text::{format_count, format_subcommand};
use crate::{exit_status, verdict};

/// A shell reports death by signal N as this plus N.
const SIGNAL_STATUS_BASE: u8 = 128;

#[derive(clap::Args)]
pub struct Arguments {
    /// Record in this directory, for `jitter replay` [default: the settings' `trace`]
    #[arg(long, value_name = "DIR")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    launch: LaunchArguments,
}

pub fn run_subcommand(arguments: Arguments) -> Result<u8> {
    let mut config = arguments.launch.load_config()?;
    let command = arguments.launch.to_command_spec()?;
    if config.needs_seed() {
        let Seed(seed) = *config.seed.insert(Seed::from_random_bits(SysRng.try_next_u64()?));
        log!("seed {seed} (give --seed {seed} to repeat it)");
    }
    let scratch_directory = create_scratch_directory(&command.working_directory)?;
    let trace_directory = arguments.trace.or(config.trace.clone());
    let is_recorded = trace_directory.is_some();
    let directory = &match trace_directory {
        // An earlier trace is never overwritten.
        Some(parent) if parent.join(format_job_directory_name(0)).exists() => {
            create_numbered_directory(&parent, "launch")?
        }
        Some(directory) => directory,
        None => {
            config.trace_detail = TraceDetail::Counters;
            scratch_directory.path().into()
        }
    };
    install_signal_handlers(CtrlCAction::Interrupt)?;
    let options = &LaunchOptions::new(command, StdioMode::Inherited)?;
    let request = LaunchRequest { options, directory, config: &config, schedule: &Schedule::new() };
    let mut record = LocalRunner.run_launch(request, &|| false)?;
    ensure!(record.termination != Termination::Cancelled, InterruptedError);
    let launch = Launch::from_record(directory, &record)?;
    if is_recorded {
        record.command.stdin = get_stdin_path();
        record.save(directory)?;
        log!("recorded; repeat it with: {}", format_subcommand("replay", directory));
    }
    // Otherwise calls bypass the layer, and are not counted.
    if config.probability.is_enabled() || is_recorded {
        print_counters(&launch);
    }
    Ok(report_result(&launch))
}

fn print_counters(launch: &Launch) {
    log!(
        "{}, {} with a real choice, {} uncontrolled, {:.1?} added",
        format_count(launch.sum_counter(HeaderField::WildcardCount), "wildcard call"),
        launch.sum_counter(HeaderField::ChoiceCount),
        launch.sum_counter(HeaderField::UncontrolledCount),
        Duration::from_nanos(launch.sum_counter(HeaderField::AddedNanos)),
    );
}

/// Describes each kind of perturbation that `launch` had, with its config key.
fn describe_perturbations(launch: &Launch) -> Vec<String> {
    let mut descriptions = Vec::new();
    if let denied_count @ 1.. = launch.sum_counter(HeaderField::DeniedPollCount) {
        descriptions.push(format!(
            "{} answered with \"not yet\" (completion.not_yet)",
            format_count(denied_count, "poll")
        ));
    }
    if let choice_count @ 1.. = launch.sum_counter(HeaderField::ChoiceCount) {
        let choices = format_count(choice_count, "choice");
        descriptions
            .push(format!("{choices} among messages or requests ([recv], completion.order)"));
    }
    let (skew, others): (Vec<_>, Vec<_>) = launch
        .get_applied_perturbations()
        .iter()
        .partition(|&perturbation| perturbation == Perturbation::Skew);
    // A skew only delays a call, so it is a likely cause only if nothing changed a call's result.
    let perturbations = if descriptions.is_empty() && others.is_empty() { skew } else { others };
    for perturbation in perturbations {
        descriptions.push(format!(
            "{} ({})",
            perturbation.description(),
            perturbation.config_key()
        ));
    }
    descriptions
}

/// Prints what the layer found, with source lines. Returns the exit status.
fn report_result(launch: &Launch) -> u8 {
    let mut symbolizer = Symbolizer::default();
    let mut sentences = explain_check_failures(launch, None, &mut symbolizer);
    if launch.termination == Termination::Deadlock {
        sentences.extend(explain_blocked_ranks(&launch.executions, &mut symbolizer));
    }
    let uninstrumented_jobs = launch.list_uninstrumented_jobs();
    for job in &uninstrumented_jobs {
        log!("not tested: {job}");
    }
    if !sentences.is_empty() {
        log!("found:\n{}", render_sentences(&sentences));
        return exit_status::FINDING;
    }

    if !verdict::is_clean_success(launch) {
        if launch.termination == Termination::SUCCESS {
            log!("{}", verdict::classify_exit(launch, None).summary);
        }
        let perturbations = describe_perturbations(launch).join(", and ");
        if !perturbations.is_empty() {
            log!(
                "this launch had {perturbations}; `jitter sweep` tells whether \
                 one of them is the cause"
            );
        }
    }
    match launch.termination {
        Termination::SUCCESS if !verdict::has_passed(launch, None) => exit_status::FINDING,
        Termination::SUCCESS if !uninstrumented_jobs.is_empty() => exit_status::UNTESTED,
        Termination::Exit(status) => status as u8,
        Termination::Signal(signal) => SIGNAL_STATUS_BASE + signal as u8,
        _ => exit_status::FINDING,
    }
}
