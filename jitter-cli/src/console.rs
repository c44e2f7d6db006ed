//! Terminal output. Write errors are ignored, because a closed pipe must not abort a sweep.

use std::io::Write;

/// Prints a status line on stderr, with the prefix `jitter: `.
macro_rules! log {
    ($($argument:tt)*) => {
        $crate::console::print_stderr(&format!("jitter: {}", format_args!($($argument)*)))
    };
}
pub(crate) use log;

pub fn print_stderr(text: &str) {
    // One write, so that the lines of concurrent launches do not interleave.
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

pub fn print_stdout(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Prints human-readable results: on stderr if stdout is reserved for JSON.
#[derive(Clone, Copy)]
pub struct ResultPrinter {
    pub is_json: bool,
}

impl ResultPrinter {
    pub fn print_text(self, text: &str) {
        if self.is_json { print_stderr(text) } else { print_stdout(text) }
    }
}
