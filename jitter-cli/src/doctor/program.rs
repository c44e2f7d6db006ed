//! The user's program in a launcher's command line.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use object::{Object, ObjectSymbol};

use super::error::DoctorError;
use super::search_path::{find_executable, get_file_name};
use crate::executable::Executable;

/// Commands that run the command in their arguments.
const WRAPPERS: [&str; 9] =
    ["env", "nice", "nohup", "numactl", "stdbuf", "taskset", "time", "timeout", "hwloc-bind"];
const SET_ID_BITS: u32 = 0o6000;

/// An argument that may be the program.
pub struct Program {
    pub argument_index: usize,
    pub path: PathBuf,
    /// `None` for a script.
    executable: Option<Executable>,
}

impl Program {
    /// The arguments that may be the program, in order. Only a launch shows which of them the
    /// launcher runs: `--map-by node` also names an executable.
    pub fn list_candidates(argv: &[String]) -> Vec<Self> {
        let inspect_argument = |(argument_index, argument): (usize, &String)| {
            let path = find_executable(argument)?;
            Some(Self { argument_index, executable: Executable::inspect_file(&path), path })
        };
        let mut candidates: Vec<Self> =
            argv.iter().enumerate().filter_map(inspect_argument).collect();
        candidates.retain(|candidate| {
            let is_wrapper = WRAPPERS.contains(&get_file_name(&candidate.path));
            candidate.is_mpi_program() || (candidate.argument_index > 0 && !is_wrapper)
        });
        // What precedes an MPI program is an option's value, or a script that starts the program.
        candidates.drain(..candidates.iter().position(Self::is_mpi_program).unwrap_or(0));
        candidates
    }

    /// Whether the file itself shows it. Open MPI's launcher, at index 0, may link the library too.
    pub fn is_mpi_program(&self) -> bool {
        self.executable.as_ref().is_some_and(|executable| executable.references_mpi_init)
            || (self.argument_index > 0 && self.get_mpi_library().is_some())
    }

    pub fn get_mpi_library(&self) -> Option<&Path> {
        self.executable.as_ref()?.mpi_library.as_deref()
    }

    /// The PMPI tools that it links ahead of its MPI.
    pub fn list_tools(&self) -> Vec<PathBuf> {
        let libraries =
            self.executable.iter().flat_map(|executable| &executable.libraries_before_mpi);
        libraries.filter(|library| defines_mpi_init(library)).cloned().collect()
    }

    /// Fails if a preload cannot intercept its MPI calls.
    pub fn check_preloadable(&self) -> Result<()> {
        let is_static = self.executable.as_ref().is_some_and(|executable| executable.is_static);
        ensure!(!is_static, DoctorError::StaticProgram(self.path.clone()));
        let mode = self.path.metadata()?.permissions().mode();
        ensure!(mode & SET_ID_BITS == 0, DoctorError::PrivilegedProgram(self.path.clone()));
        Ok(())
    }
}

fn defines_mpi_init(library: &Path) -> bool {
    let bytes = std::fs::read(library).unwrap_or_default();
    let is_init = |symbol: object::Symbol| {
        symbol.is_definition() && matches!(symbol.name(), Ok("MPI_Init" | "PMPI_Init"))
    };
    object::File::parse(&*bytes).is_ok_and(|file| file.dynamic_symbols().any(is_init))
}
