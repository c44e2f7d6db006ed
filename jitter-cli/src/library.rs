//! Locates `libjitter.so`.

use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const LIBRARY_FILE: &str = "libjitter.so";
/// Empty, except after `cargo install`.
static EMBEDDED_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libjitter.so"));

#[derive(Debug, thiserror::Error)]
enum LibraryError {
    #[error("JITTER_LIB names {0:?}")]
    InvalidOverride(PathBuf),
    #[error(
        "{LIBRARY_FILE} is not in {0} or ../lib; run `cargo build --release`, or set JITTER_LIB"
    )]
    NotFound(PathBuf),
    #[error("cannot write {LIBRARY_FILE} in {0} or ~/.local/lib; set JITTER_LIB")]
    NotExtracted(PathBuf),
}

/// `JITTER_LIB`, else the embedded copy, else the file beside this executable or in `../lib`.
pub fn find_library() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("JITTER_LIB").filter(|path| !path.is_empty()) {
        return fs::canonicalize(&path).context(LibraryError::InvalidOverride(path.into()));
    }
    let executable = std::env::current_exe()?;
    let directory = executable.parent().unwrap_or(&executable);
    if !EMBEDDED_LIBRARY.is_empty() {
        return extract_library(directory.parent().unwrap_or(directory));
    }
    [directory, &directory.join("../lib")]
        .iter()
        .find_map(|candidate| candidate.join(LIBRARY_FILE).canonicalize().ok())
        .with_context(|| LibraryError::NotFound(directory.into()))
}

/// Writes the embedded library under the installation `prefix`, or else under the home directory.
/// Compute nodes share those, while temporary and cache directories are often node-local.
fn extract_library(prefix: &Path) -> Result<PathBuf> {
    // Each build has its own directory, so an upgrade changes no file that a running job has
    // mapped.
    let mut hasher = DefaultHasher::new();
    hasher.write(EMBEDDED_LIBRARY);
    let subdirectory = format!("lib/jitter/{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish());
    let directory = prefix.join(&subdirectory);
    let mut result = write_library(&directory);
    if result.is_err()
        && let Some(home) = std::env::home_dir()
    {
        result = write_library(&home.join(".local").join(subdirectory));
    }
    result.context(LibraryError::NotExtracted(directory))
}

fn write_library(directory: &Path) -> io::Result<PathBuf> {
    let path = directory.join(LIBRARY_FILE);
    if !fs::read(&path).is_ok_and(|bytes| bytes == EMBEDDED_LIBRARY) {
        fs::create_dir_all(directory)?;
        let permissions = Permissions::from_mode(0o755);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(directory)?;
        file.write_all(EMBEDDED_LIBRARY)?;
        file.persist(&path)?;
    }
    path.canonicalize()
}
