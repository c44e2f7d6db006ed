//! Resolves a command-line argument to an executable file.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const EXECUTE_BITS: u32 = 0o111;

/// Searches `PATH` and then the working directory for `name`, as a launcher does.
pub fn find_executable(name: &str) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").filter(|_| !name.contains('/')).unwrap_or_default();
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|metadata| {
            metadata.is_file() && metadata.permissions().mode() & EXECUTE_BITS != 0
        })
    };
    let directories = std::env::split_paths(&search_path).chain([".".into()]);
    std::path::absolute(directories.map(|directory| directory.join(name)).find(is_executable)?).ok()
}

pub fn get_file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
