//! `jitter probe`: replaces the user's program, and reports whether the layer reached its rank.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, ensure};
use jitter_config::{CONFIG_VAR, get_rank_config_path};
use jitter_trace::HOST_NAME_FILE;
use serde::{Deserialize, Serialize};

use super::error::DoctorError;
use super::mpi_library::{MpiLibrary, initialize_and_finalize, is_mpi_init_defined};
use crate::console::print_stdout;

/// Precedes a report on its line, to which a launcher may prepend its own labels.
const REPORT_PREFIX: &str = "jitter-probe ";

/// Why the layer cannot work in a rank.
#[derive(PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum RankProblem {
    #[error("{0} cannot be loaded; install jitter where every node sees it")]
    LibraryNotLoaded(String),
    #[error("the launcher drops {CONFIG_VAR}; make it pass that on")]
    ConfigVariableDropped,
    #[error(
        "the launcher drops LD_PRELOAD; make it pass that on \
         (Open MPI: -x LD_PRELOAD; Hydra: -genvall; srun: --export=ALL)"
    )]
    PreloadDropped,
    #[error("the working directory is not shared; work in one that every node sees")]
    DirectoryNotShared,
}

/// One rank's report. It is sent through stdout, which needs no shared file system.
#[derive(Serialize, Deserialize)]
pub struct RankReport {
    pub host: String,
    pub problem: Option<RankProblem>,
}

pub fn parse_reports(stdout: &[u8]) -> Vec<RankReport> {
    let parse_line = |line: &str| serde_json::from_str(line.split_once(REPORT_PREFIX)?.1).ok();
    String::from_utf8_lossy(stdout).lines().filter_map(parse_line).collect()
}

fn find_problem() -> Option<RankProblem> {
    // This executable links no MPI, so only the layer can define the symbol.
    if !is_mpi_init_defined() {
        let preload = std::env::var("LD_PRELOAD").unwrap_or_default();
        return Some(match preload.split([':', ' ']).find(|entry| entry.contains("jitter")) {
            Some(entry) => RankProblem::LibraryNotLoaded(entry.into()),
            None => RankProblem::PreloadDropped,
        });
    }
    match get_rank_config_path() {
        None => Some(RankProblem::ConfigVariableDropped),
        Some(path) if !path.exists() => Some(RankProblem::DirectoryNotShared),
        Some(_) => None,
    }
}

/// Without `libraries`, prints this rank's report. Otherwise loads them (the program's tools and
/// then its MPI), and initializes and finalizes that MPI as the program would.
pub fn run_probe(libraries: &[PathBuf]) -> Result<()> {
    match libraries.last() {
        None => print_report(),
        Some(mpi_path) => start_mpi(libraries, mpi_path),
    }
}

fn print_report() -> Result<()> {
    let host = fs::read_to_string(HOST_NAME_FILE).unwrap_or_default().trim().into();
    let report = serde_json::to_string(&RankReport { host, problem: find_problem() })?;
    print_stdout(&format!("{REPORT_PREFIX}{report}"));
    // Hydra dies of SIGPIPE if rank 0 exits before the end of its input has been forwarded.
    if std::env::var_os("PMI_RANK").is_some_and(|rank| rank == "0") {
        io::copy(&mut io::stdin(), &mut io::sink())?;
    }
    Ok(())
}

fn start_mpi(libraries: &[PathBuf], mpi_path: &Path) -> Result<()> {
    for library in libraries {
        MpiLibrary::open(library)?;
    }
    ensure!(initialize_and_finalize()?, DoctorError::InitFailed(mpi_path.into()));
    Ok(())
}
