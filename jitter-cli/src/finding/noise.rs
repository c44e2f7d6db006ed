//! The trials that distinguish a difference in output from noise.

use std::time::Duration;

use anyhow::Result;
use jitter_analysis::execution::RankExecution;
use jitter_analysis::search::{Plan, build_schedule};
use jitter_config::{Config, ConfigDuration, SlowdownConfig};
use jitter_trace::{Perturbation, PerturbationSet};

use super::case::FailureCase;
use super::evidence::{Evidence, TrialKind};
use super::reproducer::{Reproducer, plan_replay};
use crate::compare::Comparison;
use crate::storage::Launch;
use crate::verdict::{self, FailureSignature};

/// A pause of this length changes a timing that is printed to a tenth of a second.
const MIN_PAUSE_SECONDS: f64 = 0.15;
/// A slowdown adds this base plus a multiple of the launch's own time to each rank.
const SLOWDOWN_BASE_SECONDS: f64 = 2.0;
const SLOWDOWN_FACTOR: f64 = 4.0;
const MAX_PAUSES_PER_SITE: u32 = 64;
/// Multiplies the default send delays in a delayed trial.
const DELAY_SCALE: u32 = 100;
/// A difference needs this many further samples of each schedule.
const MIN_SAMPLES: u32 = 2;
/// A file is appended to if this many consecutive launches of one schedule extend it.
const APPEND_TRIAL_COUNT: u32 = 2;

/// How a trial changes the timing of its schedule.
#[derive(Clone, Copy, PartialEq)]
enum Timing {
    Undelayed,
    Delayed,
    SlowedDown,
}

/// The cheap trials come first, since they show most noise.
const TRIALS: [(TrialKind, Timing); 10] = [
    (TrialKind::Control, Timing::Delayed),
    (TrialKind::Replay, Timing::Delayed),
    (TrialKind::Control, Timing::Undelayed),
    (TrialKind::Replay, Timing::Undelayed),
    (TrialKind::Control, Timing::SlowedDown),
    (TrialKind::Replay, Timing::Undelayed),
    (TrialKind::Control, Timing::Undelayed),
    (TrialKind::Replay, Timing::Undelayed),
    (TrialKind::Replay, Timing::Undelayed),
    (TrialKind::Control, Timing::Undelayed),
];

pub enum DifferenceVerdict {
    Noise,
    /// The difference is real, or one of the trials failed outright.
    Failure(Box<FailureCase>),
    /// The schedules could not be repeated often enough to decide.
    Unverified,
}

/// Repeats the schedules of `launch` and `passing` with other timing, to learn which output varies
/// under one schedule. `comparison` keeps what is learned.
pub fn verify_difference(
    reproducer: &Reproducer,
    comparison: &mut Comparison,
    launch: &Launch,
    passing: &Launch,
) -> Result<DifferenceVerdict> {
    detect_appended_files(reproducer, comparison, launch, passing)?;
    let mut samples = comparison.read_output(launch)?;
    let mut evidence = Evidence::default();
    let mut trials = TRIALS.into_iter();
    let difference = loop {
        let Some(difference) = comparison.compare_samples(comparison.reference(), &samples) else {
            comparison.extend_reference(&samples);
            return Ok(DifferenceVerdict::Noise);
        };
        let Some((kind, timing)) = trials.next() else { break difference };
        let original = if kind == TrialKind::Control { passing } else { launch };
        let plan = plan_trial(
            original,
            &reproducer.base_config,
            kind,
            timing,
            launch.seconds.max(passing.seconds),
        )?;
        let Some(trial) = reproducer.run_trial(&plan)? else {
            return Ok(DifferenceVerdict::Unverified);
        };
        if let Some(signature) = verdict::classify_launch(&trial, Some(passing), None)? {
            return Ok(DifferenceVerdict::Failure(
                FailureCase::new(signature, trial, Some(passing)).into(),
            ));
        }
        if verdict::has_passed(&trial, Some(passing)) {
            let output = comparison.read_output(&trial)?;
            let expected =
                if kind == TrialKind::Control { comparison.reference() } else { &samples };
            // The output of a trial that diverged is no sample of the schedule.
            let has_diverged = plan.list_divergences(&trial.executions).next().is_some();
            if !has_diverged || comparison.compare_samples(expected, &output).is_none() {
                match kind {
                    TrialKind::Control => comparison.extend_reference(&output),
                    TrialKind::Replay => samples.merge_samples(&output),
                }
                evidence.get_rate_mut(kind).record_trial(kind == TrialKind::Replay);
            }
        }
        trial.remove_files();
    };
    if evidence.replays.trials.min(evidence.controls.trials) < MIN_SAMPLES {
        return Ok(DifferenceVerdict::Unverified);
    }
    let case = FailureCase::new(
        FailureSignature::from_difference(&difference),
        launch.clone(),
        Some(passing),
    );
    Ok(DifferenceVerdict::Failure(FailureCase { evidence, ..case }.into()))
}

