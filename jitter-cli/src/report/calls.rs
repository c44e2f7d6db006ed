//! The distinct calls on a page, with their stacks and source lines.

use std::collections::HashMap;

use jitter_analysis::execution::RankExecution;
use jitter_trace::SiteId;
use serde::Serialize;

use super::html::ellipsize_text;
use super::input::ReportInput;
use crate::finding::format_site_key;
use crate::symbolize::{Call, SourceLocation, Symbolizer};

/// Further call sites are shown by their MPI function alone.
pub const MAX_CALL_STACKS: usize = 1000;
const MAX_FRAMES: usize = 6;
const MAX_NAME_CHARS: usize = 160;

#[derive(Serialize)]
pub struct StackFrame {
    pub location: String,
    pub function: String,
    pub source: String,
}

/// The stack of `call`, outwards from the user's own code.
pub fn list_frames(call: &Call) -> Vec<StackFrame> {
    let to_frame = |location: &SourceLocation| StackFrame {
        location: ellipsize_text(&location.to_string(), MAX_NAME_CHARS),
        function: ellipsize_text(location.function.as_deref().unwrap_or_default(), MAX_NAME_CHARS),
        source: location.get_sanitized_text().unwrap_or_default(),
    };
    call.get_user_stack().iter().take(MAX_FRAMES).map(to_frame).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CallEntry {
    name: String,
    stack: Vec<StackFrame>,
    /// Whether the explanation names it.
    is_explained: bool,
}

/// An index into [`CallTable::entries`].
pub type CallIndex = u32;

pub struct CallTable<'a> {
    input: &'a ReportInput,
    symbolizer: Symbolizer,
    /// By MPI function and site key. One site may make several calls, such as both halves of
    /// `MPI_Sendrecv`. The entries without a stack have no site key.
    indices: HashMap<(String, Option<String>), CallIndex>,
    pub entries: Vec<CallEntry>,
}

impl<'a> CallTable<'a> {
    pub fn new(input: &'a ReportInput) -> Self {
        Self {
            input,
            symbolizer: Symbolizer::default(),
            indices: HashMap::new(),
            entries: Vec::new(),
        }
    }

    pub fn intern_site(&mut self, trace: &RankExecution, site_id: SiteId) -> CallIndex {
        let function = trace.get_site(site_id).map_or("", |site| &site.call);
        let mut key = (function.to_string(), Some(format_site_key(trace, site_id)));
        if self.entries.len() >= MAX_CALL_STACKS && !self.indices.contains_key(&key) {
            key.1 = None;
        }
        *self.indices.entry(key).or_insert_with_key(|(_, site_key)| {
            // A finding's own stacks remain correct after the program has been rebuilt.
            let call = match site_key {
                Some(site_key) => (self
                    .input
                    .finding
                    .as_ref()
                    .and_then(|finding| finding.sites.get(site_key))
                    .cloned())
                .unwrap_or_else(|| self.symbolizer.resolve_call(trace, site_id)),
                None => Call::without_stack(function),
            };
            self.entries.push(CallEntry {
                name: ellipsize_text(&call.name, MAX_NAME_CHARS),
                stack: list_frames(&call),
                is_explained: self
                    .input
                    .sentences
                    .iter()
                    .any(|sentence| sentence.calls.contains(&call)),
            });
            self.entries.len() as CallIndex - 1
        })
    }
}
