//! Measures how many of a small program's legal matchings `jitter sweep` reaches.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::codegen::render_standalone_source;
use crate::generate::TestCase;
use crate::options::FuzzOptions;
use crate::oracle::{Matching, Model, check_launch};
use crate::profile::Profile;
use crate::program::Program;
use crate::runner::{Executable, Runner, write_file};

const MIN_MATCHINGS: usize = 2;
const MAX_MATCHINGS: usize = 50;
/// The number of programs to generate in search of one whose matchings are within those bounds.
const MAX_GENERATION_ATTEMPTS: usize = 10_000;
/// A sweep's launch budget for each legal matching.
const LAUNCHES_PER_MATCHING: usize = 2;
/// The fraction of all legal matchings that the sweeps must reach.
const MIN_REACHED_FRACTION: f64 = 0.99;

/// The result of one sweep of one program.
#[derive(Debug, Serialize)]
pub struct SweepResult {
    /// The program's number, from 1.
    #[serde(rename = "program")]
    pub program_number: usize,
    /// The name of the MPI.
    pub mpi: String,
    /// The number of matchings that the oracle enumerates.
    #[serde(rename = "legal")]
    pub legal_count: usize,
    /// The number of legal matchings that occurred in some launch.
    #[serde(rename = "reached")]
    pub reached_count: usize,
    /// The number of launches that the sweep made.
    #[serde(rename = "launches")]
    pub launch_count: usize,
    /// Whether the sweep reported that it had run every matching.
    pub claimed_complete: bool,
    /// Describes a false claim of completeness, an illegal run, or a finding in a correct program.
    pub fault: Option<String>,
    /// The program's C file, written after a fault or a missed matching.
    pub source: Option<PathBuf>,
}

/// The results of all sweeps, which `--json` prints.
#[derive(Debug, Serialize)]
pub struct ReachReport {
    /// The seed of the programs.
    pub seed: u64,
    /// One entry for each program and MPI.
    pub sweeps: Vec<SweepResult>,
}

