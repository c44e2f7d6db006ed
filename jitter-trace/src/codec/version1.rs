//! Decodes format version 1, in which definitions and check failures are unframed postcard values.
//!
//! The layouts are copied here so that the current types can gain fields.

use serde::Deserialize;

use super::cursor::{Cursor, DecodeError};
use super::record::Record;
use super::{compact, opcode};
use crate::decision_kind::DecisionKindMap;
use crate::definition::{CheckFailure, Definition, Frame, SiteInfo};
use crate::ids::{CommunicatorId, ModuleId, SiteId};

#[derive(Deserialize)]
enum Note {
    Module(String),
    Site(Site),
    Communicator { id: CommunicatorId, member_count: u32 },
    Check(Check),
    ReorderedReduction(SiteId),
}

#[derive(Deserialize)]
struct Site {
    key: u64,
    call: String,
    frames: Vec<(ModuleId, u64)>,
    python_frames: Vec<(String, u32)>,
}

#[derive(Deserialize)]
struct Check {
    name: String,
    message: String,
    sites: Vec<SiteId>,
}

impl From<Check> for Record {
    fn from(Check { name, message, sites }: Check) -> Self {
        Self::CheckFailure(Box::new(CheckFailure { name, message, sites }))
    }
}

/// Decodes the next record of a trace.
#[inline(always)]
pub fn decode_record(
    cursor: &mut Cursor,
    next_indices: &mut DecisionKindMap<u64>,
) -> Result<Record, DecodeError> {
    match cursor.read_byte()? {
        opcode::VERSION_1_NOTE => decode_note(cursor),
        opcode => compact::decode_event(opcode, cursor, next_indices).map(Record::Event),
    }
}

#[cold]
fn decode_note(cursor: &mut Cursor) -> Result<Record, DecodeError> {
    let definition = match cursor.read_value()? {
        Note::Check(check) => return Ok(check.into()),
        Note::Module(path) => Definition::Module(path),
        Note::Site(Site { key, call, frames, python_frames }) => {
            let frames = frames.into_iter().map(|(module, offset)| Frame { module, offset });
            Definition::Site(SiteInfo { key, call, frames: frames.collect(), python_frames })
        }
        Note::Communicator { id, member_count } => Definition::Communicator { id, member_count },
        Note::ReorderedReduction(site) => Definition::ReorderedReduction(site),
    };
    Ok(Record::Definition(Box::new(definition)))
}

/// Decodes the next record of a journal, which has no opcode.
pub fn decode_journal_record(cursor: &mut Cursor) -> Result<Record, DecodeError> {
    cursor.read_value::<Check>().map(Record::from)
}
