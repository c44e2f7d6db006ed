//! How one sweep submits its jobs.

use anyhow::{Context, Result, ensure};
use rand::TryRng;
use rand::rngs::SysRng;
use serde::{Deserialize, Serialize};

use crate::error::UsageError;

#[derive(Clone, Serialize, Deserialize)]
pub struct SlurmOptions {
    #[serde(rename = "options")]
    pub(super) sbatch_arguments: Vec<String>,
    /// Jobs are identified by name, because a sweep may be killed before it has learned a job's id.
    #[serde(rename = "name")]
    pub(super) job_name_prefix: String,
}

impl SlurmOptions {
    /// Splits each of `sbatch_options` as a shell would, without expansion.
    pub fn new(sbatch_options: &[String]) -> Result<Self> {
        let mut sbatch_arguments = Vec::new();
        for option in sbatch_options {
            let make_error = || UsageError::UnclosedSbatchQuote(option.clone());
            sbatch_arguments.extend(shlex::split(option).with_context(make_error)?);
        }
        let is_cluster_option =
            |argument: &String| argument.starts_with("-M") || argument.starts_with("--clusters");
        ensure!(!sbatch_arguments.iter().any(is_cluster_option), UsageError::SbatchClusterOption);
        Ok(Self {
            sbatch_arguments,
            job_name_prefix: format!("jitter-{:08x}", SysRng.try_next_u32()?),
        })
    }
}
