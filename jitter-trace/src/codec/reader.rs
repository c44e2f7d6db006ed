//! Reads a rank's trace as a stream.

use std::io::Read;

use super::cursor::{Cursor, DecodeError};
use super::record::Record;
use super::{compact, version1, version2};
use crate::decision_kind::DecisionKindMap;
use crate::error::TraceError;
use crate::event::Event;
use crate::header::{HeaderField, RankHeader};
use crate::version::FormatVersion;

/// The minimum number of bytes that one refill requests.
const CHUNK_BYTES: usize = 32 << 10;

/// Reads a trace of any supported version, in memory bounded by its longest record.
///
/// The reader buffers its input, so a plain `File` is as fast as a `BufRead`.
pub struct TraceReader<R> {
    input: R,
    header: RankHeader,
    version: FormatVersion,
    buffer: Vec<u8>,
    /// The index in `buffer` of the next record.
    position: usize,
    /// The file offset of the start of `buffer`.
    buffer_offset: u64,
    /// The record bytes still to be read from `input`. Bytes beyond them were never committed.
    unread_bytes: u64,
    next_indices: DecisionKindMap<u64>,
    skipped_record_count: u64,
}

impl<R: Read> TraceReader<R> {
    /// Reads and validates the header.
    pub fn new(mut input: R) -> Result<Self, TraceError> {
        let header = RankHeader::read_from(&mut input)?;
        Ok(Self {
            input,
            version: header.version(),
            buffer: Vec::new(),
            position: 0,
            buffer_offset: header.version().header_bytes() as u64,
            unread_bytes: header.get(HeaderField::RecordBytes),
            next_indices: DecisionKindMap::default(),
            skipped_record_count: 0,
            header,
        })
    }

    /// The trace's header.
    pub fn header(&self) -> &RankHeader {
        &self.header
    }

    /// Consumes the reader, and returns the trace's header.
    pub fn into_header(self) -> RankHeader {
        self.header
    }

    /// The file offset of the next record.
    pub fn offset(&self) -> u64 {
        self.buffer_offset + self.position as u64
    }

    /// The number of [`Record::Skipped`] returned so far.
    pub fn skipped_record_count(&self) -> u64 {
        self.skipped_record_count
    }

    /// The fast path of [`Self::read_record`]: returns the next record if it is a compact event
    /// that is already buffered, and otherwise consumes nothing. Once inlined, the caller's `match`
    /// on the event merges with the dispatch on the opcode.
    #[inline(always)]
    pub fn read_buffered_event(&mut self) -> Option<Event> {
        let mut cursor = Cursor::new(self.buffer.get(self.position..)?);
        let opcode = cursor.read_byte().ok()?;
        let event = compact::decode_event(opcode, &mut cursor, &mut self.next_indices).ok()?;
        self.position = self.buffer.len() - cursor.len();
        Some(event)
    }

    /// Returns the next record, or `None` at the end of the trace.
    pub fn read_record(&mut self) -> Result<Option<Record>, TraceError> {
        loop {
            let mut cursor = Cursor::new(&self.buffer[self.position..]);
            let result = match self.version {
                FormatVersion::V1 => version1::decode_record(&mut cursor, &mut self.next_indices),
                FormatVersion::V2 => version2::decode_record(&mut cursor, &mut self.next_indices),
            };
            match result {
                Ok(record) => {
                    self.position = self.buffer.len() - cursor.len();
                    if let Record::Skipped(_) = record {
                        self.skipped_record_count += 1;
                    }
                    return Ok(Some(record));
                }
                Err(DecodeError::UnexpectedEnd) if self.unread_bytes > 0 => self.refill_buffer()?,
                Err(_) if self.position == self.buffer.len() => return Ok(None),
                Err(_) => return Err(TraceError::Corrupt(self.offset())),
            }
        }
    }

    /// Drops the decoded bytes, and appends more input. The request doubles while a record is
    /// incomplete, so that a long record is decoded in linear time.
    #[cold]
    fn refill_buffer(&mut self) -> Result<(), TraceError> {
        self.buffer_offset = self.offset();
        self.buffer.drain(..self.position);
        self.position = 0;
        let requested = self.unread_bytes.min(CHUNK_BYTES.max(self.buffer.len()) as u64);
        self.buffer.reserve_exact(requested as usize);
        let received = self.input.by_ref().take(requested).read_to_end(&mut self.buffer)?;
        self.unread_bytes -= received as u64;
        if received == 0 { Err(TraceError::Truncated) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::writer::TraceWriter;
    use crate::ids::Rank;

    #[test]
    fn buffer_size_is_independent_of_trace_length() {
        let mut writer = TraceWriter::new(Rank(0), 1);
        (0..200_000).for_each(|age| writer.write_event(Event::Completed { age }));
        let bytes = writer.to_bytes();
        let mut reader = TraceReader::new(&bytes[..]).unwrap();
        for age in 0..200_000 {
            let buffered = reader.read_buffered_event().map(Record::Event);
            let record = buffered.or_else(|| reader.read_record().unwrap());
            assert_eq!(record, Some(Record::Event(Event::Completed { age })));
        }
        assert_eq!(reader.read_record().unwrap(), None);
        assert_eq!(reader.offset(), bytes.len() as u64);
        assert!(reader.buffer.capacity() <= 2 * CHUNK_BYTES);
    }
}
