//! `shard.json`, and the combined summary of all shards.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jitter_analysis::search::{LaunchOutcome, Plan, Search, SourceCoverage};
use jitter_config::Config;
use serde::{Deserialize, Serialize};

use super::error::SweepError;
use super::options::WORK_DIRECTORY;
use super::shard::Shard;
use super::summary::{FindingGroup, Summary};
use crate::compare::IgnoredValues;
use crate::error::UsageError;
use crate::finding::Finding;
use crate::finding::layout::list_sweep_candidates;
use crate::storage::{
    Launch, LaunchRecord, list_numbered_directories, load_seed, read_json, write_json,
};
use crate::verdict;

const SHARD_FILE: &str = "shard.json";

/// It holds no absolute path, so a shard's directory can be copied to another machine.
#[derive(Serialize, Deserialize)]
struct ShardRecord {
    shard: Shard,
    argv: Vec<String>,
    seconds: f64,
    /// Each finding's directory name, the number of launches that showed it, and whether it is
    /// accepted.
    findings: Vec<(PathBuf, u64, bool)>,
    error: Option<String>,
    #[serde(default)]
    ignored: Vec<IgnoredValues>,
    #[serde(default)]
    not_tested: Vec<String>,
    sources: Option<SourceCoverage>,
}

struct FinishedShard {
    directory: PathBuf,
    record: ShardRecord,
}

/// Records in `directory` the result of one `shard` of the sweep of `argv`.
pub fn save_shard(
    directory: &Path,
    shard: Shard,
    argv: Vec<String>,
    summary: &Summary,
) -> Result<()> {
    let to_entry = |group: &FindingGroup| {
        Some((group.directory.file_name()?.into(), group.launch_count, group.is_accepted))
    };
    let record = ShardRecord {
        shard,
        argv,
        seconds: summary.seconds,
        findings: summary.groups.iter().filter_map(to_entry).collect(),
        error: summary.format_error(),
        ignored: summary.ignored.clone(),
        not_tested: summary.not_tested.clone(),
        sources: Some(summary.coverage.sources.clone()),
    };
    write_json(&directory.join(SHARD_FILE), &record)
}

/// Combines the shards in `directories`, each a sweep or an `--out`. Also returns their command.
pub fn merge_shards(directories: &[PathBuf]) -> Result<(Summary, Vec<String>)> {
    let shards = load_shards(directories)?;
    let first_record = &shards.first().context(SweepError::NoShards)?.record;
    let mut summary = Summary::default();
    let mut search = Search::new(&Config::default(), 0);
    for shard in &shards {
        observe_launches(shard, &mut search, &mut summary)?;
        for &(ref name, launch_count, is_accepted) in &shard.record.findings {
            let directory = shard.directory.join(name);
            let finding = Finding::load(&directory)?;
            merge_group(
                &mut summary.groups,
                FindingGroup { finding, directory, launch_count, is_accepted, minimal_cause: None },
            );
        }
        summary.seconds = summary.seconds.max(shard.record.seconds);
        summary.ignored.extend_from_slice(&shard.record.ignored);
        summary.not_tested.extend_from_slice(&shard.record.not_tested);
    }
    summary.not_tested.sort();
    summary.not_tested.dedup();
    summary.coverage = search.compute_coverage();
    summary.coverage.complete = false;
    summary.coverage.matchings_complete = false;
    // Only the shards know which perturbations their config allowed.
    if let Some(sources) =
        shards.iter().filter_map(|shard| shard.record.sources.clone()).reduce(SourceCoverage::merge)
    {
        summary.coverage.sources = sources;
    }
    summary.error = find_shard_error(&shards, first_record.shard.count).map(Into::into);
    Ok((summary, first_record.argv.clone()))
}

fn load_shards(directories: &[PathBuf]) -> Result<Vec<FinishedShard>> {
    let mut shards: Vec<FinishedShard> = Vec::new();
    for directory in directories.iter().flat_map(|directory| list_sweep_candidates(directory)) {
        let path = directory.join(SHARD_FILE);
        if !path.exists() {
            continue;
        }
        let record: ShardRecord = read_json(&path)?;
        for other in &shards {
            let is_sibling = other.record.argv == record.argv
                && other.record.shard.count == record.shard.count
                && other.record.shard.index != record.shard.index;
            ensure!(is_sibling, UsageError::MixedSweeps(other.directory.clone(), directory));
        }
        shards.push(FinishedShard { directory, record });
    }
    Ok(shards)
}

/// Coverage is recomputed from the launches, because shards may have run the same schedule.
fn observe_launches(
    shard: &FinishedShard,
    search: &mut Search,
    summary: &mut Summary,
) -> Result<()> {
    for directory in
        list_numbered_directories(&shard.directory.join(WORK_DIRECTORY), "launch").into_values()
    {
        let Some(record) = LaunchRecord::load_if_exists(&directory)? else { continue };
        if record.termination.is_external() {
            continue;
        }
        let launch = match Launch::from_record(&directory, &record) {
            Ok(launch) => launch,
            // The shard has reported this error itself.
            Err(_) if shard.record.error.is_some() => continue,
            Err(error) => return Err(error),
        };
        let plan = Plan::unperturbed(load_seed(&directory)?);
        let outcome = if verdict::has_passed(&launch, None) {
            LaunchOutcome::Passed
        } else {
            LaunchOutcome::Failed
        };
        search.observe_launch(&plan, &launch.executions, outcome);
        summary.launch_count += 1;
        summary.totals.add_launch(&launch);
    }
    Ok(())
}

fn find_shard_error(shards: &[FinishedShard], count: u64) -> Option<SweepError> {
    (1..=count).find_map(|index| {
        match shards.iter().find(|shard| shard.record.shard.index == index) {
            Some(shard) => {
                Some(SweepError::ShardFailed { index, count, message: shard.record.error.clone()? })
            }
            None => Some(SweepError::ShardMissing { index, count }),
        }
    })
}

/// Two findings are merged if they have one signature, and name the same perturbations and lines.
fn merge_group(groups: &mut Vec<FindingGroup>, new_group: FindingGroup) {
    let list_locations = |finding: &Finding| -> BTreeSet<String> {
        finding
            .explanation
            .iter()
            .flat_map(|sentence| &sentence.calls)
            .map(|call| call.format_location())
            .collect()
    };
    let is_duplicate = |group: &&mut FindingGroup| {
        group.finding.signature.is_equivalent(&new_group.finding.signature)
            && group.is_accepted == new_group.is_accepted
            && group.finding.perturbations == new_group.finding.perturbations
            && list_locations(&group.finding) == list_locations(&new_group.finding)
    };
    match groups.iter_mut().find(is_duplicate) {
        Some(group) => group.launch_count += new_group.launch_count,
        None => groups.push(new_group),
    }
}
