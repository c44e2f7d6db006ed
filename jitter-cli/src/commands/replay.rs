//! `jitter replay`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jitter_analysis::execution::Execution;
use jitter_analysis::search::{Divergence, Plan};
use jitter_config::{Config, ConfigDuration, FindingKind, TraceDetail};
use jitter_trace::{HeaderField, HeaderFlag};

use super::arguments::{get_stdin_path, get_working_directory, parse_duration};
use crate::compare::{CompareRules, Comparison};
use crate::console::log;
use crate::error::{InterruptedError, UsageError};
use crate::executor::local::LocalRunner;
use crate::executor::{LaunchOptions, LaunchRequest, LaunchRunner, Timeout};
use crate::finding::explain::{
    explain_blocked_ranks, explain_check_failures, explain_divergence, render_sentences,
};
use crate::finding::layout::{FAILING_DIRECTORY, load_passing_launch, locate_finding};
use crate::finding::{Finding, ReplayedFinding};
use crate::process::{CtrlCAction, StdioMode, install_signal_handlers};
use crate::storage::{CommandSpec, Launch, LaunchRecord, create_scratch_directory, load_config};
use crate::symbolize::Symbolizer;
use crate::termination::Termination;
use crate::verdict::FailureSignature;
use crate::{exit_status, verdict};

/// How long a forced decision waits when a rank may be stopped at a breakpoint.
const DEBUGGER_TIMEOUT: Duration = Duration::from_hours(24);

#[derive(Debug, thiserror::Error)]
#[error("{0} was recorded with trace_detail = \"counters\", so it holds no decisions")]
struct NoDecisionsError(PathBuf);

#[derive(clap::Args)]
pub struct Arguments {
    /// A finding's directory, or a trace's
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// End the replay after this long [default: as the finding's launch, if that timed out]
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Leave a deadlocked job running, to attach a debugger to
    #[arg(long)]
    keep_hung: bool,
    /// A shell command to run first [default: the sweep's --setup]
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Another command, such as: mpirun -n 4 xterm -e gdb ./app
    #[arg(last = true, value_name = "CMD")]
    argv: Vec<String>,
}

impl Arguments {
    /// Whether another command replaces the recorded one.
    fn is_wrapped(&self) -> bool {
        !self.argv.is_empty()
    }

    /// Whether that command may be a debugger at the terminal.
    fn is_interactive(&self) -> bool {
        self.is_wrapped() && std::io::stdin().is_terminal()
    }
}

/// The stored launch that is replayed.
struct Recording {
    launch: Launch,
    config: Config,
    /// `None` for a trace from a bare preload.
    record: Option<LaunchRecord>,
    finding: Option<Finding>,
    passing: Option<Launch>,
}

impl Recording {
    fn load(directory: &Path) -> Result<Self> {
        ensure!(directory.is_dir(), UsageError::NotADirectory(directory.into()));
        let (finding, passing, directory) = match locate_finding(directory) {
            Some(path) => (
                Some(Finding::load(&path)?),
                load_passing_launch(&path)?,
                path.join(FAILING_DIRECTORY),
            ),
            None => (None, None, directory.into()),
        };
        let launch = Launch::from_traces(&directory)?;
        let config = load_config(&directory)?;
        ensure!(config.trace_detail > TraceDetail::Counters, NoDecisionsError(directory));
        if launch.has_flag(HeaderFlag::LimitReached) || launch.has_flag(HeaderFlag::DiskFull) {
            log!("the trace stops before the end of its run, and the rest is not forced");
        }
        Ok(Self {
            launch,
            config,
            record: LaunchRecord::load_if_exists(&directory)?,
            finding,
            passing,
        })
    }

    /// The rules, if the finding is a difference in output.
    fn get_compare_rules(&self) -> Option<&CompareRules> {
        self.finding
            .as_ref()
            .filter(|finding| finding.signature.kind == FindingKind::Differs)?
            .compare_rules
            .as_ref()
    }

