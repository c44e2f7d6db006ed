//! The first byte of a record. Its high bits select the record, and its low bits hold small fields.

/// Version 1 only: a definition or check failure without a length.
pub const VERSION_1_NOTE: u8 = 0x01;
pub const MATCHED: u8 = 0x02;
pub const COMPLETED: u8 = 0x03;
pub const CANCELLED: u8 = 0x04;
pub const CANDIDATE: u8 = 0x05;
pub const THREAD_SWITCH: u8 = 0x06;

pub const FRAMED: u8 = 0x08;
/// A framed record that starts an operation. Ages stay correct for a reader that skips it.
pub const FRAMED_OPERATION: u8 = 0x09;

/// The bits that hold a send's mode, a collective's flow or a decision's kind.
pub const VARIANT_MASK: u8 = 0x03;

pub const SEND: u8 = 0x10;
pub const LAST_SEND: u8 = SEND | VARIANT_MASK;

pub const RECEIVE: u8 = 0x20;
pub const PROBE: u8 = 0x21;

pub const COLLECTIVE: u8 = 0x30;
pub const IS_ROOT: u8 = 0x04;
pub const LAST_COLLECTIVE: u8 = COLLECTIVE | IS_ROOT | VARIANT_MASK;

/// A decision whose kind fits [`VARIANT_MASK`]. Those of further kinds are framed.
pub const DECISION: u8 = 0x80;
pub const HAS_MORE_PICKS: u8 = 0x04;
pub const HAS_INDEX_DELTA: u8 = 0x08;
pub const HAS_MISSES: u8 = 0x10;
pub const DENIED: u8 = 0x20;
pub const IN_SCOPE: u8 = 0x40;
