//! `jitter init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use jitter_config::{DEFAULT_FILE, TEMPLATE};

use crate::console::{log, print_stdout};
use crate::error::{FileError, UsageError};

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write, or - for stdout
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
}

pub fn run_subcommand(Arguments { file: path }: Arguments) -> Result<()> {
    if path.as_os_str() == "-" {
        print_stdout(TEMPLATE.trim_end());
        return Ok(());
    }
    match File::create_new(&path).and_then(|mut file| file.write_all(TEMPLATE.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(UsageError::ConfigExists(path))
        }
        result => result.with_context(|| FileError::Write(path.clone()))?,
    }
    log!("wrote {}", path.display());
    Ok(())
}
