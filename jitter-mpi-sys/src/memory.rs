//! Whether this process can read an address, found without touching it.

use std::ops::Range;
use std::sync::LazyLock;

use procfs::process::{MMapPath, Process};
use smallvec::SmallVec;

use crate::elf::list_objects;

/// No supported system has smaller pages.
pub const MIN_PAGE_SIZE: usize = 4096;

/// The memory whose bounds are known without a system call.
struct KnownRegions {
    /// The program's segments and the main thread's stack, which are never unmapped.
    permanent: Vec<Range<usize>>,
    /// The heap ends at the current program break.
    heap_start: Option<usize>,
}

static KNOWN_REGIONS: LazyLock<KnownRegions> = LazyLock::new(|| {
    let mut permanent: Vec<_> = list_objects()[0].list_segment_ranges().collect();
    let mut heap_start = None;
    for map in Process::myself().and_then(|process| process.maps()).into_iter().flatten() {
        let range = map.address.0 as usize..map.address.1 as usize;
        match map.pathname {
            MMapPath::Stack => permanent.push(range),
            MMapPath::Heap => _ = heap_start.get_or_insert(range.start),
            _ => {}
        }
    }
    KnownRegions { permanent, heap_start }
});

/// Whether `range` is in the heap, the main stack or the program's segments. It makes no system
/// call after the first use. Other memory may be mapped too: see [`is_mapped`].
pub fn is_in_known_region(range: &Range<usize>) -> bool {
    let contains = |region: &Range<usize>| region.start <= range.start && range.end <= region.end;
    // SAFETY: an increment of 0 only reads the program break.
    let get_heap = |start| start..unsafe { libc::sbrk(0) } as usize;
    let regions = &*KNOWN_REGIONS;
    regions.permanent.iter().any(contains)
        || regions.heap_start.is_some_and(|start| contains(&get_heap(start)))
}

/// Whether this process has memory at every address of `range`.
pub fn is_mapped(range: Range<usize>) -> bool {
    let start = range.start & !(rustix::param::page_size() - 1);
    // SAFETY: `msync` with `MS_ASYNC` only checks the range.
    unsafe { rustix::mm::msync(start as _, range.end - start, rustix::mm::MsyncFlags::ASYNC) }
        .is_ok()
}

/// Whether reading the byte at each of up to four `addresses` would succeed.
pub fn are_readable(addresses: &[usize]) -> bool {
    let mut bytes = [0_u8; 4];
    let to_vector =
        |address: usize, iov_len| libc::iovec { iov_base: address as *mut libc::c_void, iov_len };
    let local = to_vector(bytes.as_mut_ptr() as usize, bytes.len());
    let remote: SmallVec<_, 4> = addresses.iter().map(|&address| to_vector(address, 1)).collect();
    // SAFETY: the kernel validates `remote`, and writes only to `bytes`.
    let count = unsafe {
        libc::process_vm_readv(libc::getpid(), &local, 1, remote.as_ptr(), remote.len() as _, 0)
    };
    match (count, std::io::Error::last_os_error().raw_os_error()) {
        // Some containers refuse the call.
        (-1, Some(libc::EPERM | libc::ENOSYS)) => {
            addresses.iter().all(|&address| is_mapped(address..address + 1))
        }
        _ => count == addresses.len() as isize,
    }
}

#[cfg(test)]
mod tests {
    use memmap2::MmapMut;

    use super::*;

    fn get_range(bytes: &[u8]) -> Range<usize> {
        bytes.as_ptr() as usize..bytes.as_ptr() as usize + bytes.len()
    }

    #[test]
    fn a_static_is_in_a_known_region() {
        static BYTES: [u8; 64] = [1; 64];
        assert!(is_in_known_region(&get_range(&BYTES)));
    }

    #[test]
    fn a_mapping_is_readable_but_not_in_a_known_region() {
        let mapping = MmapMut::map_anon(2 * MIN_PAGE_SIZE).unwrap();
        let range = get_range(&mapping);
        assert!(!is_in_known_region(&range));
        assert!(are_readable(&[range.start, range.end - 1]) && is_mapped(range));
    }

    #[test]
    fn the_heap_ends_at_the_program_break() {
        let start = KNOWN_REGIONS.heap_start.unwrap();
        assert!(is_in_known_region(&(start..start + 8)));
        assert!(!is_in_known_region(&(start..start + (1 << 36))));
    }
}
