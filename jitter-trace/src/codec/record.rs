//! What a reader yields.

use crate::definition::{CheckFailure, Definition};
use crate::event::Event;

/// One record of a trace. The rare variants are boxed to keep the type small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// An event.
    Event(Event),
    /// A definition.
    Definition(Box<Definition>),
    /// A check failure in a version 1 trace. Since version 2, only the journal holds them.
    CheckFailure(Box<CheckFailure>),
    /// A record that only a newer release can decode.
    Skipped(SkippedRecord),
}

/// The effect of a skipped record on the records after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkippedRecord {
    /// It started an operation, which counts towards ages, and which later events may refer to.
    Operation,
    /// It was a decision of an unknown kind, and consumed the preceding `Matched` or `Candidate`s.
    Decision,
    /// It has no effect.
    Other,
}
