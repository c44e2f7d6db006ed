//! Builds a trace in memory.

use super::encoder::{EventEncoder, MAX_EVENT_BYTES};
use crate::definition::Definition;
use crate::event::Event;
use crate::header::{HeaderField, RankHeader};
use crate::ids::Rank;

/// Builds a rank's trace in memory, for tests and fuzz targets. The library writes to a mapping.
pub struct TraceWriter {
    header: RankHeader,
    records: Vec<u8>,
    encoder: EventEncoder,
}

impl TraceWriter {
    /// A trace in the current format with no records.
    pub fn new(rank: Rank, world_size: u32) -> Self {
        let header = RankHeader::default();
        header.initialize(rank, world_size);
        Self { header, records: Vec::new(), encoder: EventEncoder::default() }
    }

    /// The trace's header.
    pub fn header(&self) -> &RankHeader {
        &self.header
    }

    /// Appends `event`.
    pub fn write_event(&mut self, event: Event) {
        let mut bytes = [0; MAX_EVENT_BYTES];
        let length = self.encoder.encode(event, &mut bytes);
        self.write_bytes(&bytes[..length]);
    }

    /// Appends `definition`.
    pub fn write_definition(&mut self, definition: &Definition) {
        self.write_bytes(&definition.to_bytes());
    }

    /// Appends already encoded records, without validating them.
    pub fn write_bytes(&mut self, bytes: &[u8]) {
        self.records.extend(bytes);
        self.header.set(HeaderField::RecordBytes, self.records.len() as u64);
    }

    /// The content of the trace's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.header.to_bytes()[..], &self.records].concat()
    }
}
