//! What the fuzz targets share: a heap limit, and valid headers for arbitrary records.

use std::alloc::System;

use jitter_trace::{FormatVersion, HeaderField, Rank, RankHeader};

/// Inputs have a few kilobytes, so a target that needs more than this has a bug. libFuzzer's own
/// limit on allocations works only with a sanitizer.
const MAX_HEAP_BYTES: usize = 64 << 20;

#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, MAX_HEAP_BYTES);

/// Every format version that the readers accept.
pub const FORMAT_VERSIONS: [FormatVersion; 2] = [FormatVersion::V1, FormatVersion::V2];

/// A trace of `version` with a valid header, so that the fuzzer's bytes reach the record decoders.
pub fn build_trace(version: FormatVersion, rank: Rank, world_size: u32, records: &[u8]) -> Vec<u8> {
    let header = RankHeader::default();
    header.initialize(rank, world_size);
    header.set(HeaderField::Version, version as u64);
    header.set(HeaderField::RecordBytes, records.len() as u64);
    [&header.to_bytes(), records].concat()
}
