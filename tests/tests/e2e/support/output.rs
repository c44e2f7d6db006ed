//! The result of a command, and assertions about it.

use std::time::Duration;

pub struct CommandOutput {
    pub command: String,
    /// -1 if a signal ended the command.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_exit_code(self, expected: i32) -> Self {
        assert_eq!(self.exit_code, expected, "{}", self.format_transcript());
        self
    }

    #[track_caller]
    pub fn assert_failure(self) -> Self {
        assert_ne!(self.exit_code, 0, "{}", self.format_transcript());
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn assert_output_contains(self, text: &str) -> Self {
        assert!(self.contains(text), "expected {text:?} in {}", self.format_transcript());
        self
    }

    /// Asserts that neither stdout nor stderr contains `text`.
    #[track_caller]
    pub fn assert_output_lacks(self, text: &str) -> Self {
        assert!(!self.contains(text), "unexpected {text:?} in {}", self.format_transcript());
        self
    }

    #[track_caller]
    pub fn assert_faster_than(self, max_seconds: u64) -> Self {
        assert!(
            self.elapsed < Duration::from_secs(max_seconds),
            "took {:.1?}, but the limit is {max_seconds} s: {}",
            self.elapsed,
            self.format_transcript()
        );
        self
    }

    fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Parses stdout.
    #[track_caller]
    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in {}", self.format_transcript()))
    }

    /// The command and all its output, for the message of a failed assertion.
    pub fn format_transcript(&self) -> String {
        format!(
            "`{}` (exit code {}):\n{}{}",
            self.command, self.exit_code, self.stdout, self.stderr
        )
    }

    /// The exit code and both streams, for a snapshot.
    pub fn format_streams(&self) -> String {
        let Self { exit_code, stdout, stderr, .. } = self;
        format!("exit code: {exit_code}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
