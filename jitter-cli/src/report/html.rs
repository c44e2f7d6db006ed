//! Bounds and escapes text that comes from the user's program.

use crate::text::{sanitize_text, truncate_chars};

const MAX_TEXT_CHARS: usize = 4000;

/// Sanitizes `text`, and replaces what follows its first `max_chars` characters with an ellipsis.
pub fn ellipsize_text(text: &str, max_chars: usize) -> String {
    let prefix = truncate_chars(text, max_chars);
    sanitize_text(prefix) + if prefix.len() < text.len() { "…" } else { "" }
}

/// `text` as HTML content, or as the value of an attribute.
pub fn escape_html(text: &str) -> String {
    quick_xml::escape::escape(ellipsize_text(text, MAX_TEXT_CHARS)).into()
}
