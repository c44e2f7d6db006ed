//! An MPI launcher on this machine.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::search_path::{find_executable, get_file_name};

/// Any other launcher may be a script that takes `--version` for a program.
const KNOWN_LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "srun", "orterun", "prterun"];
/// The sonames of the MPI libraries: Open MPI's, then those of the MPICH family.
const SONAMES: [&str; 3] = ["libmpi.so.40", "libmpi.so.12", "libmpich.so.12"];
const LIBRARY_DIRECTORIES: [&str; 3] = ["lib", "lib64", "lib/release"];

#[derive(Clone, Copy)]
enum MpiFamily {
    OpenMpi,
    Mpich,
    Unknown,
}

pub struct MpiLauncher {
    path: PathBuf,
    family: MpiFamily,
    /// Empty if unknown.
    version: String,
}

impl MpiLauncher {
    pub fn from_name(name: &str) -> Option<Self> {
        let path = find_executable(name)?;
        let stem = get_file_name(&path).split('.').next().unwrap_or_default();
        let output =
            if KNOWN_LAUNCHERS.contains(&stem) { query_version(&path) } else { String::new() };
        let (family, version) = parse_version(&output);
        Some(Self { path, family, version })
    }

    /// The MPI libraries that may belong to it, the most likely first.
    pub fn list_library_candidates(&self) -> Vec<PathBuf> {
        let sonames = match self.family {
            MpiFamily::OpenMpi => &SONAMES[..1],
            MpiFamily::Mpich => &SONAMES[1..],
            MpiFamily::Unknown => &SONAMES,
        };
        let prefix = self.path.ancestors().nth(2).unwrap_or(&self.path);
        // The loader searches for a name that has no directory.
        let directories =
            LIBRARY_DIRECTORIES.iter().map(|name| prefix.join(name)).chain([PathBuf::new()]);
        directories
            .flat_map(|directory| sonames.iter().map(move |name| directory.join(name)))
            .collect()
    }
}

/// The stdout and stderr of `path --version`, or nothing if it does not start.
fn query_version(path: &Path) -> String {
    let output = Command::new(path).arg("--version").env("LC_ALL", "C").output();
    let bytes = output.map(|output| [output.stdout, output.stderr].concat()).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into()
}

/// The family and the one-line version in the `output` of `--version`.
fn parse_version(output: &str) -> (MpiFamily, String) {
    let family = if output.contains("Open MPI") || output.contains("OpenRTE") {
        MpiFamily::OpenMpi
    } else if output.contains("HYDRA") || output.contains("Intel") {
        MpiFamily::Mpich
    } else {
        MpiFamily::Unknown
    };
    let line_count = if output.starts_with("HYDRA") { 2 } else { 1 };
    let words: Vec<&str> =
        output.lines().take(line_count).flat_map(str::split_whitespace).collect();
    (family, words.join(" ").replace("build details: Version: ", ""))
}

impl fmt::Display for MpiLauncher {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let version =
            if self.version.is_empty() { "of no kind that jitter knows" } else { &self.version };
        write!(formatter, "{}: {version}", self.path.display())
    }
}
