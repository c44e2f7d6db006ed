//! Stores an illegal run as a minimal C file with its settings, and replays a stored one.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::codegen::render_standalone_source;
use crate::generate::TestCase;
use crate::mpi::MpiInstallation;
use crate::options::FuzzOptions;
use crate::oracle::Violation;
use crate::program::Program;
use crate::runner::{Executable, LaunchConfig, LaunchLimits, Runner, write_file};
use crate::settings::LaunchSettings;
use crate::shrink::shrink_case;

/// A bug may depend on the schedule, so the C file repeats its program.
const STANDALONE_REPEAT_COUNT: usize = 50;
/// The number of runs of each shrink candidate.
const CANDIDATE_REPEAT_COUNT: usize = 12;
/// The number of seeds with which the C file is run to reproduce the failure.
const MAX_REPRODUCTION_SEEDS: u64 = 8;
/// Short, because each hang during shrinking takes this long.
const SHRINK_TIMEOUT: Duration = Duration::from_secs(2);

const SOURCE_FILE: &str = "case.c";
const METADATA_FILE: &str = "case.json";
const CONFIG_FILE: &str = "jitter.toml";

/// An illegal run, after shrinking.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// The program's number in the campaign, from 1.
    #[serde(rename = "program")]
    pub program_number: usize,
    /// The name of the MPI.
    pub mpi: String,
    /// The violation of the C file if it reproduced one, and otherwise that of the original run.
    pub violation: Violation,
    /// The number of calls before shrinking.
    #[serde(rename = "calls_before")]
    pub original_call_count: usize,
    /// The number of calls in the C file.
    #[serde(rename = "calls")]
    pub call_count: usize,
    /// A `JITTER_SEED` with which the C file failed.
    pub seed: Option<u64>,
    /// Whether the failure occurs without jitter, so that the bug is the MPI's.
    #[serde(rename = "native")]
    pub fails_natively: bool,
    /// Contains the C file and the settings.
    #[serde(rename = "dir")]
    pub directory: PathBuf,
}

/// The contents of `case.json`: what a replay needs besides the C file.
#[derive(Serialize, Deserialize)]
struct StoredCase {
    mpi: String,
    #[serde(rename = "perturbed")]
    uses_library: bool,
    settings: LaunchSettings,
    program: Program,
}

impl StoredCase {
    fn read_from(directory: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(directory.join(METADATA_FILE))?)?)
    }

    /// Runs the compiled C file, and returns its first violation.
    fn run_standalone(&self, runner: &Runner, library: Option<&Path>) -> Result<Option<Violation>> {
        let results = runner.run_programs(
            Executable::Standalone,
            &[&self.program; STANDALONE_REPEAT_COUNT],
            LaunchConfig { settings: &self.settings, library },
        )?;
        Ok(results.into_iter().find_map(|result| result.verdict.err()))
    }

    /// Tries consecutive seeds, and leaves the last one tried in `settings`.
    fn search_failing_seed(
        &mut self,
        runner: &Runner,
        library: Option<&Path>,
    ) -> Result<Option<Violation>> {
        for seed in self.settings.seed..self.settings.seed + MAX_REPRODUCTION_SEEDS {
            self.settings.seed = seed;
            if let Some(violation) = self.run_standalone(runner, library)? {
                return Ok(Some(violation));
            }
        }
        Ok(None)
    }
}

/// An illegal run as the campaign found it.
pub(crate) struct IllegalRun<'a> {
    pub program_number: usize,
    pub mpi: &'a MpiInstallation,
    pub config: LaunchConfig<'a>,
    pub case: TestCase,
    pub violation: Violation,
}

