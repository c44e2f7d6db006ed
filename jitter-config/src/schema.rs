//! Every key, with its default and its meaning.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::preset::Preset;
use crate::values::{CallName, ConfigDuration, InclusiveRange, Seed, Share};

/// The commented file that `jitter init` writes. It lists the defaults.
pub const TEMPLATE: &str = include_str!("template.toml");

/// Declares a table of the file, with each key's default beside its type.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$attr:meta])* $key:ident: $type:ty = $default:expr,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields, expecting = "a [table] of settings")]
        pub struct $name {
            $($(#[$attr])* pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}

table! {
    /// The whole file.
    Config {
        /// Alternative defaults, which the file's own keys override.
        #[serde(skip_serializing)]
        preset: Option<Preset> = None,
        /// Determines every random choice of a launch. `JITTER_SEED` overrides it.
        seed: Option<Seed> = None,
        /// The fraction of calls that may be perturbed. 0 passes everything through.
        probability: Share = Share(1.0),
        /// How a decision picks among its candidates.
        strategy: Strategy = Strategy::Enumerate,
        /// The trace directory.
        trace: Option<PathBuf> = None,
        /// How much the trace holds.
        trace_detail: TraceDetail = TraceDetail::Decisions,
        /// A rank stops recording events at this many mebibytes.
        trace_limit_mib: NonZeroU32 = NonZeroU32::new(1024).unwrap(),
        /// Whether each rank prints its counters on stderr when it finalizes.
        counters: bool = false,
        /// `[send]`
        send: SendConfig = SendConfig::default(),
        /// `[recv]`
        recv: RecvConfig = RecvConfig::default(),
        /// `[completion]`
        completion: CompletionConfig = CompletionConfig::default(),
        /// `[collective]`
        collective: CollectiveConfig = CollectiveConfig::default(),
        /// `[budget]`
        budget: BudgetConfig = BudgetConfig::default(),
        /// `[scope]`
        scope: ScopeConfig = ScopeConfig::default(),
        /// `[hang]`
        hang: HangConfig = HangConfig::default(),
        /// `[invivo]`
        invivo: InvivoConfig = InvivoConfig::default(),
        /// `[[accept]]`
        #[serde(skip_serializing_if = "Vec::is_empty")]
        accept: Vec<AcceptedFinding> = Vec::new(),
        /// Written by the `jitter` command for the launches that it plans.
        steer: Option<PlanConfig> = None,
    }
}

/// How a decision picks among its candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// Consecutive seeds give different permutations.
    Enumerate,
    /// Each decision is uniform and independent.
    Random,
    /// Sources have priorities, which change at a few points.
    Pct,
    /// One source is taken only when there is no other.
    StarveSource,
    /// As `StarveSource`, and that rank's sends are delayed more.
    StarveRank,
    /// The candidate that came last goes first.
    Reverse,
    /// Whatever the MPI offers first, with no hold.
    Native,
}

impl std::fmt::Display for Strategy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How much a trace holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TraceDetail {
    /// Counters, blocked calls and findings.
    Counters,
    /// Also every outcome that depends on order: enough for a replay.
    Decisions,
    /// Also every send, receive and collective: enough to search and explain.
    Full,
}

table! {
    /// Perturbations and checks of sends.
    SendConfig {
        /// The minimum delay of a send.
        min_delay: ConfigDuration = ConfigDuration::from_micros(0),
        /// The maximum delay of a send; see [`SendConfig::delays`] for the default.
        max_delay: Option<ConfigDuration> = None,
        /// The fraction of launches in which standard sends wait for their receive.
        synchronous: Share = Share(0.25),
        /// Whether a buffer changed during its nonblocking send is a finding.
        check_buffers: bool = true,
        /// How many bytes of each buffer are checked: half at each end.
        check_bytes: u32 = 8192,
    }
}

impl SendConfig {
    const DEFAULT_MAX_DELAY: ConfigDuration = ConfigDuration::from_micros(100);

    /// The minimum and the maximum delay.
    pub fn get_delay_range(&self) -> (ConfigDuration, ConfigDuration) {
        let default = Self::DEFAULT_MAX_DELAY.max(self.min_delay);
        (self.min_delay, self.max_delay.unwrap_or(default))
    }

    /// Whether the delays are the default ones, which the budget may shorten.
    pub fn has_default_delays(&self) -> bool {
        self.get_delay_range() == Self::default().get_delay_range()
    }
}

table! {
    /// Holds of wildcard receives and probes.
    RecvConfig {
        /// A hold ends when it has this many candidates.
        window: NonZeroU32 = NonZeroU32::new(8).unwrap(),
        /// A hold ends after this long.
        max_hold: ConfigDuration = ConfigDuration::from_millis(250),
        /// Once this node is quiescent, a hold waits this long for other nodes.
        remote_hold: ConfigDuration = ConfigDuration::from_millis(20),
        /// Whether blocking wildcard receives are held.
        blocking: bool = true,
        /// Whether nonblocking and persistent wildcard receives are held.
        nonblocking: bool = true,
        /// Whether wildcard probes are held.
        probes: bool = true,
    }
}

table! {
    /// Perturbations of the wait and test calls.
    CompletionConfig {
        /// Whether the any and some forms report requests in a chosen order.
        order: bool = true,
        /// Whether tests and nonblocking probes may answer "not yet".
        not_yet: bool = true,
        /// The maximum number of consecutive "not yet" answers.
        max_not_yet: NonZeroU32 = NonZeroU32::new(3).unwrap(),
    }
}

table! {
    /// Perturbations of collectives.
    CollectiveConfig {
        /// Whether ranks wait for collectives by polling, which keeps held receives under control.
        poll: bool = true,
        /// The fraction of launches in which every collective synchronises.
        synchronize: Share = Share(0.25),
        /// The fraction of launches in which one rank enters each collective late.
        skew: Share = Share(0.25),
        /// The maximum delay of that rank.
        max_skew: ConfigDuration = ConfigDuration::from_millis(2),
        /// The fraction of launches that permute the operands of commutative user operations.
        reorder_user_ops: Share = Share(0.75),
        /// The fraction of launches that permute the operands of `MPI_SUM` and `MPI_PROD`.
        reorder_float: Share = Share(0.0),
    }
}

table! {
    /// The time that holds, skews and default delays may add on a node.
    BudgetConfig {
        /// The time that is available at the start.
        base: ConfigDuration = ConfigDuration::from_millis(300),
        /// The fraction of the elapsed time that is added to it.
        share: Share = Share(0.15),
    }
}

table! {
    /// Which calls may be perturbed. An empty list allows all.
    ScopeConfig {
        /// Ranks in `MPI_COMM_WORLD`.
        ranks: Vec<InclusiveRange> = Vec::new(),
        /// Tags. A call with `MPI_ANY_TAG` or without a tag matches any list.
        tags: Vec<InclusiveRange> = Vec::new(),
        /// Communicator names, as `MPI_Comm_get_name` gives them.
        comms: Vec<String> = Vec::new(),
        /// Calls.
        calls: Vec<CallName> = Vec::new(),
        /// Whether `MPI_Pcontrol(0)` stops perturbing and `MPI_Pcontrol(1)` starts it.
        pcontrol: bool = true,
        /// Whether perturbing is on before the first such call.
        start: bool = true,
    }
}

table! {
    /// What the layer does about a job that makes no progress.
    HangConfig {
        /// Whether a proven deadlock prints the blocked calls and aborts the job.
        abort: bool = true,
        /// A send or collective that jitter made synchronous is released after this long.
        max_stall: ConfigDuration = ConfigDuration::from_millis(10_000),
    }
}

table! {
    /// The checks that run in a forked copy of a rank: tests, reducers and user operations.
    InvivoConfig {
        /// The fraction of marked calls that are tested, of which each of N ranks takes 1/N.
        /// Without it, the first calls are all tested and later ones ever more rarely.
        probability: Option<Share> = None,
        /// The maximum time that checks may add to the job's, as a fraction of it.
        max_overhead: Option<Share> = None,
        /// The maximum number of concurrent checks on one rank.
        max_concurrent: NonZeroU32 = NonZeroU32::new(2).unwrap(),
        /// A check is stopped after this long.
        #[serde(deserialize_with = "ConfigDuration::deserialize_nonzero")]
        time_limit: ConfigDuration = ConfigDuration::from_millis(2000),
        /// What a failure does, besides being a finding.
        on_failure: FailureAction = FailureAction::Log,
        /// Whether a rank is forked although the program has threads of its own.
        with_threads: bool = false,
        /// Whether user operations are checked; see [`Config::checks_operations`] for the default.
        check_ops: Option<bool> = None,
        /// How many lists of each length a reducer is given.
        reducer_trials: NonZeroU32 = NonZeroU32::new(2000).unwrap(),
        /// The directory for the test cases of faulty reducers.
        cases: PathBuf = "jitter-cases".into(),
        /// `probability` for single tests and reducers, by name.
        tests: BTreeMap<String, Share> = BTreeMap::new(),
    }
}

/// What a failed check does to the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureAction {
    /// The job continues.
    Log,
    /// The job ends with status 1.
    Abort,
}

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// An exit status, a signal or an MPI error.
    Failed,
    /// A deadlock or a timeout.
    Hang,
    /// Output that changed with the schedule.
    Differs,
    /// One of the layer's own checks.
    Check,
}

