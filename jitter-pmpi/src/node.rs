//! Maps the memory that the ranks of a node share.
#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use jitter_core::quiescence::{MAX_SLOTS, NodeSharedState, NodeView, RankSlot};
use jitter_invivo::Mailbox;
use jitter_trace::Rank;
use memmap2::MmapOptions;

/// A [`NodeSharedState`], the slots, and a [`Mailbox`], in which this rank has taken a slot.
pub struct SharedSegment {
    shared: &'static NodeSharedState,
    slots: *const RankSlot,
    slot_index: usize,
    pub mailbox: Option<&'static Mailbox>,
    path: Option<PathBuf>,
}

/// Ensures that a write to this range of a mapped file cannot raise SIGBUS on a full disk. Unlike
/// the system call, glibc's function also works on a file system without `fallocate`.
pub fn reserve_file_range(file: &File, offset: usize, length: usize) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as i64, length as i64) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

fn get_slot_offset(slot_index: usize) -> usize {
    size_of::<NodeSharedState>() + slot_index * size_of::<RankSlot>()
}

impl SharedSegment {
    /// Joins the ranks that see the same `/dev/shm`. If that fails, the rank is a node of its own.
    pub fn join(job_id: u128, rank: Rank, world_size: u32, needs_mailbox: bool) -> Self {
        let max_slots = (world_size as usize).min(MAX_SLOTS);
        let segment = Self::open_shared(job_id, max_slots, needs_mailbox)
            .unwrap_or_else(|_| Self::new_private());
        // SAFETY: this rank's slot is mapped and reserved.
        unsafe { &*segment.slots.add(segment.slot_index) }.set_owner(rank, std::process::id());
        segment
    }

    fn new_private() -> Self {
        let shared = Box::leak(Box::<NodeSharedState>::default());
        shared.slot_count.store(1, Release);
        Self { shared, slots: Box::leak(Box::default()), slot_index: 0, mailbox: None, path: None }
    }

    fn open_shared(job_id: u128, max_slots: usize, needs_mailbox: bool) -> io::Result<Self> {
        let path = PathBuf::from(format!("/dev/shm/jitter-{job_id:032x}"));
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let file = options.open(&path)?;
        if file.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        reserve_file_range(&file, 0, get_slot_offset(0))
            .inspect_err(|_| _ = std::fs::remove_file(&path))?;
        let mailbox_offset = get_slot_offset(max_slots);
        let mapping =
            MmapOptions::new().len(mailbox_offset + size_of::<Mailbox>()).map_raw(&file)?;
        let start = Box::leak(Box::new(mapping)).as_ptr();
        let has_mailbox = needs_mailbox
            && reserve_file_range(&file, mailbox_offset, size_of::<Mailbox>()).is_ok();
        // SAFETY: the mapping is page-aligned and never unmapped, and all three types consist of
        // atomics, for which zeroes are valid.
        let (shared, slots, mailbox) = unsafe {
            let mailbox = has_mailbox.then(|| &*start.add(mailbox_offset).cast());
            (&*start.cast::<NodeSharedState>(), start.add(get_slot_offset(0)).cast(), mailbox)
        };
        loop {
            let slot_count = shared.slot_count.load(Acquire);
            let slot_index = slot_count as usize;
            if slot_index == max_slots {
                return Err(io::ErrorKind::StorageFull.into());
            }
            reserve_file_range(&file, get_slot_offset(slot_index), size_of::<RankSlot>())?;
            if shared
                .slot_count
                .compare_exchange(slot_count, slot_count + 1, AcqRel, Acquire)
                .is_ok()
            {
                return Ok(Self { shared, slots, slot_index, mailbox, path: Some(path) });
            }
        }
    }

    /// Removes the segment's name, so that no kill can leave it behind.
    pub fn unlink_file(&self) {
        if let Some(path) = &self.path {
            _ = std::fs::remove_file(path);
        }
    }

    /// The node, once every rank of the job has joined.
    pub fn to_view(&self) -> NodeView {
        let slot_count = self.shared.slot_count.load(Acquire) as usize;
        // SAFETY: each rank reserved its slot before it incremented the count.
        let slots = unsafe { std::slice::from_raw_parts(self.slots, slot_count) };
        NodeView { shared: self.shared, slots, slot_index: self.slot_index }
    }
}

/// Whether `rank_count` ranks outnumber the processors that they have between them.
pub fn is_oversubscribed(rank_count: usize) -> bool {
    let allowed_count =
        rustix::thread::sched_getaffinity(None).map_or(0, |set| set.count() as usize);
    // SAFETY: it has no precondition.
    let online_count = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as usize;
    // That a rank is bound to one processor says nothing of where the others are.
    rank_count > if allowed_count > 1 { allowed_count } else { online_count }
}
