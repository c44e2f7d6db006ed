//! A directory on the shared file system. The sweep writes request N as `N.order`, and a worker
//! writes the response as `N.outcome`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jitter_analysis::execution::JobIndex;
use jitter_config::Config;
use jitter_trace::{ForcedDecision, Rank};
use serde::{Deserialize, Serialize};

use super::error::SlurmError;
use crate::error::FileError;
use crate::executor::interface::{LaunchRequest, LaunchRunner};
use crate::executor::options::LaunchOptions;
use crate::storage::{LaunchRecord, read_json, write_json};

const REQUEST_EXTENSION: &str = "order";
const RESPONSE_EXTENSION: &str = "outcome";

pub type RequestId = u64;

/// The stored form of a [`LaunchRequest`].
#[derive(Serialize, Deserialize)]
pub struct StoredRequest {
    #[serde(rename = "launcher")]
    options: LaunchOptions,
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    #[serde(rename = "settings")]
    config_toml: String,
    /// By job index and rank. JSON has no maps with such keys.
    #[serde(rename = "forced")]
    schedule: Vec<((JobIndex, Rank), Vec<ForcedDecision>)>,
}

impl StoredRequest {
    fn new(request: LaunchRequest) -> Result<Self> {
        Ok(Self {
            options: request.options.clone(),
            directory: std::path::absolute(request.directory)?,
            config_toml: request.config.to_toml()?,
            schedule: request.schedule.clone().into_iter().collect(),
        })
    }

    /// Runs the launch, replacing the files of any interrupted attempt.
    pub fn execute_with(self, runner: &dyn LaunchRunner) -> Result<LaunchRecord> {
        let _ = fs::remove_dir_all(&self.directory);
        let request = LaunchRequest {
            options: &self.options,
            directory: &self.directory,
            config: &Config::parse("the request's settings", &self.config_toml)?,
            schedule: &self.schedule.into_iter().collect(),
        };
        runner.run_launch(request, &|| false)
    }
}

/// The top level of both kinds of file.
#[derive(Serialize, Deserialize)]
struct Message<T> {
    body: T,
}

/// A request of `None` is a ping, and its response is `None` too.
#[derive(Clone)]
pub struct Spool {
    pub directory: PathBuf,
}

impl Spool {
    pub fn create(directory: &Path) -> Result<Self> {
        fs::create_dir_all(directory).with_context(|| FileError::Write(directory.into()))?;
        Ok(Self { directory: std::path::absolute(directory)? })
    }

    fn get_path(&self, id: RequestId, extension: &str) -> PathBuf {
        self.directory.join(format!("{id}.{extension}"))
    }

    /// Lists the directory, because NFS caches failed lookups of single files.
    fn list_ids(&self, extension: &str) -> Result<BTreeSet<RequestId>> {
        let entries = fs::read_dir(&self.directory)
            .with_context(|| FileError::Read(self.directory.clone()))?;
        let parse_id = |entry: fs::DirEntry| {
            entry.file_name().to_str()?.strip_suffix(extension)?.strip_suffix('.')?.parse().ok()
        };
        Ok(entries.flatten().filter_map(parse_id).collect())
    }

    /// The requests that have a response.
    pub fn list_completed(&self) -> Result<BTreeSet<RequestId>> {
        self.list_ids(RESPONSE_EXTENSION)
    }

    /// The requests that have no response.
    pub fn list_pending(&self) -> Result<BTreeSet<RequestId>> {
        Ok(&self.list_ids(REQUEST_EXTENSION)? - &self.list_completed()?)
    }

    /// A resumed sweep overwrites its earlier request, which may name another library.
    pub fn write_request(&self, id: RequestId, request: Option<LaunchRequest>) -> Result<()> {
        let body = request.map(StoredRequest::new).transpose()?;
        write_json(&self.get_path(id, REQUEST_EXTENSION), &Message { body })
    }

    pub fn read_request(&self, id: RequestId) -> Result<Option<StoredRequest>> {
        Ok(read_json::<Message<_>>(&self.get_path(id, REQUEST_EXTENSION))?.body)
    }

    pub fn write_response(
        &self,
        id: RequestId,
        response: Result<Option<LaunchRecord>>,
    ) -> Result<()> {
        let body = response.map_err(|error| format!("{error:#}"));
        write_json(&self.get_path(id, RESPONSE_EXTENSION), &Message { body })
    }

    /// An error response is removed when it is read, so that a resumed sweep retries that launch.
    pub fn read_response(&self, id: RequestId) -> Result<Option<LaunchRecord>> {
        let path = self.get_path(id, RESPONSE_EXTENSION);
        read_json::<Message<Result<_, String>>>(&path)?.body.map_err(|message| {
            let _ = fs::remove_file(&path);
            SlurmError::Remote(message).into()
        })
    }
}