/// The fields of `jitter sweep --json` that are checked.
#[derive(Deserialize)]
struct SweepOutput {
    launches: usize,
    coverage: SweepCoverage,
    findings: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct SweepCoverage {
    matchings_complete: bool,
}

/// A program with all of its legal matchings.
struct EnumeratedProgram {
    number: usize,
    program: Program,
    legal_matchings: Vec<Matching>,
}

/// Sweeps programs that have 2 to 50 legal matchings, and calls `on_progress` after each sweep.
pub fn measure_reach(
    options: &FuzzOptions,
    jitter_executable: &Path,
    mut on_progress: impl FnMut(&SweepResult),
) -> Result<ReachReport> {
    let runners = options.create_runners()?;
    let mut rng = Pcg64::seed_from_u64(options.seed);
    let mut sweeps = Vec::new();
    for number in 1..=options.program_count {
        let enumerated = generate_small_program(number, &options.profile, &mut rng)?;
        for runner in &runners {
            let result = run_sweep(options, jitter_executable, runner, &enumerated)?;
            on_progress(&result);
            sweeps.push(result);
        }
    }
    Ok(ReachReport { seed: options.seed, sweeps })
}

fn generate_small_program(
    number: usize,
    profile: &Profile,
    rng: &mut impl Rng,
) -> Result<EnumeratedProgram> {
    for _ in 0..MAX_GENERATION_ATTEMPTS {
        let rank_count = rng.random_range(profile.rank_count_range());
        let program = TestCase::generate(profile, rank_count, rng)?.program;
        let legal_matchings = Model::new(&program).enumerate_matchings(MAX_MATCHINGS + 1);
        if (MIN_MATCHINGS..=MAX_MATCHINGS).contains(&legal_matchings.len()) {
            return Ok(EnumeratedProgram { number, program, legal_matchings });
        }
    }
    bail!("the profile gives no program with {MIN_MATCHINGS} to {MAX_MATCHINGS} legal matchings")
}

fn run_sweep(
    options: &FuzzOptions,
    jitter_executable: &Path,
    runner: &Runner,
    EnumeratedProgram { number, program, legal_matchings }: &EnumeratedProgram,
) -> Result<SweepResult> {
    let rank_count = program.rank_count();
    let launch_directory = runner.prepare_launch_directory(&[program])?;
    let output = Command::new(jitter_executable)
        .args(["sweep", "--json", "--no-shrink", "--runs"])
        .arg((LAUNCHES_PER_MATCHING * legal_matchings.len()).to_string())
        .arg("--out")
        .arg(launch_directory.join("sweep"))
        .arg("--")
        .args(runner.build_command_line(Executable::Interpreter, rank_count, Vec::new()))
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", jitter_executable.display()))?;
    options.limits.check_interrupt()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let sweep: SweepOutput = serde_json::from_slice(&output.stdout)
        .with_context(|| format!("the sweep gave no report:\n{stderr}"))?;

    let mut reached = BTreeSet::new();
    let mut fault = None;
    // The launches append to the same logs, so they read as one launch that repeats the program.
    for result in check_launch(&vec![program; sweep.launches], runner.read_logs(rank_count)?) {
        match result.verdict {
            Ok(matching) => _ = reached.insert(matching),
            Err(violation) => fault = Some(violation.to_string()),
        }
    }
    let missed: Vec<_> =
        legal_matchings.iter().filter(|matching| !reached.contains(matching)).collect();
    if !sweep.findings.is_empty() {
        fault = Some(format!("the sweep reported a finding:\n{stderr}"));
    } else if sweep.coverage.matchings_complete && !missed.is_empty() {
        fault = Some("the sweep claimed complete coverage".into());
    }

    let mut source = None;
    if fault.is_some() || !missed.is_empty() {
        let path = options.output_directory.join(format!("reach-{}-{number}.c", options.seed));
        let comment =
            format!("For {rank_count} ranks. Missed matchings, as receive: message\n{missed:?}");
        write_file(&path, &render_standalone_source(program, 1, &comment))?;
        source = Some(path);
    }
    Ok(SweepResult {
        program_number: *number,
        mpi: runner.mpi.name.clone(),
        legal_count: legal_matchings.len(),
        reached_count: legal_matchings.len() - missed.len(),
        launch_count: sweep.launches,
        claimed_complete: sweep.coverage.matchings_complete,
        fault,
        source,
    })
}

impl ReachReport {
    /// Whether the sweeps reached 99% of the matchings without a fault.
    pub fn is_success(&self) -> bool {
        self.compute_reached_fraction() >= MIN_REACHED_FRACTION
            && self.sweeps.iter().all(|sweep| sweep.fault.is_none())
    }

    fn compute_reached_fraction(&self) -> f64 {
        self.sum_by(|sweep| sweep.reached_count) as f64
            / self.sum_by(|sweep| sweep.legal_count) as f64
    }

    fn sum_by(&self, get_count: impl Fn(&SweepResult) -> usize) -> usize {
        self.sweeps.iter().map(get_count).sum()
    }
}

impl fmt::Display for SweepResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { program_number, mpi, legal_count, reached_count, launch_count, .. } = self;
        write!(
            f,
            "program {program_number} on {mpi}: \
             {reached_count} of {legal_count} matchings in {launch_count} launches"
        )?;
        if self.claimed_complete {
            write!(f, ", claimed complete")?;
        }
        if let Some(source) = &self.source {
            write!(f, " ({})", source.display())?;
        }
        if let Some(fault) = &self.fault {
            write!(f, "\n  {fault}")?;
        }
        Ok(())
    }
}

impl fmt::Display for ReachReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "{} sweeps reached {} of {} legal matchings ({:.1}%) in {} launches (seed {})\n\
             {} claimed complete coverage; {} had a fault",
            self.sweeps.len(),
            self.sum_by(|sweep| sweep.reached_count),
            self.sum_by(|sweep| sweep.legal_count),
            100.0 * self.compute_reached_fraction(),
            self.sum_by(|sweep| sweep.launch_count),
            self.seed,
            self.sum_by(|sweep| sweep.claimed_complete.into()),
            self.sum_by(|sweep| sweep.fault.is_some().into()),
        )
    }
}
