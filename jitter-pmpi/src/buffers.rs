//! Reads send buffers: to copy one, or to check that it stays unmodified until its request
//! completes (MPI 4.1, 3.7.2).

use std::hash::BuildHasher;

use jitter_core::backend::BufferFault;
use jitter_mpi_sys::elf::list_objects;
use jitter_mpi_sys::{Buffer, memory};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

/// Their buffers may be mapped, and yet readable only by the MPI.
const DEVICE_RUNTIMES: [&str; 3] = ["libcuda.", "libamdhip64.", "libze_loader."];
/// Only whole elements can be packed, so one may exceed the limit by this factor.
const MAX_ELEMENT_FACTOR: i64 = 16;
const MAX_ELEMENT_BYTES: i64 = 1 << 30;

/// A copy of the data in `buffer`, unless it exceeds `max_bytes` or cannot be packed.
pub fn pack_buffer(buffer: &Buffer, max_bytes: u64) -> Option<Vec<u8>> {
    let count = buffer.count().value;
    // Not every MPI packs from `MPI_BOTTOM`.
    let is_packable = count == 0 || (!buffer.address().is_null() && count <= i32::MAX.into());
    (is_packable && buffer.get_byte_count() <= max_bytes).then(|| {
        let mut packed = Vec::new();
        buffer.pack(&mut packed);
        packed
    })
}

/// The parts of `buffer` that are checked: about `max_bytes`, half from each end.
fn select_parts(buffer: &Buffer, max_bytes: u32) -> Option<SmallVec<Buffer, 2>> {
    let (count, max_bytes) = (buffer.count().value, i64::from(max_bytes));
    if count <= 0 || buffer.address().is_null() || max_bytes == 0 {
        return None;
    }
    let element_size = buffer.datatype().get_size();
    if !(1..=(MAX_ELEMENT_FACTOR * max_bytes).min(MAX_ELEMENT_BYTES)).contains(&element_size) {
        return None;
    }
    let part_count = (max_bytes / 2 / element_size).max(1);
    if count <= 2 * part_count {
        return Some([*buffer].into_iter().collect());
    }
    Some([buffer.slice(0..part_count), buffer.slice(count - part_count..count)].into())
}

fn hash_parts(parts: &[Buffer], scratch: &mut Vec<u8>) -> u64 {
    scratch.clear();
    parts.iter().for_each(|part| part.pack(scratch));
    FxBuildHasher.hash_one(&scratch[..])
}

/// A hash of the checked parts of `buffer`. `None` if it cannot be checked.
pub fn hash_buffer(buffer: &Buffer, max_bytes: u32, scratch: &mut Vec<u8>) -> Option<u64> {
    Some(hash_parts(&select_parts(buffer, max_bytes)?, scratch))
}

fn has_device_runtime() -> bool {
    list_objects()
        .iter()
        .any(|object| DEVICE_RUNTIMES.iter().any(|name| object.has_name_prefix(name)))
}

/// Whether the memory of `parts` is gone. `None` if that cannot be decided.
fn is_unmapped(parts: &[Buffer]) -> Option<bool> {
    let spans: SmallVec<_, 2> = parts.iter().map(Buffer::get_span).collect();
    let ends: SmallVec<_, 4> = spans.iter().flat_map(|span| [span.start, span.end - 1]).collect();
    if !memory::are_readable(&ends)
        && !(ends.iter().all(|&end| memory::is_mapped(end..end + 1)) && has_device_runtime())
    {
        return Some(true);
    }
    // A longer span may have a page that holds neither end. In a gap, that may legally be unmapped.
    for (part, span) in parts.iter().zip(spans) {
        if span.len() > memory::MIN_PAGE_SIZE && !memory::is_mapped(span.clone()) {
            let has_gaps = span.len() as u64 > part.get_byte_count();
            return (!has_gaps).then_some(true);
        }
    }
    Some(false)
}

/// What has happened to `buffer` since it had `hash`, if anything.
pub fn find_buffer_fault(
    buffer: &Buffer,
    hash: u64,
    max_bytes: u32,
    scratch: &mut Vec<u8>,
) -> Option<BufferFault> {
    let parts = select_parts(buffer, max_bytes)?;
    // Asking the kernel takes several times as long as a small message.
    if !memory::is_in_known_region(&buffer.get_span()) && is_unmapped(&parts)? {
        return Some(BufferFault::Freed);
    }
    (hash_parts(&parts, scratch) != hash).then_some(BufferFault::Modified)
}
