//! A rank's journal: its [`CheckFailure`]s, in the format version of its trace.
//!
//! The journal is a separate file because checks fail on any thread, and after `MPI_Finalize`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::codec::{Cursor, DecodeError, Record, decode_record, encode_check_failure, version1};
use crate::definition::CheckFailure;
use crate::error::TraceError;
use crate::file_names::format_journal_file_name;
use crate::ids::Rank;
use crate::version::FormatVersion;

/// The content of a journal.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Journal {
    /// The failures, oldest first. A trace that reached its limit may lack some of their sites.
    pub failures: Vec<CheckFailure>,
    /// The number of records that only a newer release can decode.
    pub skipped_record_count: u64,
}

/// The path of the journal of `rank`. The file exists only if a check failed.
pub fn get_path(job_directory: &Path, rank: Rank) -> PathBuf {
    job_directory.join(format_journal_file_name(rank))
}

/// The bytes that `failure` adds to a journal of the current version.
pub fn encode_failure(failure: &CheckFailure) -> Vec<u8> {
    encode_check_failure(failure)
}

/// Appends `failures` to the journal at `path` in one write, creating the file if necessary.
pub fn append_failures(path: &Path, failures: &[CheckFailure]) -> io::Result<()> {
    let bytes: Vec<u8> = failures.iter().flat_map(encode_failure).collect();
    File::options().append(true).create(true).open(path)?.write_all(&bytes)
}

impl Journal {
    /// Reads the journal at `path`. A missing file is an empty journal.
    pub fn from_file(path: &Path, version: FormatVersion) -> Result<Self, TraceError> {
        match std::fs::read(path) {
            Ok(bytes) => Self::from_bytes(&bytes, version),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error.into()),
        }
    }

    /// Parses a journal whose trace has `version`.
    pub fn from_bytes(bytes: &[u8], version: FormatVersion) -> Result<Self, TraceError> {
        let mut journal = Self::default();
        let mut cursor = Cursor::new(bytes);
        while !cursor.is_empty() {
            let offset = (bytes.len() - cursor.len()) as u64;
            let record = match version {
                FormatVersion::V1 => version1::decode_journal_record(&mut cursor),
                FormatVersion::V2 => decode_record(&mut cursor, &mut Default::default()),
            };
            match record {
                Ok(Record::CheckFailure(failure)) => journal.failures.push(*failure),
                Ok(Record::Skipped(_)) => journal.skipped_record_count += 1,
                Err(DecodeError::UnexpectedEnd) => return Err(TraceError::Truncated),
                Ok(_) | Err(DecodeError::Invalid) => return Err(TraceError::Corrupt(offset)),
            }
        }
        Ok(journal)
    }
}
