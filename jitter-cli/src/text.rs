//! String formatting for messages.

use std::path::Path;

/// Replaces the control characters that a terminal would interpret, and the two noncharacters that
/// XML forbids. Apply it to all text that comes from the user's program.
pub fn sanitize_text(text: &str) -> String {
    let is_forbidden = |character: char| match character {
        '\t' | '\n' => false,
        '\u{fffe}' | '\u{ffff}' => true,
        _ => character.is_control(),
    };
    text.replace(is_forbidden, "\u{fffd}")
}

/// The first `max_chars` characters of `text`.
pub fn truncate_chars(text: &str, max_chars: usize) -> &str {
    text.char_indices().nth(max_chars).map_or(text, |(end, _)| &text[..end])
}

/// The last `max_bytes` bytes of the file at `path`, or nothing if it cannot be read.
pub fn read_file_tail(path: &Path, max_bytes: usize) -> String {
    let bytes = std::fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(max_bytes)..]).into()
}

/// `1 launch`, `2 launches`.
pub fn format_count(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if noun.ends_with("ch") => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// Joins `argv` with shell quoting.
pub fn quote_command(argv: &[impl AsRef<str>]) -> String {
    shlex::Quoter::new().allow_nul(true).join(argv.iter().map(AsRef::as_ref)).unwrap_or_default()
}

/// `jitter SUBCOMMAND DIRECTORY`, with shell quoting.
pub fn format_subcommand(subcommand: &str, directory: &Path) -> String {
    quote_command(&["jitter", subcommand, &directory.to_string_lossy()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_replaced_and_whitespace_is_kept() {
        assert_eq!(sanitize_text("a\x1b[2J\t\n\u{ffff}"), "a\u{fffd}[2J\t\n\u{fffd}");
    }

    #[test]
    fn truncation_counts_characters() {
        assert_eq!(truncate_chars("µµµ", 2), "µµ");
        assert_eq!(truncate_chars("µ", 2), "µ");
    }
}
