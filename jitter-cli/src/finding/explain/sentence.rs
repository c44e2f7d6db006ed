//! The sentences of an explanation.

use serde::{Deserialize, Serialize};

use crate::symbolize::Call;
use crate::text::sanitize_text;

const MAX_CALLERS: usize = 3;
/// Only this many calls are printed with their source lines.
const MAX_QUOTED_CALLS: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sentence {
    pub text: String,
    /// The calls that `text` names.
    pub calls: Vec<Call>,
    /// Whether it describes a decision that deviates from the passing launch.
    #[serde(rename = "racing")]
    pub is_race: bool,
}

impl Sentence {
    pub fn new(text: String, calls: impl IntoIterator<Item = Call>) -> Self {
        Self { text, calls: calls.into_iter().collect(), is_race: false }
    }
}

/// Prints each sentence, followed by the source lines that it names and their callers.
pub fn render_sentences(sentences: &[Sentence]) -> String {
    let mut lines = Vec::new();
    let mut quoted_calls: Vec<&Call> = Vec::new();
    for sentence in sentences {
        lines.push(format!("  {}", sentence.text));
        for call in &sentence.calls {
            if !call.stack.is_empty()
                && quoted_calls.len() < MAX_QUOTED_CALLS
                && !quoted_calls.contains(&call)
            {
                quoted_calls.push(call);
                lines.extend(render_stack(call));
            }
        }
    }
    let has_line_numbers =
        quoted_calls.iter().flat_map(|call| &call.stack).any(|location| location.line.is_some());
    if !quoted_calls.is_empty() && !has_line_numbers {
        lines.push("  Compile with -g to see files and lines.".into());
    }
    lines.join("\n")
}

fn render_stack(call: &Call) -> Vec<String> {
    let Some((location, callers)) = call.get_user_stack().split_first() else { return Vec::new() };
    let mut lines = Vec::from_iter(
        location.get_sanitized_text().map(|text| format!("      {location}: {text}")),
    );
    lines.extend(callers.iter().take(MAX_CALLERS).map(|caller| match &caller.function {
        Some(function) => format!("          called from {caller} in {}", sanitize_text(function)),
        None => format!("          called from {caller}"),
    }));
    lines
}
