//! Makes a sandbox's shared mappings private: the MPI's, the program's and jitter's own.
//!
//! They can be huge, so they are only made read-only, and a chunk is copied on its first write.

use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use super::report::record_denied_access;
use super::system::check_status;

/// The unit of copying, which is a multiple of every page size in use.
const CHUNK_BYTES: usize = 64 << 10;

static PROTECTED_MAPPINGS: OnceLock<Vec<Range<usize>>> = OnceLock::new();

/// Write-protects every writable shared mapping except the one that starts at `exempt_address`.
pub fn protect_shared_mappings(exempt_address: usize) -> io::Result<()> {
    let maps = std::fs::read("/proc/self/maps")?;
    let mappings = (String::from_utf8_lossy(&maps).lines())
        .filter_map(parse_writable_shared_mapping)
        .filter(|mapping| mapping.start != exempt_address)
        .collect();
    for mapping in PROTECTED_MAPPINGS.get_or_init(|| mappings) {
        // SAFETY: a later write faults, and is retried after `make_chunk_private`.
        check_status(unsafe {
            libc::mprotect(mapping.start as *mut c_void, mapping.len(), libc::PROT_READ)
        })?;
    }
    Ok(())
}

fn parse_writable_shared_mapping(maps_line: &str) -> Option<Range<usize>> {
    let (addresses, permissions) = maps_line.split_once(' ')?;
    let [_, b'w', _, b's', ..] = permissions.as_bytes() else { return None };
    let (start, end) = addresses.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

fn get_protected_mappings() -> &'static [Range<usize>] {
    PROTECTED_MAPPINGS.get().map_or(&[], Vec::as_slice)
}

fn find_chunk_start(mapping: &Range<usize>, address: usize) -> usize {
    address - (address - mapping.start) % CHUNK_BYTES
}

/// Handles a write fault. Returns whether the write to `address` can now be retried.
pub fn make_chunk_private(address: usize) -> bool {
    let Some(mapping) = get_protected_mappings().iter().find(|mapping| mapping.contains(&address))
    else {
        return false;
    };
    let start = find_chunk_start(mapping, address);
    let is_copied = replace_with_private_copy(start, CHUNK_BYTES.min(mapping.end - start));
    if !is_copied {
        record_denied_access();
    }
    is_copied
}

/// Uses raw system calls, because MPIs hook libc's `mmap` and `mremap`.
fn replace_with_private_copy(start: usize, length: usize) -> bool {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let map_flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let remap_flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
    // SAFETY: part of a protected mapping is replaced by a copy of itself.
    unsafe {
        let copy = libc::syscall(
            libc::SYS_mmap,
            0_usize,
            length,
            protection,
            map_flags,
            -1_isize,
            0_usize,
        );
        if copy == -1 {
            return false;
        }
        // A page past the end of its file cannot be read, and this call then stops without a signal.
        let [destination, source] = [copy as usize, start]
            .map(|address| libc::iovec { iov_base: address as *mut c_void, iov_len: length });
        if libc::process_vm_readv(libc::getpid(), &destination, 1, &source, 1, 0) < 0 {
            (copy as *mut u8).copy_from_nonoverlapping(start as *const u8, length);
        }
        libc::syscall(libc::SYS_mremap, copy, length, length, remap_flags as usize, start) != -1
    }
}

/// Makes the protected parts of `buffer` private. The kernel does not fault on them as the
/// program's own code does: a system call would fail with `EFAULT`.
pub fn make_range_private(buffer: Range<usize>) {
    for mapping in get_protected_mappings() {
        let overlap = buffer.start.max(mapping.start)..buffer.end.min(mapping.end);
        if !overlap.is_empty() {
            for chunk_start in
                (find_chunk_start(mapping, overlap.start)..overlap.end).step_by(CHUNK_BYTES)
            {
                make_chunk_private(chunk_start);
            }
        }
    }
}
