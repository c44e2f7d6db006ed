//! What the launches of one command share.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::timeout::{Timeout, WatchdogOptions};
use crate::library::find_library;
use crate::process::StdioMode;
use crate::storage::CommandSpec;

/// Stored in `sweep.json` and in Slurm requests.
#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchOptions {
    pub command: CommandSpec,
    #[serde(rename = "terminal")]
    pub stdio_mode: StdioMode,
    #[serde(rename = "limit")]
    pub timeout: Timeout,
    #[serde(default, rename = "limits")]
    pub watchdog: WatchdogOptions,
    /// Files that the command writes, of which each launch keeps a copy.
    #[serde(rename = "outputs")]
    pub output_files: Vec<PathBuf>,
    /// Whether several launches run at once from this process.
    #[serde(skip)]
    pub is_concurrent: bool,
    /// The library to preload.
    pub(super) library: Option<PathBuf>,
}

impl LaunchOptions {
    pub fn new(command: CommandSpec, stdio_mode: StdioMode) -> Result<Self> {
        let mut options = Self {
            command,
            stdio_mode,
            timeout: Timeout::None,
            watchdog: WatchdogOptions::default(),
            output_files: Vec::new(),
            is_concurrent: false,
            library: None,
        };
        options.locate_library()?;
        Ok(options)
    }

    /// Selects the library of this installation. Stored options may name that of an earlier one.
    pub fn locate_library(&mut self) -> Result<()> {
        self.library = self.command.preload.then(find_library).transpose()?;
        Ok(())
    }
}
