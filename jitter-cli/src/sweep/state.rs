//! The state of a running sweep.

use std::time::{Duration, Instant};

use anyhow::Result;
use jitter_analysis::search::Search;
use jitter_config::{Config, ConfigDuration, FindingKind, TraceDetail};

use super::coverage::DivergenceLog;
use super::independence::{ChangedFiles, MissingCalls};
use super::options::SweepOptions;
use super::progress::ProgressDisplay;
use super::shard::ShardPlanner;
use super::summary::{CounterTotals, FindingGroup};
use super::untested::UntestedParts;
use crate::console::ResultPrinter;
use crate::executor::local::LocalExecutor;
use crate::executor::slurm::SlurmExecutor;
use crate::executor::{Deadline, Executor, LaunchOptions, Timeout};
use crate::finding::explain::format_blocked_ranks;
use crate::finding::{CoveragePoint, Reproducer};
use crate::storage::{Launch, read_output_tail};
use crate::verdict::FailureSignature;

/// In a sweep the layer does not release a stall that it cannot prove, so the timeout reports it.
const MAX_STALL: Duration = Duration::from_hours(24);
/// The number of the unperturbed launch.
pub const FIRST_LAUNCH: u64 = 1;

pub struct Sweep {
    pub(super) options: SweepOptions,
    /// The user's config, before scaling.
    pub(super) user_config: Config,
    pub(super) executor: Box<dyn Executor>,
    /// Its launch options and its config apply to the search's launches too.
    pub(super) reproducer: Reproducer,
    pub(super) search: Search,
    pub(super) shard_planner: Option<ShardPlanner>,
    pub(super) progress: ProgressDisplay,
    pub(super) start_time: Instant,

    pub(super) launch_count: u64,
    /// The launches that timed out without a verdict.
    pub(super) timeout_count: u32,
    pub(super) totals: CounterTotals,
    pub(super) coverage_history: Vec<CoveragePoint>,
    pub(super) divergences: DivergenceLog,
    /// The first launch that passed.
    pub(super) passing: Option<Launch>,
    /// The unperturbed launch, if it failed, until some launch passes.
    pub(super) unperturbed_failure: Option<(FailureSignature, Launch)>,
    pub(super) groups: Vec<FindingGroup>,
    pub(super) untested: UntestedParts,
    /// `None` before a launch has passed, and once these have been verified.
    pub(super) missing_calls: Option<MissingCalls>,
    pub(super) changed_files: ChangedFiles,
    /// Whether the search has no further plan.
    pub(super) is_search_done: bool,
    /// Whether a launch has shown that later ones would give no verdict either.
    pub(super) is_inconclusive: bool,
}

impl Sweep {
    pub fn new(
        options: SweepOptions,
        mut launch_options: LaunchOptions,
        mut user_config: Config,
    ) -> Result<Self> {
        user_config.trace_detail = TraceDetail::Full;
        user_config.hang.max_stall = ConfigDuration(MAX_STALL);
        user_config.hang.abort = true;

        let start_time = Instant::now();
        let progress =
            ProgressDisplay::new(options.max_launches, ResultPrinter { is_json: options.is_json });
        launch_options.timeout = options.timeout.map_or(Timeout::Inactivity, Timeout::Fixed);
        launch_options.output_files =
            options.compare_rules.iter().flat_map(|rules| rules.files.clone()).collect();
        launch_options.is_concurrent = options.concurrency > 1 && options.slurm.is_none();
        launch_options.watchdog.stall_observer = Some(progress.make_stall_observer());
        launch_options.watchdog.deadline = options
            .time_limit
            .map(|limit| Deadline { time: start_time + limit, grace_period: Duration::ZERO });
        let changed_files =
            ChangedFiles::new(&launch_options.command.working_directory, &options.directory)?;

        let work_directory = options.get_work_directory();
        let executor: Box<dyn Executor> = match &options.slurm {
            Some(slurm) => {
                Box::new(SlurmExecutor::open(slurm, &work_directory, options.concurrency)?)
            }
            None => Box::new(LocalExecutor::new(work_directory.clone(), options.concurrency)),
        };
        let search_seed =
            options.shard.map_or(options.seed, |shard| shard.derive_seed(options.seed));
        Ok(Self {
            reproducer: Reproducer {
                runner: executor.get_trial_runner(),
                options: launch_options,
                base_config: user_config.clone(),
                work_directory,
                comparison: None,
            },
            executor,
            search: Search::new(&user_config, search_seed),
            shard_planner: options.shard.map(|shard| ShardPlanner::new(shard, options.seed)),
            progress,
            start_time,
            launch_count: 0,
            timeout_count: 0,
            totals: CounterTotals::default(),
            coverage_history: Vec::new(),
            divergences: DivergenceLog::default(),
            passing: None,
            unperturbed_failure: None,
            groups: Vec::new(),
            untested: UntestedParts::default(),
            missing_calls: None,
            changed_files,
            is_search_done: false,
            is_inconclusive: false,
            options,
            user_config,
        })
    }

    pub(super) fn has_new_finding(&self) -> bool {
        self.groups.iter().any(|group| !group.is_accepted)
    }

    /// Waits until trials can start.
    pub(super) fn wait_for_trial_runner(&mut self) -> Result<()> {
        self.executor.prepare_trials(&|status| self.progress.show_status(status))
    }

    /// Waits until trials can start, and tells the user their `purpose`.
    pub(super) fn begin_trials(&mut self, purpose: &str) -> Result<()> {
        self.wait_for_trial_runner()?;
        self.progress.show_status(purpose);
        Ok(())
    }
}

/// What helps to diagnose a failure that is not a finding: the blocked ranks, or the output.
pub fn format_failure_detail(signature: &FailureSignature, launch: &Launch) -> String {
    match signature.kind {
        FindingKind::Hang => format_blocked_ranks(&launch.executions),
        _ => read_output_tail(&launch.directory),
    }
}
