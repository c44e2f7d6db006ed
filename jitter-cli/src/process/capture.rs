//! Stores a launch's output in a file of bounded size.

use std::io::{self, Read, Write};

/// The number of bytes that are kept from the start of a stream.
const MAX_HEAD_SIZE: usize = 16 << 20;
/// Between this many bytes and twice as many are kept from its end.
const MIN_TAIL_SIZE: usize = 64 << 10;
const READ_BUFFER_SIZE: usize = 64 << 10;
/// Separates the head from the tail.
const TRUNCATION_MARKER: &str = "\n[jitter left out some output here]\n";

/// Whether [`capture_stream`] has omitted a part of the captured `content`.
pub fn is_truncated(content: &str) -> bool {
    content.len() > MAX_HEAD_SIZE && content.contains(TRUNCATION_MARKER)
}

/// Copies the head and the tail of `source` to `file`, and all of it to `echo`. It reads to the
/// end even after a write has failed, so that the program never blocks.
pub fn capture_stream(
    mut source: impl Read,
    mut file: impl Write,
    mut echo: Option<impl Write>,
) -> io::Result<()> {
    let mut buffer = vec![0; READ_BUFFER_SIZE];
    let mut head_capacity = MAX_HEAD_SIZE;
    let mut tail = Vec::new();
    let mut has_omitted = false;
    let mut write_result = Ok(());
    loop {
        let bytes = match source.read(&mut buffer) {
            Ok(0) => break,
            Ok(length) => &buffer[..length],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        if let Some(echo) = &mut echo {
            let _ = echo.write_all(bytes).and_then(|()| echo.flush());
        }
        let (head, overflow) = bytes.split_at(head_capacity.min(bytes.len()));
        head_capacity -= head.len();
        write_result = write_result.and_then(|()| file.write_all(head));
        tail.extend_from_slice(overflow);
        if tail.len() > 2 * MIN_TAIL_SIZE {
            tail.drain(..tail.len() - MIN_TAIL_SIZE);
            has_omitted = true;
        }
    }
    write_result?;
    if has_omitted {
        file.write_all(TRUNCATION_MARKER.as_bytes())?;
    }
    file.write_all(&tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capture_text(text: &str) -> String {
        let mut captured = Vec::new();
        capture_stream(text.as_bytes(), &mut captured, None::<io::Sink>).unwrap();
        String::from_utf8(captured).unwrap()
    }

    #[test]
    fn output_within_the_limit_is_complete() {
        let text = "x".repeat(MAX_HEAD_SIZE + MIN_TAIL_SIZE);
        assert!(capture_text(&text) == text && !is_truncated(&text));
    }

    #[test]
    fn oversized_output_keeps_its_head_and_tail() {
        let captured = capture_text(&format!("head{}tail", "x".repeat(2 * MAX_HEAD_SIZE)));
        assert!(captured.starts_with("head") && captured.ends_with("tail"));
        assert!(is_truncated(&captured) && captured.len() < MAX_HEAD_SIZE + 3 * MIN_TAIL_SIZE);
    }
}
