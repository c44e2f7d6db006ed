//! The random settings of a launch: jitter's configuration and the MPI's environment.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::mpi::MpiFamily;

/// The fraction of launches that record a trace.
const TRACE_PROBABILITY: f64 = 0.3;

/// Each setting with its possible values, which are equally likely. `""` keeps the default.
type SettingDomains = &'static [(&'static str, &'static [&'static str])];

const FLAG_VALUES: &[&str] = &["", "", "", "", "", "false"];
const PROBABILITY_VALUES: &[&str] = &["", "0.0", "1.0"];

/// Delays are short, because a launch runs hundreds of programs.
const JITTER_SETTINGS: SettingDomains = &[
    ("probability", &["", "", "", "", "", "", "", "", "0.7", "0.3", "0.03", "0"]),
    (
        "strategy",
        &[
            "",
            "'random'",
            "'random'",
            "'pct'",
            "'starve_source'",
            "'starve_rank'",
            "'reverse'",
            "'native'",
        ],
    ),
    ("trace_detail", &["", "'full'", "'counters'"]),
    ("send.max_delay", &["", "'0us'", "'20us'"]),
    ("send.synchronous", PROBABILITY_VALUES),
    ("send.check_buffers", FLAG_VALUES),
    ("send.check_bytes", &["", "16"]),
    ("recv.window", &["", "", "1", "2", "3"]),
    ("recv.max_hold", &["'100us'", "'1ms'", "'5ms'", "'20ms'"]),
    ("recv.blocking", FLAG_VALUES),
    ("recv.nonblocking", FLAG_VALUES),
    ("recv.probes", FLAG_VALUES),
    ("completion.order", FLAG_VALUES),
    ("completion.not_yet", FLAG_VALUES),
    ("completion.max_not_yet", &["", "1", "10"]),
    ("collective.poll", &["", "", "false"]),
    ("collective.synchronize", PROBABILITY_VALUES),
    ("collective.skew", PROBABILITY_VALUES),
    ("collective.max_skew", &["'50us'", "'300us'"]),
    ("collective.reorder_user_ops", PROBABILITY_VALUES),
    ("collective.reorder_float", PROBABILITY_VALUES),
    ("budget.base", &["'1h'", "'1h'", "'1h'", "'50ms'"]),
    ("scope.ranks", &["", "", "", "", "", "", "[0, 2]"]),
    ("scope.tags", &["", "", "", "", "", "", "['1-5']"]),
    ("scope.comms", &["", "", "", "", "", "", "", "['MPI_COMM_WORLD']"]),
    (
        "scope.calls",
        &["", "", "", "", "", "", "", "['MPI_Irecv', 'MPI_Probe', 'MPI_Waitany', 'MPI_Send']"],
    ),
];

/// Only algorithms that preserve the order of operands, since some reductions do not commute.
const OPEN_MPI_SETTINGS: SettingDomains = &[
    ("OMPI_MCA_btl_vader_eager_limit", &["", "256", "1024", "16384"]),
    ("OMPI_MCA_coll_tuned_use_dynamic_rules", &["1"]),
    ("OMPI_MCA_coll_tuned_barrier_algorithm", &["", "1", "2", "3", "4", "6"]),
    ("OMPI_MCA_coll_tuned_bcast_algorithm", &["", "1", "3", "6"]),
    ("OMPI_MCA_coll_tuned_reduce_algorithm", &["", "1", "6"]),
    ("OMPI_MCA_coll_tuned_allreduce_algorithm", &["", "1", "3"]),
];

const MPICH_SETTINGS: SettingDomains = &[
    ("UCX_RNDV_THRESH", &["", "128", "1024", "16384"]),
    ("MPIR_CVAR_BCAST_INTRA_ALGORITHM", &["", "binomial", "nb", "scatter_ring_allgather"]),
    ("MPIR_CVAR_REDUCE_INTRA_ALGORITHM", &["", "binomial", "nb"]),
    ("MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM", &["", "recursive_doubling", "nb"]),
];

/// Read by `c/job.h`.
const PROGRAM_SETTINGS: SettingDomains =
    &[("FUZZ_THREAD_MULTIPLE", &["", "", "", "1"]), ("FUZZ_OWN_HANDLER", &["", "", "", "1"])];

/// Everything that a launch depends on, except its programs. A failure's `case.json` stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LaunchSettings {
    /// The value of `JITTER_SEED`.
    pub seed: u64,
    #[serde(rename = "jitter")]
    pub config_lines: Vec<String>,
    #[serde(rename = "trace")]
    pub records_trace: bool,
    /// Variables for the MPI and the program.
    #[serde(rename = "mpi")]
    pub environment: BTreeMap<String, String>,
}

impl LaunchSettings {
    pub fn sample(family: MpiFamily, rng: &mut impl Rng) -> Self {
        let mpi_settings = match family {
            MpiFamily::OpenMpi => OPEN_MPI_SETTINGS,
            MpiFamily::Mpich => MPICH_SETTINGS,
            MpiFamily::Other => &[],
        };
        let seed = rng.random::<u32>().into();
        let config_lines = sample_values(JITTER_SETTINGS, rng)
            .map(|(key, value)| format!("{key} = {value}"))
            .collect();
        let records_trace = rng.random_bool(TRACE_PROBABILITY);
        let mut environment = BTreeMap::new();
        for domains in [PROGRAM_SETTINGS, mpi_settings] {
            let variables = sample_values(domains, rng);
            environment.extend(variables.map(|(name, value)| (name.into(), value.into())));
        }
        Self { seed, config_lines, records_trace, environment }
    }

    /// Returns the text of jitter's configuration file.
    pub fn render_config(&self, trace_directory: &str) -> String {
        let mut config: String = self.config_lines.iter().map(|line| format!("{line}\n")).collect();
        if self.records_trace {
            config += &format!("trace = {}\n", toml::Value::from(trace_directory));
        }
        config
    }
}

/// Yields the settings whose sampled value is not the default.
fn sample_values(
    domains: SettingDomains,
    rng: &mut impl Rng,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    domains
        .iter()
        .map(|&(name, values)| (name, *values.choose(rng).expect("each setting has values")))
        .filter(|(_, value)| !value.is_empty())
}