impl std::fmt::Display for FindingKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A finding that a team has accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AcceptedFinding {
    /// Its kind.
    pub kind: FindingKind,
    /// A source location that its explanation names: `solver.c:166`, or `solver.c` for the whole
    /// file.
    pub site: String,
    /// Why it is accepted.
    pub reason: Option<String>,
}

table! {
    /// What the `jitter` command adds to a launch that it plans.
    PlanConfig {
        /// The directory with each rank's forced decisions.
        forced: Option<PathBuf> = None,
        /// How long a forced decision waits for its candidate when no divergence can be proved.
        #[serde(rename = "patience")]
        forced_timeout: ConfigDuration = ConfigDuration::from_millis(5000),
        /// Whether the forced decisions are those of a recorded execution.
        exact: bool = false,
        /// Multiplies the default send delays.
        delay_scale: u32 = 1,
        /// Pauses that show which of a program's output is a timing.
        slowdown: Option<SlowdownConfig> = None,
    }
}

table! {
    /// Pauses before MPI calls, outside the budget.
    SlowdownConfig {
        /// The length of each pause.
        pause: ConfigDuration = ConfigDuration::from_millis(0),
        /// How many calls from each site are paused.
        calls_per_site: u32 = 0,
        /// No pause starts later than this after `MPI_Init`.
        duration: ConfigDuration = ConfigDuration::from_millis(0),
    }
}

impl Config {
    /// Whether any setting lets a launch differ from a native one.
    pub fn has_perturbations(&self) -> bool {
        let CollectiveConfig { synchronize, skew, reorder_user_ops, reorder_float, .. } =
            self.collective;
        let fractions = [self.send.synchronous, synchronize, skew, reorder_user_ops, reorder_float];
        let has_holds = self.recv.blocking || self.recv.nonblocking || self.recv.probes;
        self.probability.is_enabled()
            && (self.scope.start || self.scope.pcontrol)
            && (has_holds
                || self.completion.order
                || self.completion.not_yet
                || self.send.get_delay_range().1.as_nanos() > 0
                || fractions.iter().any(|fraction| fraction.is_enabled()))
    }

    /// Whether user operations are checked. By default they are in sweeps and replays.
    pub fn should_check_operations(&self) -> bool {
        self.invivo.check_ops.unwrap_or(self.steer.is_some())
    }

    /// The config as a file that [`Config::parse`] reads back.
    ///
    /// # Errors
    /// If a path in it is not UTF-8.
    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        toml::to_string(self)
    }
}
