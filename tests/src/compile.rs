//! Compiles each test program once for each MPI, and caches it in the target directory.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use crate::mpi::{Language, Mpi};
use crate::paths::{path_to_string, read_source, source_path, workspace_root};
use crate::program::{Expectation, Program};

/// A change to any of these invalidates every cached program.
const SHARED_INPUTS: [&str; 4] = [
    "c-headers/jitter.h",
    "tests/programs/test.h",
    "tests/programs/verdict/race.h",
    "tests/src/compile.rs",
];

/// GCC misreads MPICH's `MPI_STATUSES_IGNORE` as an array of no elements.
const C_FLAGS: &[&str] = &["-Wall", "-Wextra", "-Werror", "-Wno-stringop-overflow", "-pthread"];
const CXX_FLAGS: &[&str] =
    &["-Wall", "-Wextra", "-Werror", "-DOMPI_SKIP_MPICXX=", "-DMPICH_SKIP_MPICXX="];
const FORTRAN_FLAGS: &[&str] = &["-fallow-argument-mismatch"];

/// Excludes other threads and processes from `path` until the result is dropped.
pub fn lock_file(path: &Path) -> File {
    let file = File::create(path).unwrap_or_else(|error| panic!("cannot create {path:?}: {error}"));
    file.lock().unwrap_or_else(|error| panic!("cannot lock {path:?}: {error}"));
    file
}

/// Whether `output` exists and is newer than all `inputs`, which start at the workspace root.
pub fn is_up_to_date(output: &Path, inputs: &[&str]) -> bool {
    let get_mtime = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    inputs.iter().all(|input| get_mtime(output) > get_mtime(&workspace_root().join(input)))
}

fn get_file_stem(source: &str) -> String {
    path_to_string(Path::new(source).file_stem().expect("the source path has a file name"))
}

/// Returns the word after `label` in `header`.
fn find_header_field<'a>(header: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = header.split_once(label)?;
    rest.trim_start().split(|character: char| !character.is_alphanumeric()).next()
}

impl Mpi {
    /// Compiles `source`, a path from the workspace root, unless `output_name` is up to date.
    /// Returns the output's absolute path.
    pub fn compile_source(&self, source: &str, output_name: &str, flags: &[&str]) -> String {
        let build_directory = self.create_build_directory();
        // Variants of one source share the lock, because they write the same Fortran module files.
        let _lock = lock_file(&build_directory.join(get_file_stem(source) + ".lock"));
        let output_path = build_directory.join(output_name);
        if is_up_to_date(&output_path, &[&SHARED_INPUTS[..], &[source]].concat()) {
            return path_to_string(output_path);
        }
        let (language, language_flags) = match source.rsplit('.').next() {
            Some("c") => (Language::C, C_FLAGS),
            Some("cpp") => (Language::Cxx, CXX_FLAGS),
            _ => (Language::Fortran, FORTRAN_FLAGS),
        };
        let mut command = Command::new(self.get_compiler(language));
        command
            .args(["-g", "-O1"])
            .args(language_flags)
            .args(["-I", &source_path("c-headers"), &source_path(source), "-o"])
            .arg(&output_path)
            .args(flags)
            .arg("-lm")
            .arg(format!("-Wl,-rpath,{}", self.library_directory().display()))
            .current_dir(build_directory)
            .envs(self.environment.clone());
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("{command:?}: {error}; run `make tools`"));
        assert!(
            output.status.success(),
            "{command:?}:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        path_to_string(output_path)
    }

    /// Builds the program in `source`, whose first line contains `ranks: N; expect: KEYWORD`.
    pub fn build_program(&self, source: &str) -> Program {
        self.build_program_with_flags(source, &[])
    }

    /// Like [`Mpi::build_program`], with additional compiler `flags`.
    pub fn build_program_with_flags(&self, source: &str, flags: &[&str]) -> Program {
        let content = read_source(source);
        let header = content.lines().next().unwrap_or_default();
        let rank_count = find_header_field(header, "ranks:")
            .and_then(|count| count.parse().ok())
            .unwrap_or_else(|| panic!("the first line of {source} has no valid `ranks:`"));
        let expectation = find_header_field(header, "expect:")
            .and_then(Expectation::from_keyword)
            .unwrap_or_else(|| panic!("the first line of {source} has no valid `expect:`"));
        let name = get_file_stem(source);
        let rank_command = if source.ends_with(".py") {
            [self.build_python_command(), vec![source_path(source)]].concat()
        } else {
            let variant =
                flags.concat().replace(|character: char| !character.is_alphanumeric(), "");
            vec![self.compile_source(source, &format!("{name}{variant}"), flags)]
        };
        let launcher = self.mpirun.clone();
        Program { name, expectation, rank_command, launcher, rank_count, wrapper: Vec::new() }
    }
}
