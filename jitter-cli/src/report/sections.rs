//! The textual sections of the page.

use super::calls::{StackFrame, list_frames};
use super::html::escape_html;
use super::input::ReportInput;
use crate::finding::FailureRate;
use crate::finding::explain::Sentence;
use crate::storage::{OutputStream, read_stream_tail};
use crate::symbolize::Call;
use crate::text::{format_count, format_subcommand};

const MAX_SENTENCES: usize = 200;
const MAX_CALLS_PER_SENTENCE: usize = 4;
/// Later sentences are collapsed, so that the diagrams stay near the top.
const MAX_EXPANDED_SENTENCES: usize = 6;

/// List items that say how the launch was found, and how to repeat it.
pub fn render_facts(input: &ReportInput) -> String {
    let mut facts = vec![format_count(input.launch.iter_headers().count(), "rank")];
    if input.launch.executions.len() > 1 {
        facts.push(format_count(input.launch.executions.len(), "MPI job"));
    }
    if let Some(finding) = &input.finding {
        facts.push(format!("found in launch {}", finding.launch_number));
        facts.push(if finding.is_shrunk {
            format!("shrunk to {}", format_count(finding.decisions.len(), "decision"))
        } else {
            "not shrunk".into()
        });
        if let FailureRate { failures, trials: trials @ 1.. } = finding.replays {
            facts.push(format!("recurred in {failures} of {}", format_count(trials, "replay")));
        }
    }
    let replay_command = escape_html(&format_subcommand("replay", &input.directory));
    facts.push(format!("repeat it: <code>{replay_command}</code>"));
    facts.iter().map(|fact| format!("<li>{fact}</li>")).collect()
}

pub fn render_explanation(sentences: &[Sentence]) -> String {
    if sentences.is_empty() {
        return String::new();
    }
    let rendered: Vec<String> = sentences.iter().take(MAX_SENTENCES).map(render_sentence).collect();
    let (expanded, collapsed) = rendered.split_at(rendered.len().min(MAX_EXPANDED_SENTENCES));
    let mut html = format!("<section><h2>What happened</h2>{}", expanded.concat());
    if !collapsed.is_empty() {
        let label = format_count(collapsed.len(), "more statement");
        html += &format!("<details><summary>{label}</summary>{}</details>", collapsed.concat());
    }
    if sentences.len() > MAX_SENTENCES {
        let omitted = format_count(sentences.len() - MAX_SENTENCES, "further statement");
        html += &format!("<p class=note>Left out: {omitted}.</p>");
    }
    html + "</section>"
}

fn render_sentence(Sentence { text, calls, is_race }: &Sentence) -> String {
    let distinct_calls =
        calls.iter().enumerate().filter(|(index, call)| !calls[..*index].contains(call));
    let stacks: String =
        distinct_calls.take(MAX_CALLS_PER_SENTENCE).map(|(_, call)| render_stack(call)).collect();
    let class = if *is_race { "statement racing" } else { "statement" };
    format!(
        "<div class='{class}'><p>{}</p><table class=stack>{stacks}</table></div>",
        escape_html(text)
    )
}

fn render_stack(call: &Call) -> String {
    let render_row = |(depth, StackFrame { location, function, source }): (usize, &StackFrame)| {
        let (class, label) =
            if depth == 0 { ("call", &*call.name) } else { ("caller", "called from") };
        let [label, location, function, source] =
            [label, location, function, source].map(escape_html);
        format!(
            "<tr class={class}><th>{label}<td>{location}<td>{function}<td><code>{source}</code>"
        )
    };
    list_frames(call).iter().enumerate().map(render_row).collect()
}

/// The last lines that each launch printed.
pub fn render_output(input: &ReportInput) -> String {
    let blocks = input.iter_launches().map(|(title, launch)| {
        let tails = OutputStream::ALL
            .map(|stream| escape_html(&read_stream_tail(&launch.directory, stream)));
        let lines: Vec<&str> = tails
            .iter()
            .flat_map(|tail| tail.lines())
            .map(|line| line.strip_prefix("    ").unwrap_or(line))
            .collect();
        if lines.is_empty() {
            format!("<div><h3>{title}</h3><p class=note>No output was captured.</p></div>")
        } else {
            format!("<div><h3>{title}</h3><pre>{}</pre></div>", lines.join("\n"))
        }
    });
    blocks.collect()
}
