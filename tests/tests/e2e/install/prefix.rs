//! An installation of jitter in the test's directory.

use jitter_tests::{path_to_string, profile_directory, source_path};

use crate::support::{CommandOutput, TestContext};

/// Installs jitter and then moves it to `prefix`, which shows that the tree is relocatable.
pub fn install_jitter(context: &TestContext) {
    let build_directory = path_to_string(profile_directory());
    context
        .run_command(&[&source_path("packaging/install.sh"), &build_directory, "original"])
        .assert_exit_code(0);
    std::fs::rename(context.resolve_path("original"), context.resolve_path("prefix")).unwrap();
}

/// Runs `script` after `module load jitter`, with the tests' Python on the `PATH`.
#[track_caller]
pub fn run_with_module(context: &TestContext, script: &str) -> CommandOutput {
    let set_path = format!("PATH='{}':$PATH", source_path("target/venv/bin"));
    let load_module =
        ". /usr/share/modules/init/bash; module use prefix/share/modulefiles; module load jitter";
    context.run_command(&["bash", "-c", &format!("{set_path}; {load_module}; set -e\n{script}")])
}
