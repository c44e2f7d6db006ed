//! The encoding of records.
//!
//! A record begins with an opcode byte. The frequent events are *compact*: the opcode fixes their
//! LEB128 fields, so a wildcard decision takes three bytes. Every other record is *framed*: it
//! carries its type and length, so a reader can skip an unknown type and unknown trailing fields.

mod compact;
mod cursor;
mod encoder;
mod framed;
mod opcode;
mod reader;
mod record;
#[cfg(test)]
mod tests;
pub(crate) mod version1;
mod version2;
mod writer;

pub(crate) use cursor::{Cursor, DecodeError};
pub use encoder::{EventEncoder, MAX_EVENT_BYTES};
pub(crate) use framed::encode_check_failure;
pub use reader::TraceReader;
pub use record::{Record, SkippedRecord};
pub(crate) use version2::decode_record;
pub use writer::TraceWriter;
