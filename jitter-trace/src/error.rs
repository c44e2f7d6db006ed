//! The errors of reading a trace or a journal.

use std::io;

use crate::version::FormatVersion;

/// Why a trace or journal cannot be read. The messages follow the name of the file.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// The magic number is missing.
    #[error("it is not a jitter trace")]
    NotATrace,
    /// A newer release wrote the file, with this format version.
    #[error(
        "it has format version {0}, and this jitter reads up to {current}; upgrade jitter",
        current = FormatVersion::CURRENT as u64
    )]
    NewerVersion(u64),
    /// The file ends before its stated length.
    #[error("it is truncated; copy it again, or record it again")]
    Truncated,
    /// The record at or just before this byte offset is invalid.
    #[error("it is corrupt at byte {0}; copy it again, or record it again")]
    Corrupt(u64),
    /// The operating system reported an error.
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for TraceError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ => Self::Io(error),
        }
    }
}
