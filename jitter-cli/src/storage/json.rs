//! JSON files with a format version.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::error::FileError;

const FORMAT_VERSION: u64 = 1;

#[derive(Debug, thiserror::Error)]
enum JsonError {
    #[error("it is truncated or corrupt")]
    Malformed,
    #[error(
        "it has format version {0}, and this jitter reads up to {FORMAT_VERSION}; upgrade jitter"
    )]
    NewerVersion(u64),
    #[error("it is corrupt")]
    InvalidContent,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

/// Replaces the file at `path` atomically.
pub fn write_json(path: &Path, content: &impl Serialize) -> Result<()> {
    let temporary_path = path.with_extension("new");
    let text = serde_json::to_string_pretty(&Versioned { version: FORMAT_VERSION, content })?;
    fs::write(&temporary_path, text + "\n")
        .and_then(|()| fs::rename(&temporary_path, path))
        .with_context(|| FileError::Write(path.into()))
}

/// Reads what [`write_json`] wrote, in this release or an earlier one.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let make_context = || FileError::Read(path.into());
    parse_json(&fs::read(path).with_context(make_context)?).with_context(make_context)
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let Versioned::<IgnoredAny> { version, .. } =
        serde_json::from_slice(bytes).context(JsonError::Malformed)?;
    ensure!(version <= FORMAT_VERSION, JsonError::NewerVersion(version));
    Ok(serde_json::from_slice::<Versioned<T>>(bytes).context(JsonError::InvalidContent)?.content)
}
