//! One rank's trace: the input as a file, and as the records after a header of each version.
#![no_main]

use jitter_reader_fuzz::{FORMAT_VERSIONS, build_trace};
use jitter_trace::{Rank, TraceReader};

fn read_trace(file: &[u8]) {
    let Ok(mut reader) = TraceReader::new(file) else { return };
    if let Some(call) = reader.header().get_blocked_call() {
        call.format_envelope();
    }
    let mut previous_offset = reader.offset();
    while let Ok(Some(_)) = reader.read_record() {
        assert!(previous_offset < reader.offset(), "a record must consume input");
        previous_offset = reader.offset();
    }
    assert!(reader.offset() <= file.len() as u64);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    read_trace(bytes);
    for version in FORMAT_VERSIONS {
        read_trace(&build_trace(version, Rank(0), 1, bytes));
    }
});
