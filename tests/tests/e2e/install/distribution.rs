//! The tarball and `cargo install --git`, without access to the checkout.

use jitter_tests::{Language, list_selected_mpis, path_to_string, source_path, workspace_root};

use crate::support::{Requirement, Suite, TestContext};

const MAX_GLIBC_MINOR_VERSION: u32 = 28;

pub fn register(suite: &mut Suite) {
    // It needs `make dist`.
    suite
        .add(tarball_is_relocatable_and_needs_only_glibc_2_28)
        .on_first_mpi()
        .require(Requirement::Mounts)
        .ignore_by_default();
    // It compiles the product again.
    suite
        .add(cargo_install_from_git_includes_the_library)
        .on_first_mpi()
        .require(Requirement::Mounts)
        .set_timeout(3600)
        .ignore_by_default();
}

/// Asserts that `executable` finds the demo's bug on each MPI, while empty mounts hide the
/// checkout and cargo's clone of it.
fn assert_demo_bug_is_found(executable: &str, timeout_seconds: u64) {
    let hide_sources = r#"for directory in "$0" "${CARGO_HOME:-$HOME/.cargo}/git"; do
            [ ! -d "$directory" ] || mount -t tmpfs hidden "$directory"
        done
        exec "$@""#;
    let checkout = path_to_string(workspace_root());
    let wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-ec", hide_sources, &checkout];
    for mpi in list_selected_mpis() {
        let context = TestContext::new(mpi, timeout_seconds);
        let compiler = context.mpi.get_compiler(Language::C);
        context
            .run_command(&[&compiler, "-g", &source_path("examples/two_phases.c"), "-o", "demo"])
            .assert_exit_code(0);
        let sweep_command =
            [executable, "sweep", "--no-shrink", "--", &context.mpi.mpirun, "-n", "3", "./demo"];
        let output = context
            .run_command(&[&wrapper[..], &sweep_command].concat())
            .assert_exit_code(1)
            .assert_output_contains("two_phases.c:20");
        println!("{executable} on {}: {}", context.mpi.name, output.stdout.lines().last().unwrap());
    }
}

fn tarball_is_relocatable_and_needs_only_glibc_2_28(context: &TestContext) {
    let tarball =
        std::env::var("JITTER_TARBALL").expect("`make install-check` sets JITTER_TARBALL");
    context.run_command(&["tar", "--strip-components=1", "-xf", &tarball]).assert_exit_code(0);
    for file in ["bin/jitter", "lib/libjitter.so", "lib/pnmpi-modules/jitter.so"] {
        let versions = context
            .run_command(&["readelf", "--version-info", "-W", file])
            .assert_exit_code(0)
            .assert_output_lacks("GLIBC_ABI")
            .stdout;
        let parse_number = |text: &str| {
            text.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
        };
        let minor_version: u32 =
            versions.split("GLIBC_2.").skip(1).filter_map(parse_number).max().unwrap();
        println!("{file} needs glibc 2.{minor_version}");
        assert!(minor_version <= MAX_GLIBC_MINOR_VERSION, "{versions}");
    }
    assert_demo_bug_is_found(
        &path_to_string(context.resolve_path("bin/jitter")),
        context.timeout_seconds,
    );
}

fn cargo_install_from_git_includes_the_library(context: &TestContext) {
    context
        .run_command(&["git", "clone", "-q", &path_to_string(workspace_root()), "source"])
        .assert_exit_code(0);
    let url = format!("file://{}", context.resolve_path("source").display());
    context
        .run_command(&["cargo", "install", "--locked", "--root", ".", "--git", &url, "jitter-cli"])
        .assert_exit_code(0);
    std::fs::remove_dir_all(context.resolve_path("source")).unwrap();
    let executable = path_to_string(context.resolve_path("bin/jitter"));
    assert_demo_bug_is_found(&executable, context.timeout_seconds);
    context
        .run_command(&[&executable, "lib"])
        .assert_exit_code(0)
        .assert_output_contains(&path_to_string(context.resolve_path("lib/jitter")));
}