/// Marks the files that `launch` extended, and that repeats of `passing` extend too.
fn detect_appended_files(
    reproducer: &Reproducer,
    comparison: &mut Comparison,
    launch: &Launch,
    passing: &Launch,
) -> Result<()> {
    let mut files = comparison.list_extended_files(launch);
    for _ in 0..APPEND_TRIAL_COUNT {
        if files.is_empty() {
            break;
        }
        let Some(trial) = reproducer.run_trial(&plan_replay(passing)?)? else { return Ok(()) };
        files = &files & &comparison.list_extended_files(&trial);
        trial.remove_files();
    }
    if files.is_empty() { Ok(()) } else { comparison.mark_appended(files, passing) }
}

fn plan_trial(
    original: &Launch,
    config: &Config,
    kind: TrialKind,
    timing: Timing,
    launch_seconds: f64,
) -> Result<Plan> {
    let mut plan = Plan { delay_scale: 0, ..plan_replay(original)? };
    match timing {
        Timing::Undelayed => {}
        Timing::Delayed => {
            let skew = PerturbationSet::from_iter([Perturbation::Skew])
                .intersection(PerturbationSet::allowed_by(config));
            plan.perturbations = plan.perturbations.union(skew);
            plan.delay_scale = DELAY_SCALE;
        }
        Timing::SlowedDown => plan.slowdown = Some(plan_slowdown(original, launch_seconds)),
    }
    // The number of misses of a poll depends on timing, so a printed count of them is noise too.
    if kind == TrialKind::Control && timing != Timing::SlowedDown {
        plan.forced = build_schedule(&original.executions, |_, _, trace| trace.force_picks());
    }
    Ok(plan)
}

/// The estimated number of calls from each site of `trace`.
fn estimate_call_counts(trace: &RankExecution) -> Vec<u32> {
    let mut counts = vec![0; trace.sites.len()];
    for operation in &trace.operations {
        counts[operation.site.as_usize()] += 1;
    }
    // A site without operations is a wait, which is called about as often as the busiest site.
    let max_count = counts.iter().copied().max().unwrap_or(0).max(1);
    counts.into_iter().map(|count| if count == 0 { max_count } else { count }).collect()
}

/// Spreads the added time over as many calls of each site as it suffices for.
fn plan_slowdown(launch: &Launch, launch_seconds: f64) -> SlowdownConfig {
    let added_seconds = SLOWDOWN_BASE_SECONDS + SLOWDOWN_FACTOR * launch_seconds;
    let call_counts: Vec<Vec<u32>> =
        launch.enumerate_ranks().map(|(_, trace)| estimate_call_counts(trace)).collect();
    let count_pauses = |calls_per_site: u32| {
        let pause_counts = call_counts
            .iter()
            .map(|counts| counts.iter().map(|&count| count.min(calls_per_site)).sum::<u32>());
        f64::from(pause_counts.max().unwrap_or(0).max(1))
    };
    let calls_per_site = (1..=MAX_PAUSES_PER_SITE)
        .take_while(|&calls_per_site| {
            count_pauses(calls_per_site) * MIN_PAUSE_SECONDS <= added_seconds
        })
        .last()
        .unwrap_or(1);
    let pause_seconds =
        (added_seconds / count_pauses(calls_per_site)).min(launch_seconds.max(MIN_PAUSE_SECONDS));
    SlowdownConfig {
        pause: ConfigDuration(Duration::from_secs_f64(pause_seconds)),
        calls_per_site,
        duration: ConfigDuration(Duration::from_secs_f64(added_seconds + launch_seconds)),
    }
}
