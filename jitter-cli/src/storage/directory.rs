//! Numbered and temporary directories.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use tempfile::TempDir;

#[derive(Debug, thiserror::Error)]
enum DirectoryError {
    #[error("cannot write in {0}; choose another directory")]
    NotWritable(PathBuf),
    #[error("cannot make a temporary directory")]
    NoTemporaryDirectory,
}

/// Creates `parent/prefix-N`, where N is above that of every existing one.
pub fn create_numbered_directory(parent: &Path, prefix: &str) -> Result<PathBuf> {
    let make_context = || DirectoryError::NotWritable(parent.into());
    fs::create_dir_all(parent).with_context(make_context)?;
    let mut number = list_numbered_directories(parent, prefix).into_keys().last().unwrap_or(0);
    loop {
        number += 1;
        let directory = parent.join(format!("{prefix}-{number}"));
        match fs::create_dir(&directory) {
            // Another process has taken this number.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            result => return result.map(|()| directory).with_context(make_context),
        }
    }
}

/// The directories `parent/prefix-N`, by N.
pub fn list_numbered_directories(parent: &Path, prefix: &str) -> BTreeMap<u64, PathBuf> {
    let parse_entry = |entry: fs::DirEntry| {
        let number =
            entry.file_name().to_str()?.strip_prefix(prefix)?.strip_prefix('-')?.parse().ok()?;
        Some((number, entry.path()))
    };
    fs::read_dir(parent).into_iter().flatten().flatten().filter_map(parse_entry).collect()
}

/// A directory for launches that are not kept. It is in `working_directory` if that is writable,
/// because ranks on other nodes must reach it.
pub fn create_scratch_directory(working_directory: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".jitter-");
    builder
        .tempdir_in(working_directory)
        .or_else(|_| builder.tempdir())
        .context(DirectoryError::NoTemporaryDirectory)
}

pub fn copy_recursively(source: &Path, destination: &Path) -> io::Result<()> {
    if !source.is_dir() {
        return fs::copy(source, destination).map(drop);
    }
    fs::create_dir(destination)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        copy_recursively(&entry.path(), &destination.join(entry.file_name()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_directory_follows_the_numerically_highest() {
        let parent = tempfile::tempdir().unwrap();
        for name in ["sweep-2", "sweep-10", "sweep-x", "sweeps-20"] {
            fs::create_dir(parent.path().join(name)).unwrap();
        }
        let directory = create_numbered_directory(parent.path(), "sweep").unwrap();
        assert_eq!(directory, parent.path().join("sweep-11"));
        assert!(list_numbered_directories(parent.path(), "sweep").into_keys().eq([2, 10, 11]));
    }
}
