//! The `jitter` command and `libjitter.so` under test.

use std::process::Command;
use std::sync::Once;

use jitter_tests::{path_to_string, profile_directory, target_directory, workspace_root};

/// Brings both up to date, in the profile and target directory of the running test.
///
/// `cargo test` builds neither a `cdylib` nor another package's binary, and stable cargo has no
/// artifact dependencies.
pub fn build_product() {
    let profile = match profile_directory().file_name().and_then(|name| name.to_str()) {
        Some("debug") => "dev",
        name => name.expect("the profile directory has a UTF-8 name"),
    };
    let mut command = Command::new(env!("CARGO"));
    // Selecting a test target activates the features of dev-dependencies, as `cargo test` did.
    // Without it, every crate that depends on such a feature would be compiled a second time.
    command
        .args(["build", "--workspace", "--lib", "--bins", "--test", env!("CARGO_CRATE_NAME")])
        .args(["--profile", profile]);
    run_cargo(command);
}

/// The path of a `libjitter.so` in which `JITTER_FAULT` can switch on a fault point.
pub fn build_fault_library() -> String {
    static BUILD: Once = Once::new();
    BUILD.call_once(|| {
        let mut command = Command::new(env!("CARGO"));
        command.args(["build", "--package", "jitter-pmpi"]);
        command.args(["--features", "fault-points", "--profile", "fault-points"]);
        run_cargo(command);
    });
    path_to_string(target_directory().join("fault-points/libjitter.so"))
}

fn run_cargo(mut command: Command) {
    command.arg("--target-dir").arg(target_directory()).current_dir(workspace_root());
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&output.stderr));
}

pub fn jitter_path() -> String {
    path_to_string(profile_directory().join("jitter"))
}

pub fn library_path() -> String {
    path_to_string(profile_directory().join("libjitter.so"))
}
