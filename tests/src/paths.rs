//! Locations in the checkout and in cargo's target directory.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The root of the checkout.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("tests/ is inside the workspace")
}

/// The directory of the profile that built the running test, such as `target/release`.
///
/// It is derived from the executable's path, which reflects `CARGO_TARGET_DIR`, `--target-dir` and
/// cargo's configuration files alike.
pub fn profile_directory() -> &'static Path {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let executable = std::env::current_exe().expect("the test executable has a path");
        executable
            .ancestors()
            .find(|directory| directory.join(".cargo-build-lock").exists())
            .unwrap_or_else(|| panic!("{executable:?} is not in a cargo target directory"))
            .into()
    });
    &DIRECTORY
}

/// The target directory that holds the running test.
pub fn target_directory() -> &'static Path {
    profile_directory().parent().expect("a profile directory has a parent")
}

/// Converts `path` to a command-line argument.
pub fn path_to_string(path: impl Into<PathBuf>) -> String {
    path.into().into_os_string().into_string().expect("the path is UTF-8")
}

/// The absolute form of `relative_path`, which starts at the workspace root.
pub fn source_path(relative_path: &str) -> String {
    path_to_string(workspace_root().join(relative_path))
}

/// Reads the file at `relative_path`, which starts at the workspace root.
pub fn read_source(relative_path: &str) -> String {
    std::fs::read_to_string(source_path(relative_path))
        .unwrap_or_else(|error| panic!("cannot read {relative_path}: {error}"))
}

/// Lists the files in `directory`, sorted. All paths are relative to the workspace root.
pub fn list_sources(directory: &str) -> Vec<String> {
    let mut sources: Vec<String> = std::fs::read_dir(source_path(directory))
        .unwrap_or_else(|error| panic!("cannot list {directory}: {error}"))
        .map(|entry| entry.expect("the directory is readable").path())
        .filter(|path| path.is_file())
        .map(|path| path_to_string(path.strip_prefix(workspace_root()).expect("a source path")))
        .collect();
    sources.sort();
    sources
}
