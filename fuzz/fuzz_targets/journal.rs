//! A journal of either version is rejected, or its failures round-trip through the current format.
#![no_main]

use jitter_reader_fuzz::FORMAT_VERSIONS;
use jitter_trace::FormatVersion;
use jitter_trace::journal::{self, Journal};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for version in FORMAT_VERSIONS {
        let Ok(Journal { failures, .. }) = Journal::from_bytes(bytes, version) else { continue };
        let encoded: Vec<u8> = failures.iter().flat_map(journal::encode_failure).collect();
        assert_eq!(
            Journal::from_bytes(&encoded, FormatVersion::CURRENT).unwrap().failures,
            failures
        );
    }
});
