//! Framed records: an opcode, the record type, the payload's length, and a postcard payload.

use serde::{Deserialize, Serialize};
use strum::FromRepr;

use super::cursor::{Cursor, DecodeError};
use super::opcode;
use super::record::{Record, SkippedRecord};
use crate::decision_kind::DecisionKind;
use crate::definition::{CheckFailure, Definition};
use crate::event::{Event, PollMisses};
use crate::ids::SiteId;

/// The numbers are part of the format.
#[derive(Clone, Copy, FromRepr)]
#[repr(u32)]
pub enum RecordType {
    Module = 0,
    Site = 1,
    Communicator = 2,
    CheckFailure = 3,
    ReorderedReduction = 4,
    Window = 5,
    Path = 6,
    Decision = 7,
    WindowAccess = 8,
    WindowSync = 9,
    FileAccess = 10,
    ByteRange = 11,
    PayloadHash = 12,
}

impl RecordType {
    #[inline]
    fn get_opcode(self) -> u8 {
        match self {
            Self::WindowAccess | Self::WindowSync | Self::FileAccess => opcode::FRAMED_OPERATION,
            _ => opcode::FRAMED,
        }
    }
}

/// A decision of any kind. Unlike a compact one, it stores its index in full.
#[derive(Serialize, Deserialize)]
pub struct FramedDecision {
    pub kind_code: u32,
    pub index: u64,
    pub site: SiteId,
    pub pick: u32,
    pub misses: PollMisses,
    pub has_more_picks: bool,
    pub in_scope: bool,
}

/// Writes a framed event to `output` without allocating, and returns its length. `output` must be
/// large enough for the event, and below 128 bytes, so that the payload's length takes one byte.
pub fn encode_event(record_type: RecordType, payload: &impl Serialize, output: &mut [u8]) -> usize {
    let (prefix, body) = output.split_first_chunk_mut::<3>().expect("output holds any event");
    let payload_length = postcard::to_slice(payload, body).expect("output holds any event").len();
    *prefix = [record_type.get_opcode(), record_type as u8, payload_length as u8];
    prefix.len() + payload_length
}

fn encode_to_vec(record_type: RecordType, payload: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(payload)
        .and_then(|bytes| postcard::to_vec(&(record_type.get_opcode(), record_type as u32, bytes)))
        .expect("strings, integers and sized sequences always serialize")
}

/// The journal record for `failure`.
pub fn encode_check_failure(failure: &CheckFailure) -> Vec<u8> {
    encode_to_vec(RecordType::CheckFailure, failure)
}

impl Definition {
    /// The record in the current format.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Module(path) => encode_to_vec(RecordType::Module, path),
            Self::Site(site) => encode_to_vec(RecordType::Site, site),
            Self::Communicator { id, member_count } => {
                encode_to_vec(RecordType::Communicator, &(id, member_count))
            }
            Self::ReorderedReduction(site) => encode_to_vec(RecordType::ReorderedReduction, site),
            Self::Window(window) => encode_to_vec(RecordType::Window, window),
            Self::Path(path) => encode_to_vec(RecordType::Path, path),
        }
    }
}

/// Decodes the record after a framed `opcode`.
#[inline(never)]
pub fn decode_record(opcode: u8, cursor: &mut Cursor) -> Result<Record, DecodeError> {
    let record_type = RecordType::from_repr(cursor.read_u32()?);
    let payload = Cursor::new(cursor.read_length_prefixed()?);
    let skipped = Record::Skipped(match opcode {
        opcode::FRAMED_OPERATION => SkippedRecord::Operation,
        _ => SkippedRecord::Other,
    });
    let Some(record_type) = record_type else { return Ok(skipped) };
    if opcode != record_type.get_opcode() {
        return Err(DecodeError::Invalid);
    }
    // These payloads contain enums, to which a newer release may have appended variants.
    let has_open_enum = matches!(
        record_type,
        RecordType::WindowAccess
            | RecordType::WindowSync
            | RecordType::FileAccess
            | RecordType::ByteRange
    );
    match decode_payload(record_type, payload) {
        Ok(record) => Ok(record),
        Err(DecodeError::Invalid) if has_open_enum => Ok(skipped),
        // The payload is complete, so more input cannot help.
        Err(_) => Err(DecodeError::Invalid),
    }
}

/// Decodes the fields that this release knows, and ignores the rest of `payload`.
fn decode_payload(record_type: RecordType, mut payload: Cursor) -> Result<Record, DecodeError> {
    let define = |definition| Record::Definition(Box::new(definition));
    Ok(match record_type {
        RecordType::Module => define(Definition::Module(payload.read_value()?)),
        RecordType::Site => define(Definition::Site(payload.read_value()?)),
        RecordType::Communicator => define(Definition::Communicator {
            id: payload.read_value()?,
            member_count: payload.read_value()?,
        }),
        RecordType::ReorderedReduction => {
            define(Definition::ReorderedReduction(payload.read_value()?))
        }
        RecordType::Window => define(Definition::Window(payload.read_value()?)),
        RecordType::Path => define(Definition::Path(payload.read_value()?)),
        RecordType::CheckFailure => Record::CheckFailure(Box::new(payload.read_value()?)),
        RecordType::Decision => {
            let FramedDecision { kind_code, index, site, pick, misses, has_more_picks, in_scope } =
                payload.read_value()?;
            let Some(kind) = DecisionKind::from_code(kind_code) else {
                return Ok(Record::Skipped(SkippedRecord::Decision));
            };
            Record::Event(Event::Decision {
                kind,
                index,
                site,
                pick,
                misses,
                has_more_picks,
                in_scope,
            })
        }
        RecordType::WindowAccess => Record::Event(Event::WindowAccess(payload.read_value()?)),
        RecordType::WindowSync => Record::Event(Event::WindowSync(payload.read_value()?)),
        RecordType::FileAccess => Record::Event(Event::FileAccess(payload.read_value()?)),
        RecordType::ByteRange => Record::Event(Event::ByteRange(payload.read_value()?)),
        RecordType::PayloadHash => Record::Event(Event::PayloadHash(payload.read_value()?)),
    })
}
