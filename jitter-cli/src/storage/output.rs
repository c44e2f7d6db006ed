//! The captured output of a launch.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{read_file_tail, sanitize_text, truncate_chars};

const MAX_TAIL_BYTES: usize = 32 << 10;
const MAX_TAIL_LINES: usize = 10;
const MAX_LINE_CHARS: usize = 200;

/// Lines that would displace the cause of a failure from the tail: empty ones, the layer's own,
/// which the explanation repeats, raw backtraces, and what launchers print for any failure.
static BOILERPLATE: LazyLock<Regex> = LazyLock::new(|| {
    let prefixes = [
        r"[-=\s]*$",
        "jitter: ",
        r"\[\S+\] (\[ ?\d+\]|\*\*\* (End of|Process rec|reported by|   and pot)|Signal code)",
        r"\S+\(\S*\+0x[0-9a-f]+\) ?\[0x",
        "=   ",
        "This typically refers",
        "Please see the FAQ",
        "Primary job",
        "a non-zero exit code",
        r"\S*mpi(run|exec)\S* detected that",
        "the job to be terminated",
        "  Process name:",
        "  Exit code:",
    ];
    Regex::new(&format!("^({})", prefixes.join("|"))).expect("a valid pattern")
});

static COLOR_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*[mK]").expect("a valid pattern"));

#[derive(Clone, Copy)]
pub enum OutputStream {
    Stdout,
    Stderr,
}

impl OutputStream {
    pub const ALL: [Self; 2] = [Self::Stdout, Self::Stderr];

    pub fn get_path(self, directory: &Path) -> PathBuf {
        directory.join(match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        })
    }
}

/// The path of a launch's copy of the compared file with `index`.
pub fn get_output_copy_path(directory: &Path, index: usize) -> PathBuf {
    directory.join(format!("output-{index}"))
}

/// The last lines of `stream`, indented and sanitized.
pub fn read_stream_tail(directory: &Path, stream: OutputStream) -> String {
    let text = read_file_tail(&stream.get_path(directory), MAX_TAIL_BYTES);
    let text = COLOR_ESCAPE.replace_all(&text, "");
    let lines: Vec<&str> = text.lines().filter(|line| !BOILERPLATE.is_match(line)).collect();
    let tail: Vec<String> = (lines[lines.len().saturating_sub(MAX_TAIL_LINES)..].iter())
        .map(|line| format!("    {}", truncate_chars(line, MAX_LINE_CHARS)))
        .collect();
    sanitize_text(&tail.join("\n"))
}

/// The last lines of both streams.
pub fn read_output_tail(directory: &Path) -> String {
    let tails = OutputStream::ALL.map(|stream| read_stream_tail(directory, stream));
    tails.join("\n").trim_matches('\n').into()
}
