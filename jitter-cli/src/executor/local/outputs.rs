//! Copies what a launch wrote to a compared file. The user's file is only read.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::error::FileError;

const MAX_FILE_SIZE: u64 = 256 << 20;
/// The resolution of timestamps on file systems that store no fraction of a second.
const COARSE_RESOLUTION: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
enum OutputError {
    #[error("cannot compare {0}")]
    NotComparable(PathBuf),
    #[error("it is over 256 MiB; compare a checksum of it")]
    TooLarge,
}

/// Changes whenever the file is written.
#[derive(PartialEq)]
struct FileVersion {
    inode: u64,
    length: u64,
    change_time: (i64, i64),
}

impl From<&Metadata> for FileVersion {
    fn from(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            length: metadata.len(),
            change_time: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// `None` if there is no file. Opening it also makes NFS refresh its cached attributes.
fn read_file(path: &Path) -> Result<Option<(Metadata, Vec<u8>)>> {
    let read_content = || {
        let metadata = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?.metadata()?,
        };
        ensure!(metadata.len() <= MAX_FILE_SIZE, OutputError::TooLarge);
        Ok(Some((metadata, fs::read(path)?)))
    };
    read_content().with_context(|| OutputError::NotComparable(path.into()))
}

/// A compared file as it was before a launch.
pub struct OutputSnapshot {
    path: PathBuf,
    /// Its version and the hash of its content, if it existed.
    previous: Option<(FileVersion, u64)>,
}

impl OutputSnapshot {
    pub fn from_file(path: PathBuf) -> Result<Self> {
        let Some((metadata, bytes)) = read_file(&path)? else {
            return Ok(Self { path, previous: None });
        };
        // Wait until the next write is certain to change a coarse timestamp.
        if metadata.ctime_nsec() == 0 {
            let age = metadata.modified()?.elapsed().unwrap_or_default();
            std::thread::sleep(COARSE_RESOLUTION.saturating_sub(age));
        }
        Ok(Self { path, previous: Some((FileVersion::from(&metadata), hash_bytes(&bytes))) })
    }

    /// Copies the file to `destination` if the launch has written it. Returns the length of the
    /// previous content if the file has grown and still starts with that, else 0.
    pub fn save_if_written(self, destination: &Path) -> Result<u64> {
        let Some((metadata, bytes)) = read_file(&self.path)? else { return Ok(0) };
        if self
            .previous
            .as_ref()
            .is_some_and(|(version, _)| *version == FileVersion::from(&metadata))
        {
            return Ok(0);
        }
        fs::write(destination, &bytes).with_context(|| FileError::Write(destination.into()))?;
        let Some((FileVersion { length, .. }, hash)) = self.previous else { return Ok(0) };
        let is_extended =
            length < bytes.len() as u64 && hash_bytes(&bytes[..length as usize]) == hash;
        Ok(if is_extended { length } else { 0 })
    }
}
