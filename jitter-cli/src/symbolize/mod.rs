//! Resolves call sites to files and lines.

mod location;
mod symbolizer;

pub use location::{Call, SourceLocation};
pub use symbolizer::Symbolizer;