    fn build_command(&self, arguments: &Arguments) -> Result<CommandSpec> {
        let recorded = self.record.as_ref().map(|record| record.command.clone());
        let mut command = if arguments.is_wrapped() {
            let replacement = CommandSpec::new(arguments.argv.clone(), get_working_directory()?);
            let CommandSpec { stdin, preload, setup, .. } =
                recorded.unwrap_or_else(|| replacement.clone());
            // Input from a terminal is for the debugger, and a redirection overrides the recorded
            // one.
            let has_own_stdin = arguments.is_interactive() || get_stdin_path().is_some();
            CommandSpec {
                stdin: if has_own_stdin { None } else { stdin },
                preload,
                setup,
                ..replacement
            }
        } else {
            recorded.context(UsageError::NoRecordedCommand)?
        };
        command.setup = arguments.setup.clone().or(command.setup);
        Ok(command)
    }

    fn select_timeout(&self, arguments: &Arguments) -> Timeout {
        match (arguments.timeout, self.record.as_ref().map(|record| record.termination)) {
            (Some(timeout), _) => Timeout::Fixed(timeout),
            (None, Some(Termination::TimedOut(seconds)))
                if !arguments.keep_hung && !arguments.is_interactive() =>
            {
                Timeout::from_recorded_seconds(seconds)
            }
            _ => Timeout::None,
        }
    }

    fn build_config(&self, plan: &Plan, arguments: &Arguments) -> Config {
        let mut config = plan.build_config(&self.config);
        config.trace_detail = TraceDetail::Full;
        config.hang.abort = !arguments.keep_hung;
        let steer = config.steer.get_or_insert_default();
        // On a single host, the layer detects a divergence by quiescence and needs no timeout.
        if arguments.is_interactive() || self.launch.executions.iter().all(is_single_host) {
            steer.forced_timeout = ConfigDuration(DEBUGGER_TIMEOUT);
        }
        config
    }
}

fn is_single_host(execution: &Execution) -> bool {
    (execution.ranks.array_windows()).all(|[left, right]| {
        left.header.get(HeaderField::HostHash) == right.header.get(HeaderField::HostHash)
    })
}

pub fn run_subcommand(arguments: Arguments) -> Result<u8> {
    let recording = Recording::load(&arguments.directory)?;
    let comparison = match (recording.get_compare_rules(), &recording.passing) {
        (Some(rules), Some(passing)) => Some(Comparison::new(rules.clone(), passing)?),
        _ => None,
    };
    let stdio_mode = if comparison.is_some() { StdioMode::Tee } else { StdioMode::Inherited };
    let mut options = LaunchOptions::new(recording.build_command(&arguments)?, stdio_mode)?;
    options.output_files =
        recording.get_compare_rules().map(|rules| rules.files.clone()).unwrap_or_default();
    options.timeout = recording.select_timeout(&arguments);
    let plan = Plan::from_recording(&recording.launch.executions, &recording.config);

    install_signal_handlers(if arguments.is_interactive() {
        CtrlCAction::Ignore
    } else {
        CtrlCAction::Interrupt
    })?;
    let directory = create_scratch_directory(&options.command.working_directory)?;
    let request = LaunchRequest {
        options: &options,
        directory: directory.path(),
        config: &recording.build_config(&plan, &arguments),
        schedule: &plan.forced,
    };
    let record = LocalRunner.run_launch(request, &|| false)?;
    ensure!(record.termination != Termination::Cancelled, InterruptedError);
    let launch = Launch::from_record(directory.path(), &record)?;
    for (recorded, started) in recording.launch.executions.iter().zip(&*launch.executions) {
        let [recorded, started] = [recorded, started].map(|execution| execution.ranks.len());
        ensure!(recorded == started, UsageError::RankCountMismatch { recorded, started });
    }

    // Without a passing launch, only the jobs that failed in the recording may be expected to fail.
    let reference = match &recording.passing {
        None if verdict::has_passed(&recording.launch, None) => Some(&recording.launch),
        passing => passing.as_ref(),
    };
    let mut failures = verdict::list_check_failures(&launch);
    failures.extend(verdict::classify_launch(&launch, reference, comparison.as_ref())?);
    let replay = Replay {
        recording: &recording,
        launch: &launch,
        divergences: plan.list_divergences(&launch.executions).collect(),
        failures,
        is_wrapped: arguments.is_wrapped(),
    };
    Ok(replay.report_result())
}

