//! `jitter task`, which a sweep's Slurm jobs run.

use std::path::PathBuf;

use anyhow::Result;

use crate::executor::slurm::Worker;
use crate::process::{CtrlCAction, install_signal_handlers};
use crate::verdict;

#[derive(clap::Args)]
pub struct Arguments {
    spool_directory: PathBuf,
    /// The request for each task of an array. With none, requests are served as they arrive
    request_ids: Vec<u64>,
}

pub fn run_subcommand(Arguments { spool_directory, request_ids }: Arguments) -> Result<()> {
    install_signal_handlers(CtrlCAction::Interrupt)?;
    let worker = Worker::new(spool_directory, verdict::is_clean_success);
    if request_ids.is_empty() {
        worker.serve_requests()
    } else {
        worker.run_array_task(&request_ids)
    }
}
