//! `cargo install` keeps only executables, so in that case the library is built here and embedded
//! in the command. A workspace build puts it beside the command, and builds nothing twice.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The paths in the workspace that `libjitter.so` is built from.
const LIBRARY_SOURCES: [&str; 8] = [
    "Cargo.lock",
    "Cargo.toml",
    "jitter-config",
    "jitter-trace",
    "jitter-core",
    "jitter-mpi-sys",
    "jitter-invivo",
    "jitter-pmpi",
];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-env-changed=JITTER_EMBED");
    let get_variable = |name| env::var_os(name).expect("cargo sets this variable");
    let output_directory = PathBuf::from(get_variable("OUT_DIR"));
    let workspace = Path::new("..");
    let embedded_path = output_directory.join("libjitter.so");
    // Cargo creates this file in its own checkouts, such as that of `cargo install --git`.
    if env::var_os("JITTER_EMBED").is_none() && !workspace.join(".cargo-ok").exists() {
        return std::fs::write(embedded_path, []);
    }

    for source in LIBRARY_SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    // The outer build has locked its own target directory.
    let target_directory = output_directory.join("target");
    let target = get_variable("TARGET");
    let mut cargo = Command::new(get_variable("CARGO"));
    cargo.args(["build", "--release", "--package", "jitter-pmpi", "--target"]).arg(&target);
    cargo.arg("--target-dir").arg(&target_directory).current_dir(workspace);
    assert!(cargo.status()?.success(), "libjitter.so did not build");
    let library_path = target_directory.join(target).join("release/libjitter.so");
    std::fs::copy(library_path, embedded_path).map(drop)
}
