//! The files that `make install` creates.

use jitter_tests::path_to_string;

use super::prefix::{install_jitter, run_with_module};
use crate::support::{Suite, TestContext};

pub fn register(suite: &mut Suite) {
    suite.add(moved_tree_provides_module_pkg_config_man_pages_and_completion).on_mpi("openmpi4");
}

fn moved_tree_provides_module_pkg_config_man_pages_and_completion(context: &TestContext) {
    install_jitter(context);
    let run_script =
        |script| run_with_module(context, script).assert_exit_code(0).stdout.trim().to_string();
    let library = path_to_string(context.resolve_path("prefix/lib/libjitter.so"));
    assert_eq!(run_script("jitter lib"), library);
    assert_eq!(run_script("realpath $(pkg-config --variable=library jitter)"), library);
    assert_eq!(run_script("pkg-config --modversion jitter"), env!("CARGO_PKG_VERSION"));
    run_script(
        "echo '#include <jitter.h>' | mpicc $(pkg-config --cflags jitter) -fsyntax-only -xc -",
    );
    run_script(r#"cmp "$PNMPI_LIB_PATH/jitter.so" "$(jitter lib)""#);
    assert!(run_script("cat $(man -w jitter-sweep)").contains(r"\-\-slurm"));
    let completion_script = ". prefix/share/bash-completion/completions/jitter
        COMP_WORDS=(jitter sw) COMP_CWORD=1; _jitter jitter sw jitter; echo ${COMPREPLY[*]}";
    assert_eq!(run_script(completion_script), "sweep");
}
