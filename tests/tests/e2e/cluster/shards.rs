//! `--shard` and `jitter merge`.

use crate::support::sources::{RECV_PAIR_ORDER, STAGGERED};
use crate::support::{Suite, TestContext};

pub fn register(suite: &mut Suite) {
    suite.add(three_merged_shards_cover_as_much_as_one_sweep).on_first_mpi().timing_sensitive();
    suite.add(merge_deduplicates_findings).on_first_mpi();
}

fn three_merged_shards_cover_as_much_as_one_sweep(context: &TestContext) {
    let program = context.mpi.build_program(STAGGERED);
    let sweep = |options: &[&str]| {
        context
            .run_jitter_on(&[&["sweep", "--json", "--runs", "16"], options].concat(), &program)
            .assert_exit_code(0)
    };
    let unsharded = sweep(&[]).parse_json();
    sweep(&["--shard", "1/3"]);
    sweep(&["--shard", "3/3"]);
    context
        .run_jitter(&["merge"])
        .assert_exit_code(3)
        .assert_output_contains("shard 2/3 is missing");
    sweep(&["--shard", "2/3", "--out", "separate"]);
    std::fs::rename(context.resolve_path("separate"), context.resolve_path("moved")).unwrap();
    let merged = context
        .run_jitter(&["merge", "--json", "jitter-out", "moved"])
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(merged["launches"], 22);
    for key in ["racing_sites", "alternatives_tried", "schedules"] {
        let [merged_count, unsharded_count] =
            [&merged, &unsharded].map(|summary| summary["coverage"][key].as_u64().unwrap());
        assert!(merged_count >= unsharded_count, "{key}:\n{unsharded}\n{merged}");
    }
    context
        .run_jitter(&["merge", "moved", "moved"])
        .assert_exit_code(2)
        .assert_output_contains("different sweeps");
}

fn merge_deduplicates_findings(context: &TestContext) {
    let program = context.mpi.build_program(RECV_PAIR_ORDER);
    for shard in ["1/2", "2/2"] {
        context
            .run_jitter_on(&["sweep", "--no-shrink", "--shard", shard], &program)
            .assert_exit_code(1);
    }
    let merged = context
        .run_jitter(&["merge", "--json"])
        .assert_exit_code(1)
        .assert_output_contains("recv_pair_order.c:23")
        .parse_json();
    assert_eq!(merged["findings"].as_array().unwrap().len(), 1, "{merged}");
    assert_eq!(merged["findings"][0]["count"], 2);
    context
        .run_jitter_on(&["sweep", "--shard", "0/2"], &program)
        .assert_exit_code(2)
        .assert_output_contains("from 1 to N");
}
