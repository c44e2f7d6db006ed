//! Encodes a rank's events, and numbers its operations.

use jitter_config::TraceDetail;
use jitter_trace::{Definition, Event, EventEncoder, MAX_EVENT_BYTES};

/// Where the records of a trace go.
pub trait TraceSink {
    /// What is to be recorded, or `None` for nothing. It may decrease, but never increases.
    fn get_detail(&self) -> Option<TraceDetail>;

    /// The `length` bytes after the last record, or `None` if nothing can be written.
    fn reserve_bytes(&mut self, length: usize) -> Option<&mut [u8]>;

    /// Appends the first `length` reserved bytes to the trace.
    fn commit_bytes(&mut self, length: usize);

    /// Makes the trace so far visible to other nodes.
    fn flush(&self);

    /// Ends the trace.
    fn close(&mut self);
}

/// The number of a send, receive, probe or collective among those that its rank has started.
#[derive(Clone, Copy, Default)]
pub(crate) struct OperationIndex(u64);

/// Writes one rank's trace.
pub struct Recorder<S> {
    pub(crate) sink: S,
    encoder: EventEncoder,
    operation_count: u64,
}

impl<S: TraceSink> Recorder<S> {
    pub(crate) fn new(sink: S) -> Self {
        Self { sink, encoder: EventEncoder::default(), operation_count: 0 }
    }

    /// Whether every operation is recorded.
    #[inline(always)]
    pub(crate) fn records_operations(&self) -> bool {
        self.sink.get_detail() == Some(TraceDetail::Full)
    }

    #[inline(always)]
    pub(crate) fn records_decisions(&self) -> bool {
        self.sink.get_detail() >= Some(TraceDetail::Decisions)
    }

    /// The caller has checked the level of detail.
    #[inline(always)]
    pub(crate) fn write_event(&mut self, event: Event) {
        if let Some(bytes) =
            self.sink.reserve_bytes(MAX_EVENT_BYTES).and_then(<[u8]>::first_chunk_mut)
        {
            let length = self.encoder.encode(event, bytes);
            self.sink.commit_bytes(length);
        }
    }

    /// Writes `definition`, at any level of detail.
    pub fn write_definition(&mut self, definition: &Definition) {
        if self.sink.get_detail().is_none() {
            return;
        }
        let record = definition.to_bytes();
        if let Some(bytes) = self.sink.reserve_bytes(record.len()) {
            bytes.copy_from_slice(&record);
            self.sink.commit_bytes(record.len());
        }
    }

    /// Writes `event`, which starts an operation.
    #[inline]
    pub(crate) fn start_operation(&mut self, event: Event) -> OperationIndex {
        if self.records_operations() {
            self.write_event(event);
        }
        self.operation_count += 1;
        OperationIndex(self.operation_count - 1)
    }

    /// Writes the event that `create_event` returns for the age of `operation`.
    #[inline(always)]
    pub(crate) fn write_operation_event(
        &mut self,
        operation: OperationIndex,
        create_event: impl FnOnce(u64) -> Event,
    ) {
        if self.records_operations() {
            self.write_event_out_of_line(create_event(self.operation_count - 1 - operation.0));
        }
    }

    /// Keeps the encoder out of the fast path, which never records operations.
    #[inline(never)]
    fn write_event_out_of_line(&mut self, event: Event) {
        self.write_event(event);
    }
}
