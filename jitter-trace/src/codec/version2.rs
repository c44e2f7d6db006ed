//! Decodes format version 2.

use super::cursor::{Cursor, DecodeError};
use super::record::Record;
use super::{compact, framed, opcode};
use crate::decision_kind::DecisionKindMap;
use crate::event::Event;
use crate::ids::ThreadId;

/// Decodes the next record of a trace or journal.
#[inline(always)]
pub fn decode_record(
    cursor: &mut Cursor,
    next_indices: &mut DecisionKindMap<u64>,
) -> Result<Record, DecodeError> {
    match cursor.read_byte()? {
        opcode @ (opcode::FRAMED | opcode::FRAMED_OPERATION) => {
            framed::decode_record(opcode, cursor)
        }
        opcode::THREAD_SWITCH => {
            Ok(Record::Event(Event::ThreadSwitch { thread: ThreadId(cursor.read_u32()?) }))
        }
        opcode => compact::decode_event(opcode, cursor, next_indices).map(Record::Event),
    }
}
