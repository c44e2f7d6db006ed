//! Replaces a sandbox's open files. It shares each one's position with the rank, so even a read
//! through an inherited descriptor would affect the program.

use std::fs::{DirEntry, File};
use std::io;
use std::os::fd::{AsRawFd, RawFd};

use super::system::check_status;

/// Reopens readable files and directories read-only, at the same position. Every other descriptor
/// becomes `/dev/null`. Returns the reopened descriptors that were writable.
pub fn replace_descriptors() -> io::Result<Vec<RawFd>> {
    let parse_descriptor =
        |entry: io::Result<DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
    let descriptors: Vec<RawFd> =
        std::fs::read_dir("/proc/self/fd")?.filter_map(parse_descriptor).collect();
    // This gets the descriptor that the listing had, so the loop replaces it with itself.
    let null_device = File::options().read(true).write(true).open("/dev/null")?;
    let mut downgraded_descriptors = Vec::new();
    for descriptor in descriptors {
        // SAFETY: the call takes no pointer.
        let access_mode = unsafe { libc::fcntl(descriptor, libc::F_GETFL) } & libc::O_ACCMODE;
        let reopened =
            if access_mode == libc::O_WRONLY { None } else { reopen_read_only(descriptor) };
        if reopened.is_some() && access_mode == libc::O_RDWR {
            downgraded_descriptors.push(descriptor);
        }
        let replacement = reopened.as_ref().unwrap_or(&null_device);
        // SAFETY: `descriptor` stays open under its number.
        check_status(unsafe { libc::dup2(replacement.as_raw_fd(), descriptor) })?;
    }
    Ok(downgraded_descriptors)
}

/// `None` unless `descriptor` is a regular file or a directory that can be opened.
fn reopen_read_only(descriptor: RawFd) -> Option<File> {
    // SAFETY: zeroes are a valid `stat`, which the call fills in.
    let file_type = unsafe {
        let mut metadata: libc::stat = std::mem::zeroed();
        check_status(libc::fstat(descriptor, &mut metadata)).ok()?;
        metadata.st_mode & libc::S_IFMT
    };
    if !matches!(file_type, libc::S_IFREG | libc::S_IFDIR) {
        return None;
    }
    let file = File::open(format!("/proc/self/fd/{descriptor}")).ok()?;
    // SAFETY: the calls take no pointer.
    unsafe {
        libc::lseek(file.as_raw_fd(), libc::lseek(descriptor, 0, libc::SEEK_CUR), libc::SEEK_SET)
    };
    Some(file)
}
