//! The working directory and environment in which one test runs its commands.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use jitter_tests::{Mpi, Program};

use super::output::CommandOutput;
use super::product::{jitter_path, library_path};

/// A temporary working directory, with the environment that one MPI needs.
pub struct TestContext {
    pub mpi: Mpi,
    /// The timeout of each command.
    pub timeout_seconds: u64,
    directory: tempfile::TempDir,
}

impl TestContext {
    pub fn new(mpi: Mpi, timeout_seconds: u64) -> Self {
        let directory = tempfile::tempdir().expect("the temporary directory is writable");
        Self { mpi, timeout_seconds, directory }
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.directory().join(relative_path)
    }

    pub fn write_file(&self, relative_path: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.resolve_path(relative_path), content)
            .unwrap_or_else(|error| panic!("cannot write {relative_path}: {error}"));
    }

    /// Replaces `jitter.toml`.
    pub fn write_config(&self, content: impl AsRef<[u8]>) {
        self.write_file("jitter.toml", content);
    }

    pub fn read_file(&self, relative_path: &str) -> String {
        std::fs::read_to_string(self.resolve_path(relative_path))
            .unwrap_or_else(|error| panic!("cannot read {relative_path}: {error}"))
    }

    /// The text of the first `<failure>` in a JUnit file, as an independent XML parser reads it.
    pub fn read_junit_failure(&self, relative_path: &str) -> String {
        let script = "import sys, xml.etree.ElementTree as tree\n\
                      print(tree.parse(sys.argv[1]).find('.//failure').text)";
        self.run_command(&["python3", "-c", script, relative_path]).assert_exit_code(0).stdout
    }

    /// Prepares `command_line` to run in the directory, without a timeout.
    pub fn build_command(&self, command_line: &[impl AsRef<str>]) -> Command {
        let mut command = Command::new(command_line[0].as_ref());
        command
            .args(command_line[1..].iter().map(AsRef::as_ref))
            .current_dir(self.directory())
            .stdin(Stdio::null())
            .env_remove("JITTER_CONFIG")
            .env_remove("JITTER_LIB")
            .env_remove("JITTER_SEED")
            .envs(self.mpi.environment.iter().cloned());
        command
    }

    /// Runs `command_line`, and panics if it reaches the timeout.
    #[track_caller]
    pub fn run_command(&self, command_line: &[impl AsRef<str>]) -> CommandOutput {
        self.run_with_environment(&[], command_line)
    }

    /// Like [`Self::run_command`], with additional environment `variables`.
    #[track_caller]
    pub fn run_with_environment(
        &self,
        variables: &[(&str, &str)],
        command_line: &[impl AsRef<str>],
    ) -> CommandOutput {
        // `env` sets the variables, so that `LD_PRELOAD` does not apply to `timeout`.
        let arguments: Vec<String> = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .chain(command_line.iter().map(|argument| argument.as_ref().into()))
            .collect();
        let mut command =
            self.build_command(&["timeout", "-k", "10", &self.timeout_seconds.to_string(), "env"]);
        let start_time = Instant::now();
        let output = command.args(&arguments).output().expect("`timeout` is installed");
        CommandOutput {
            command: arguments.join(" "),
            exit_code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            elapsed: start_time.elapsed(),
        }
        .assert_faster_than(self.timeout_seconds)
    }

    /// Runs `program` without jitter.
    #[track_caller]
    pub fn run_native(&self, program: &Program) -> CommandOutput {
        self.run_command(&program.launch_command())
    }

    /// Runs `program` with `libjitter.so` preloaded, without the `jitter` command.
    #[track_caller]
    pub fn run_preloaded(&self, seed: u64, program: &Program) -> CommandOutput {
        let variables = [("LD_PRELOAD", &*library_path()), ("JITTER_SEED", &seed.to_string())];
        self.run_with_environment(&variables, &program.launch_command())
    }

    /// The distinct outputs of `program`, which must succeed, when it is preloaded with `seeds`.
    pub fn collect_outputs(&self, program: &Program, seeds: Range<u64>) -> BTreeSet<String> {
        seeds.map(|seed| self.run_preloaded(seed, program).assert_exit_code(0).stdout).collect()
    }

    /// Runs `jitter ARGUMENTS`.
    #[track_caller]
    pub fn run_jitter(&self, arguments: &[&str]) -> CommandOutput {
        self.run_command(&[&[jitter_path().as_str()], arguments].concat())
    }

    /// Runs `jitter ARGUMENTS -- PROGRAM`.
    #[track_caller]
    pub fn run_jitter_on(&self, arguments: &[&str], program: &Program) -> CommandOutput {
        self.run_command(&build_jitter_command(arguments, &program.launch_command()))
    }
}

/// The command line `jitter ARGUMENTS -- LAUNCH_COMMAND`.
pub fn build_jitter_command(arguments: &[&str], launch_command: &[String]) -> Vec<String> {
    let mut command_line = vec![jitter_path()];
    command_line.extend(arguments.iter().map(|&argument| argument.into()));
    command_line.push("--".into());
    command_line.extend_from_slice(launch_command);
    command_line
}
