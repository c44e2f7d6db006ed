//! Looks up addresses in debug information.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use addr2line::Loader;
use jitter_analysis::execution::RankExecution;
use jitter_trace::SiteId;

use super::location::{Call, SourceLocation};
use crate::text::{sanitize_text, truncate_chars};

const MAX_SOURCE_CHARS: usize = 120;

/// Caches the debug information of each module.
#[derive(Default)]
pub struct Symbolizer {
    loaders: HashMap<String, Option<Loader>>,
}

impl Symbolizer {
    pub fn resolve_call(&mut self, trace: &RankExecution, site_id: SiteId) -> Call {
        let Some(site) = trace.get_site(site_id) else {
            return Call::without_stack("an unknown call");
        };
        let mut stack: Vec<SourceLocation> = site
            .python_frames
            .iter()
            .map(|(file, line)| load_location(file, *line, None))
            .collect();
        if stack.is_empty() {
            for frame in &site.frames {
                // A return address may already belong to the next line.
                let offset = frame.offset.saturating_sub(1);
                stack.extend(self.resolve_address(&trace.modules[frame.module.as_usize()], offset));
            }
        }
        // The compiler generates the `main` of a Fortran program.
        stack.pop_if(|outermost| {
            outermost.is_fortran() && outermost.function.as_deref() == Some("main")
        });
        Call { name: sanitize_text(&site.call), stack }
    }

    /// The location of `offset` in `module`, followed by those that it was inlined into.
    fn resolve_address(&mut self, module: &str, offset: u64) -> Vec<SourceLocation> {
        // A stored path could name a FIFO, whose `open` would block.
        let open_module =
            || if Path::new(module).is_file() { Loader::new(module).ok() } else { None };
        let loader = self.loaders.entry(module.into()).or_insert_with(open_module).as_ref();
        let mut locations = Vec::new();
        if let Some(loader) = loader
            && let Ok(mut frames) = loader.find_frames(offset)
        {
            while let Ok(Some(frame)) = frames.next() {
                if let Some(addr2line::Location { file: Some(file), line: Some(line), .. }) =
                    frame.location
                {
                    let function =
                        frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
                    locations.push(load_location(file, line, function));
                }
            }
        }
        if locations.is_empty() {
            let symbol = loader.and_then(|loader| loader.find_symbol(offset));
            locations.push(SourceLocation {
                file: module.into(),
                line: None,
                offset: Some(offset),
                function: symbol
                    .map(|name| addr2line::demangle_auto(name.into(), None).into_owned()),
                text: None,
            });
        }
        locations
    }
}

/// A location in a source file, with the current text of its line.
fn load_location(file: &str, line: u32, function: Option<String>) -> SourceLocation {
    let text = read_source_line(Path::new(file), line);
    SourceLocation { file: file.into(), line: Some(line), offset: None, function, text }
}

fn read_source_line(path: &Path, line_number: u32) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let mut lines = BufReader::new(File::open(path).ok()?).split(b'\n');
    let line = lines.nth(line_number.checked_sub(1)? as usize)?.ok()?;
    Some(truncate_chars(String::from_utf8_lossy(&line).trim(), MAX_SOURCE_CHARS).into())
}