impl IllegalRun<'_> {
    /// Shrinks the program, writes it to a new directory, and tries to reproduce the failure from
    /// there, natively first.
    pub fn shrink_and_store(self, options: &FuzzOptions) -> Result<Failure> {
        let Self { program_number, mpi, config, case, violation } = self;
        let limits = LaunchLimits { timeout: SHRINK_TIMEOUT, ..options.limits };
        let runner = Runner::new(mpi.clone(), &options.output_directory, limits)?;
        let original_call_count = case.program.instruction_count();
        let case = shrink_case(case, Instant::now() + options.shrink_time, |candidates| {
            let programs: Vec<_> = candidates
                .iter()
                .flat_map(|candidate| [&candidate.program; CANDIDATE_REPEAT_COUNT])
                .collect();
            let results = runner.run_programs(Executable::Interpreter, &programs, config)?;
            let failing_index = results.iter().position(|result| {
                result.verdict.as_ref().is_err_and(|found| found.rule == violation.rule)
            });
            Ok(failing_index.map(|index| index / CANDIDATE_REPEAT_COUNT))
        })?;

        let prefix = format!("fuzz-{}-{program_number}-", options.seed);
        let directory = TempDir::with_prefix_in(prefix, &options.output_directory)?.keep();
        let comment = format!(
            "A correct MPI program for {} ranks, of which `jitter fuzz` found an illegal run ({:?}).\n\
             It prints the result of each call. `jitter fuzz --replay DIRECTORY` runs and checks it.",
            case.program.rank_count(),
            violation.rule
        );
        let source = render_standalone_source(&case.program, STANDALONE_REPEAT_COUNT, &comment);
        write_file(&directory.join(SOURCE_FILE), &source)?;
        runner.compile_standalone(&directory.join(SOURCE_FILE))?;

        let mut stored = StoredCase {
            mpi: mpi.name.clone(),
            uses_library: config.library.is_some(),
            settings: config.settings.clone(),
            program: case.program,
        };
        let mut reproduced = stored.run_standalone(&runner, None)?;
        let fails_natively = reproduced.is_some() || !stored.uses_library;
        if reproduced.is_none() {
            reproduced = stored.search_failing_seed(&runner, config.library)?;
        }
        write_file(&directory.join(METADATA_FILE), &serde_json::to_string(&stored)?)?;
        write_file(&directory.join(CONFIG_FILE), &stored.settings.render_config("trace"))?;
        Ok(Failure {
            program_number,
            mpi: stored.mpi,
            seed: reproduced.is_some().then_some(stored.settings.seed),
            violation: reproduced.unwrap_or(violation),
            original_call_count,
            call_count: stored.program.instruction_count(),
            fails_natively,
            directory,
        })
    }
}

/// Compiles the C file in a failure's `directory`, runs it with the stored seed and settings, and
/// returns its first violation. `library` is preloaded only if the failing run preloaded one.
pub fn replay_failure(
    directory: &Path,
    library: Option<&Path>,
    limits: LaunchLimits,
) -> Result<Option<Violation>> {
    let stored = StoredCase::read_from(directory).with_context(|| {
        format!(
            "cannot read {METADATA_FILE} in {}; name a directory that `jitter fuzz` made",
            directory.display()
        )
    })?;
    let runner = Runner::new(MpiInstallation::from_name(&stored.mpi)?, directory, limits)?;
    runner.compile_standalone(&directory.join(SOURCE_FILE))?;
    stored.run_standalone(&runner, library.filter(|_| stored.uses_library))
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { program_number, mpi, violation, original_call_count, call_count, .. } = self;
        writeln!(f, "program {program_number} had an illegal run on {mpi}\n{violation}")?;
        let source = self.directory.join(SOURCE_FILE);
        writeln!(
            f,
            "shrunk from {original_call_count} calls to {call_count}: {}",
            source.display()
        )?;
        if self.fails_natively {
            writeln!(f, "it fails without jitter, so the MPI is at fault")?;
        } else if let Some(seed) = self.seed {
            writeln!(f, "it fails with JITTER_SEED={seed}, and passed without jitter")?;
        } else {
            writeln!(f, "on its own, it passed with {MAX_REPRODUCTION_SEEDS} seeds")?;
        }
        writeln!(f, "to repeat it: jitter fuzz --replay {}", self.directory.display())
    }
}
