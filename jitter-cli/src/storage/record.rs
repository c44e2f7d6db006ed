//! `launch.json`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::json::{read_json, write_json};
use crate::termination::Termination;

const RECORD_FILE: &str = "launch.json";

/// What is needed to run the user's command again. The environment is excluded, because it holds
/// secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandSpec {
    pub argv: Vec<String>,
    #[serde(rename = "cwd")]
    pub working_directory: PathBuf,
    /// The file that is its standard input.
    pub stdin: Option<PathBuf>,
    /// Whether jitter preloads the library. If not, the command loads it by other means.
    pub preload: bool,
    /// A shell command that runs before each launch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
}

impl CommandSpec {
    /// `argv` in `working_directory`, with the library preloaded.
    pub fn new(argv: Vec<String>, working_directory: PathBuf) -> Self {
        Self { argv, working_directory, stdin: None, preload: true, setup: None }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchRecord {
    pub command: CommandSpec,
    #[serde(rename = "ending")]
    pub termination: Termination,
    pub seconds: f64,
    /// For each compared file, its previous length if the launch only appended to it, else 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub append_offsets: Vec<u64>,
}

impl LaunchRecord {
    pub fn new(command: CommandSpec, termination: Termination) -> Self {
        Self { command, termination, seconds: 0.0, append_offsets: Vec::new() }
    }

    pub fn save(&self, directory: &Path) -> Result<()> {
        write_json(&directory.join(RECORD_FILE), self)
    }

    pub fn load(directory: &Path) -> Result<Self> {
        read_json(&directory.join(RECORD_FILE))
    }

    /// `None` for a trace from a bare preload, or for a launch that has not finished.
    pub fn load_if_exists(directory: &Path) -> Result<Option<Self>> {
        directory.join(RECORD_FILE).exists().then(|| Self::load(directory)).transpose()
    }
}