/// A finished replay.
struct Replay<'a> {
    recording: &'a Recording,
    launch: &'a Launch,
    divergences: Vec<Divergence<'a>>,
    failures: Vec<FailureSignature>,
    is_wrapped: bool,
}

impl Replay<'_> {
    /// Prints the result, and returns the exit status.
    fn report_result(&self) -> u8 {
        let replayed_finding = self.recording.finding.as_ref().map(|finding| ReplayedFinding {
            finding,
            recorded: &self.recording.launch,
            passing: self.recording.passing.as_ref(),
            replayed: self.launch,
            is_wrapped: self.is_wrapped,
        });
        let mut symbolizer = Symbolizer::default();
        let (headline, failure, sentences) = if let Some(replayed) = &replayed_finding
            && let Some(failure) = replayed.find_recurrence(&self.failures, &self.divergences)
        {
            self.print_divergence(self.find_wrong_outcome(), &mut symbolizer);
            ("the finding recurred", failure, replayed.finding.explanation.clone())
        } else {
            // A decision that was never reached is unremarkable after the failure of a plain trace.
            let is_expected_to_stop = replayed_finding.is_none() && !self.failures.is_empty();
            let unreached = if is_expected_to_stop { None } else { self.divergences.first() };
            self.print_divergence(self.find_wrong_outcome().or(unreached), &mut symbolizer);
            let Some(failure) = self.failures.first() else {
                return self.report_no_failure(replayed_finding.as_ref());
            };
            let headline = match replayed_finding {
                Some(_) => "the replay went wrong in another way than the finding",
                None => "the replay went wrong",
            };
            let sentences = match failure.kind {
                FindingKind::Hang => {
                    explain_blocked_ranks(&self.launch.executions, &mut symbolizer)
                }
                _ => explain_check_failures(self.launch, None, &mut symbolizer),
            };
            (headline, failure, sentences)
        };
        let text = format!(
            "{headline}: {}: {}\n{}",
            failure.kind,
            failure.summary,
            render_sentences(&sentences)
        );
        log!("{}", text.trim_end());
        exit_status::FINDING
    }

    /// The first forced decision that was made with another outcome.
    fn find_wrong_outcome(&self) -> Option<&Divergence<'_>> {
        self.divergences.iter().find(|divergence| divergence.actual.is_some())
    }

    fn print_divergence(&self, divergence: Option<&Divergence>, symbolizer: &mut Symbolizer) {
        if let Some(divergence) = divergence {
            let recorded = &self.recording.launch.executions;
            log!(
                "the replay diverged: {}",
                explain_divergence(divergence, recorded, &self.launch.executions, symbolizer)
            );
        }
    }

    fn report_no_failure(&self, replayed_finding: Option<&ReplayedFinding>) -> u8 {
        let (status, text) = match replayed_finding {
            _ if matches!(self.launch.termination, Termination::TooSlow(_)) => {
                (exit_status::UNTESTED, "the replay was too slow for its timeout; raise --timeout")
            }
            Some(replayed) if replayed.has_missed_race(&self.divergences) => (
                exit_status::UNTESTED,
                "the replay did not reach the race, so the finding was not tested",
            ),
            Some(_) => (exit_status::CLEAN, "the finding did not recur"),
            None if self.divergences.is_empty() => (exit_status::CLEAN, "the replay passed"),
            None => (exit_status::UNTESTED, "the recorded run was not repeated"),
        };
        log!("{text}");
        status
    }
}
