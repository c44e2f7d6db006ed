//! Runs generated programs on one or more MPIs, until a run is illegal.

use std::fmt;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde::Serialize;

use crate::failure::{Failure, IllegalRun};
use crate::feature::FeatureCounts;
use crate::generate::TestCase;
use crate::options::FuzzOptions;
use crate::oracle::{Model, Rule, RunResult, Violation};
use crate::runner::{Executable, LaunchConfig, Runner};
use crate::settings::LaunchSettings;

/// A program with at least this many legal matchings is counted as racy.
const RACY_MATCHING_COUNT: usize = 6;
/// The programs of a batch share their settings, so a short campaign uses smaller batches.
const TARGET_BATCH_COUNT: usize = 20;
const MIN_BATCH_SIZE: usize = 50;
const MAX_BATCH_SIZE: usize = 250;

/// The result of a campaign, which `--json` prints.
#[derive(Debug, Default, Serialize)]
pub struct CampaignReport {
    /// The campaign's seed.
    pub seed: u64,
    /// The names of the MPIs.
    pub mpis: Vec<String>,
    /// Programs that passed on every MPI.
    #[serde(rename = "programs")]
    pub passed_count: usize,
    /// Passed programs that have six or more legal matchings.
    #[serde(rename = "with_six_matchings")]
    pub racy_count: usize,
    /// Launches, excluding those that shrank a failure.
    #[serde(rename = "launches")]
    pub launch_count: usize,
    /// Runs whose schedule-independent results were compared with those of a reference run.
    #[serde(rename = "compared")]
    pub compared_count: usize,
    /// Compared runs whose matching differed from that of the reference run.
    #[serde(rename = "matched_differently")]
    pub different_matching_count: usize,
    /// The duration of the campaign.
    #[serde(rename = "seconds")]
    pub elapsed_seconds: f64,
    /// How often the programs used each feature.
    pub features: FeatureCounts,
    /// The illegal run that ended the campaign.
    pub failure: Option<Failure>,
}

/// Calls `on_progress` after each batch. An error means that testing was impossible; an illegal
/// run is reported in [`CampaignReport::failure`].
pub fn run_campaign(
    options: &FuzzOptions,
    mut on_progress: impl FnMut(&CampaignReport),
) -> Result<CampaignReport> {
    let start_time = Instant::now();
    let runners = options.create_runners()?;
    let mpis = options.mpis.iter().map(|mpi| mpi.name.clone()).collect();
    let mut report = CampaignReport { seed: options.seed, mpis, ..CampaignReport::default() };
    let mut rng = Pcg64::seed_from_u64(options.seed);
    let batch_size =
        (options.program_count / TARGET_BATCH_COUNT).clamp(MIN_BATCH_SIZE, MAX_BATCH_SIZE);
    while report.passed_count < options.program_count && report.failure.is_none() {
        let settings_seed = rng.random();
        let rank_count = rng.random_range(options.profile.rank_count_range());
        let cases = (0..batch_size.min(options.program_count - report.passed_count))
            .map(|_| TestCase::generate(&options.profile, rank_count, &mut rng))
            .collect::<Result<Vec<_>>>()?;
        let passed_count = run_batch(options, &runners, &cases, settings_seed, &mut report)?;
        cases[..passed_count].iter().for_each(|case| report.record_pass(case));
        report.elapsed_seconds = start_time.elapsed().as_secs_f64();
        on_progress(&report);
    }
    Ok(report)
}

/// Runs `cases` in every configuration, and returns how many precede the first failure.
fn run_batch(
    options: &FuzzOptions,
    runners: &[Runner],
    cases: &[TestCase],
    settings_seed: u64,
    report: &mut CampaignReport,
) -> Result<usize> {
    let programs: Vec<_> = cases.iter().map(|case| &case.program).collect();
    let libraries: &[Option<&Path>] = match options.library.as_deref() {
        Some(library) if options.compare_with_native => &[None, Some(library)],
        library => &[library],
    };
    let mut reference_results: Option<Vec<RunResult>> = None;
    for runner in runners {
        let settings =
            &LaunchSettings::sample(runner.mpi.family, &mut Pcg64::seed_from_u64(settings_seed));
        for &library in libraries {
            let config = LaunchConfig { settings, library };
            let results = runner.run_programs(Executable::Interpreter, &programs, config)?;
            report.launch_count += 1;
            for (index, result) in results.iter().enumerate() {
                let reference = reference_results.as_ref().map(|results| &results[index]);
                if let Err(violation) = report.check_result(result, reference) {
                    let illegal_run = IllegalRun {
                        program_number: report.passed_count + index + 1,
                        mpi: &runner.mpi,
                        config,
                        case: cases[index].clone(),
                        violation,
                    };
                    report.failure = Some(illegal_run.shrink_and_store(options)?);
                    return Ok(index);
                }
            }
            reference_results.get_or_insert(results);
        }
    }
    Ok(cases.len())
}

impl CampaignReport {
    fn record_pass(&mut self, case: &TestCase) {
        let matchings = Model::new(&case.program).enumerate_matchings(RACY_MATCHING_COUNT);
        self.passed_count += 1;
        self.racy_count += usize::from(matchings.len() == RACY_MATCHING_COUNT);
        self.features.merge(&case.feature_counts);
    }

    /// Checks that `result` is legal and agrees with `reference`, and counts the comparison.
    fn check_result(
        &mut self,
        result: &RunResult,
        reference: Option<&RunResult>,
    ) -> Result<(), Violation> {
        let matching = result.verdict.as_ref().map_err(Violation::clone)?;
        let Some(reference) = reference else { return Ok(()) };
        self.compared_count += 1;
        if reference.verdict.as_ref().ok() != Some(matching) {
            self.different_matching_count += 1;
        }
        if result.invariant_results != reference.invariant_results {
            let detail = format!(
                "the ranks' results are {:?}, but were {:?} in the first run",
                result.invariant_results, reference.invariant_results
            );
            return Err(Violation { rule: Rule::Disagreement, detail });
        }
        Ok(())
    }
}

impl fmt::Display for CampaignReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (table, keys) in &self.features.0 {
            let counts: Vec<_> = keys.iter().map(|(key, count)| format!("{key} {count}")).collect();
            writeln!(f, "{table:>17}: {}", counts.join(", "))?;
        }
        let Self { seed, passed_count, racy_count, launch_count, elapsed_seconds, .. } = self;
        writeln!(
            f,
            "{passed_count} programs passed on {} \
             (seed {seed}, {launch_count} launches, {elapsed_seconds:.0} s)\n\
             {racy_count} of them have {RACY_MATCHING_COUNT} or more legal matchings",
            self.mpis.join(", ")
        )?;
        if self.compared_count > 0 {
            writeln!(
                f,
                "{} runs agreed with another run; {} of them matched differently",
                self.compared_count, self.different_matching_count
            )?;
        }
        if let Some(failure) = &self.failure {
            write!(f, "\n{failure}")?;
        }
        Ok(())
    }
}
