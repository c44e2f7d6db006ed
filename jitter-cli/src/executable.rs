//! How an executable file links its MPI.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex::bytes::Regex;

const MPI_LIBRARY_STEMS: [&str; 3] = ["libmpi", "libmpich", "libmpi_abi"];
/// Cray names its MPI library after the compiler.
const MPI_LIBRARY_PREFIXES: [&str; 4] =
    ["libmpi_cray", "libmpi_gnu_", "libmpi_intel", "libmpi_nvidia"];

/// Whether the shared library `file_name` is an MPI.
pub fn is_mpi_library(file_name: &str) -> bool {
    let stem = file_name.split(".so").next().unwrap_or_default();
    MPI_LIBRARY_STEMS.contains(&stem)
        || MPI_LIBRARY_PREFIXES.iter().any(|prefix| stem.starts_with(prefix))
}

/// An ELF executable.
pub struct Executable {
    /// The shared libraries that it loads before its MPI, in load order.
    pub libraries_before_mpi: Vec<PathBuf>,
    /// The MPI library that it loads at startup.
    pub mpi_library: Option<PathBuf>,
    /// Whether it defines or imports `MPI_Init`.
    pub references_mpi_init: bool,
    /// Whether it, or its MPI, is linked statically, so that a preload cannot intercept MPI calls.
    pub is_static: bool,
}

impl Executable {
    /// `None` if `path` is not an ELF file.
    pub fn inspect_file(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        if !bytes.starts_with(&object::elf::ELFMAG) {
            return None;
        }
        // Only the dynamic loader knows the transitive dependencies and their order.
        let listing = Command::new("ldd").arg(path).env("LC_ALL", "C").output().ok()?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let mut libraries: Vec<PathBuf> = listing.lines().filter_map(parse_ldd_line).collect();
        let mpi_index = libraries.iter().position(|library| {
            library.file_name().is_some_and(|name| is_mpi_library(&name.to_string_lossy()))
        });
        let mpi_library = mpi_index.map(|index| libraries[index].clone());
        libraries.truncate(mpi_index.unwrap_or(0));
        // A stripped static executable has no symbols, but has the name in its MPI's messages.
        // The word boundary excludes names of multi-precision functions, such as `gcry_mpi_init`.
        let references_mpi_init = Regex::new(r"(?-u)\bP?MPI_Init\x00").ok()?.is_match(&bytes);
        let is_static =
            !listing.contains(" => ") || (references_mpi_init && !listing.contains("libmpi"));
        Some(Self { libraries_before_mpi: libraries, mpi_library, references_mpi_init, is_static })
    }
}

/// Parses `NAME => PATH (ADDRESS)`, or `PATH (ADDRESS)` for a library that was linked by its path.
fn parse_ldd_line(line: &str) -> Option<PathBuf> {
    let (path, _address) = line.rsplit(" => ").next()?.rsplit_once(" (")?;
    path.contains('/').then(|| path.trim().into())
}
