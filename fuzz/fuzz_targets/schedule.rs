//! A replay schedule, queried as a rank queries it: the input as a file, and as a file's body.
#![no_main]

use jitter_reader_fuzz as _;
use jitter_trace::{DecisionKind, ReplaySchedule};

fn query_schedule(file: &[u8]) {
    let Ok(mut schedule) = ReplaySchedule::from_bytes(file) else { return };
    for index in (0..16).chain([u64::MAX]) {
        for kind in DecisionKind::ALL {
            if let Some(decision) = schedule.find_decision(kind, index) {
                assert_eq!((decision.kind, decision.index), (kind, index));
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    query_schedule(bytes);
    query_schedule(&[b"JITSCHED", bytes].concat());
});
