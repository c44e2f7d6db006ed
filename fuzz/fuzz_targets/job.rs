//! The traces of a whole job in each version, through the analyses of a sweep and of a replay.
#![no_main]

use std::rc::Rc;

use jitter_analysis::execution::{Execution, RankExecution};
use jitter_analysis::search::{LaunchOutcome, NextAction, Plan, Search};
use jitter_analysis::shrink::ExecutionPair;
use jitter_config::Config;
use jitter_reader_fuzz::{FORMAT_VERSIONS, build_trace};
use jitter_trace::{CommunicatorId, Definition, FormatVersion, Rank, SiteInfo};

/// Separates the records of the ranks in the input.
const RANK_SEPARATOR: u8 = 0xff;
const MAX_RANKS: usize = 4;
const MAX_LAUNCHES: usize = 4;

/// Defines one site and two communicators, so that the fuzzer's events have valid ids to refer to.
fn encode_definitions(version: FormatVersion, member_count: u8) -> Vec<u8> {
    let define_communicator =
        |id| Definition::Communicator { id: CommunicatorId(id), member_count: member_count.into() };
    match version {
        // No encoder writes version 1. Each note is its opcode, its variant and its fields.
        FormatVersion::V1 => {
            [&[1, 1, 0, 0, 0, 0][..], &[1, 2, 0, member_count], &[1, 2, 1, member_count]].concat()
        }
        FormatVersion::V2 => {
            [Definition::Site(SiteInfo::default()), define_communicator(0), define_communicator(1)]
                .iter()
                .flat_map(Definition::to_bytes)
                .collect()
        }
    }
}

fn load_execution(version: FormatVersion, input: &[u8]) -> Option<Execution> {
    let rank_inputs: Vec<_> = input.splitn(MAX_RANKS, |&byte| byte == RANK_SEPARATOR).collect();
    let world_size = rank_inputs.len() as u8;
    let definitions = encode_definitions(version, world_size);
    let load_rank = |(rank, records)| {
        let records = [&definitions[..], records].concat();
        let trace = build_trace(version, Rank(rank), world_size.into(), &records);
        RankExecution::from_trace(&trace[..]).ok()
    };
    Execution::new((0..).zip(rank_inputs).map(load_rank).collect::<Option<_>>()?)
}

fn analyze_jobs(jobs: Rc<[Execution]>) {
    let config = Config::default();
    Plan::from_recording(&jobs, &config).list_divergences(&jobs).count();

    let pair = ExecutionPair { failing: &jobs, passing: &[] };
    pair.build_plan(&pair.compute_cause(), 0);

    let mut search = Search::new(&config, 0);
    for _ in 0..MAX_LAUNCHES {
        let NextAction::Launch(plan) = search.plan_launch() else { break };
        search.observe_launch(&plan, &jobs, LaunchOutcome::Passed);
    }
    let coverage = search.compute_coverage();
    assert!(coverage.alternatives_tried <= coverage.alternatives_seen);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for version in FORMAT_VERSIONS {
        if let Some(execution) = load_execution(version, bytes) {
            analyze_jobs([execution].into());
        }
    }
});
