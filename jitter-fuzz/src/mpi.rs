//! An installed MPI: its compiler wrapper and its launcher.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MpiFamily {
    OpenMpi,
    /// MPICH and its derivatives, which launch through Hydra.
    Mpich,
    Other,
}

impl MpiFamily {
    fn from_launcher_version(version: &str) -> Self {
        if version.contains("Open MPI") || version.contains("OpenRTE") {
            Self::OpenMpi
        } else if version.contains("HYDRA") || version.contains("Intel") {
            Self::Mpich
        } else {
            Self::Other
        }
    }
}

/// The launcher of a named MPI cannot be run.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot run {} for the MPI `{name}`; name an MPI by the suffix of its mpirun, \
     or by the directory that contains bin/mpirun",
    launcher.display()
)]
pub struct MpiNotFoundError {
    name: String,
    launcher: PathBuf,
    source: std::io::Error,
}

/// An installed MPI.
#[derive(Clone, Debug)]
pub struct MpiInstallation {
    pub(crate) name: String,
    pub(crate) family: MpiFamily,
    compiler: PathBuf,
    launcher: PathBuf,
}

impl MpiInstallation {
    /// The name that selects `mpicc` and `mpirun` without a suffix.
    pub const DEFAULT_NAME: &str = "default";

    /// `name` is a suffix, as `mpich` in `mpicc.mpich`, or the directory that contains `bin/mpicc`.
    pub fn from_name(name: &str) -> Result<Self, MpiNotFoundError> {
        let get_tool_path = |tool: &str| match name {
            Self::DEFAULT_NAME => PathBuf::from(tool),
            directory if directory.contains('/') => Path::new(directory).join("bin").join(tool),
            suffix => PathBuf::from(format!("{tool}.{suffix}")),
        };
        let name = name.to_owned();
        let launcher = get_tool_path("mpirun");
        match Command::new(&launcher).arg("--version").output() {
            Ok(output) => Ok(Self {
                name,
                family: MpiFamily::from_launcher_version(&String::from_utf8_lossy(&output.stdout)),
                compiler: get_tool_path("mpicc"),
                launcher,
            }),
            Err(source) => Err(MpiNotFoundError { name, launcher, source }),
        }
    }

    pub(crate) fn compile_sources(&self, sources: &[&Path], executable: &Path) -> Result<()> {
        let output = Command::new(&self.compiler)
            .args(["-O1", "-g", "-Wall", "-Wextra"])
            .args(sources)
            .args(["-ldl", "-o"])
            .arg(executable)
            .output()
            .with_context(|| format!("cannot run {}", self.compiler.display()))?;
        ensure!(
            output.status.success(),
            "{} failed on {}:\n{}",
            self.compiler.display(),
            sources[0].display(),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }

    /// Returns the start of a command line that launches `rank_count` ranks.
    pub(crate) fn build_launcher_prefix(&self, rank_count: usize) -> Vec<OsString> {
        let mut arguments =
            vec![self.launcher.clone().into(), "-n".into(), rank_count.to_string().into()];
        if self.family == MpiFamily::OpenMpi {
            arguments.extend(
                ["--oversubscribe", "--allow-run-as-root", "--bind-to", "none"].map(Into::into),
            );
        }
        arguments
    }
}
