//! Fills in the page's template.

use std::collections::HashMap;

use anyhow::Result;
use jitter_trace::HeaderFlag;
use regex::{Captures, Regex};

use super::coverage::render_coverage;
use super::diagram::build_diagrams;
use super::html::escape_html;
use super::input::ReportInput;
use super::sections::{render_explanation, render_facts, render_output};
use crate::redact::redact_command;

const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = concat!(
    include_str!("page/model.js"),
    include_str!("page/draw.js"),
    include_str!("page/view.js"),
    include_str!("page/controls.js"),
);

pub fn render_page(input: &ReportInput) -> Result<String> {
    let kind =
        input.finding.as_ref().map_or("trace".into(), |finding| finding.signature.kind.to_string());
    let command = input.record.as_ref().map(|record| redact_command(&record.command.argv));
    // Without `<`, a program's text can neither close the script element nor open a comment.
    let data = serde_json::to_string(&build_diagrams(input))?.replace('<', "\\u003c");
    let values = HashMap::from([
        ("kind", kind),
        ("summary", escape_html(&format_headline(input))),
        ("command", escape_html(&command.unwrap_or_default())),
        ("facts", render_facts(input)),
        ("explanation", render_explanation(&input.sentences)),
        ("output", render_output(input)),
        ("coverage", input.finding.as_ref().map(render_coverage).unwrap_or_default()),
        ("style", STYLE.into()),
        ("script", SCRIPT.into()),
        ("data", data),
    ]);
    // A single pass, so that a placeholder in a program's text is not expanded.
    let expand_placeholder = |placeholder: &Captures| &values[&placeholder[1]];
    Ok(Regex::new(r"\{\{([a-z]+)\}\}")?.replace_all(TEMPLATE, expand_placeholder).into())
}

fn format_headline(input: &ReportInput) -> String {
    if let Some(finding) = &input.finding {
        finding.signature.summary.clone()
    } else if let Some(record) = &input.record {
        format!("the command {}", record.termination)
    } else if input.launch.iter_headers().all(|header| header.has_flag(HeaderFlag::Finalized)) {
        "every rank got through MPI_Finalize".into()
    } else {
        "some ranks did not get through MPI_Finalize".into()
    }
}
