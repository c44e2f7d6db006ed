//! What the matcher needs to know about the MPI's queue of unmatched messages.

use jitter_trace::{CommunicatorId, Envelope, Pattern, Rank};

/// One poll probes at most this many ranks on other nodes, so its cost does not grow with the job.
const SAMPLE_SIZE: u32 = 32;

/// The messages that have arrived at this rank and have no receive.
pub trait MessageQueue {
    /// The first message that matches `pattern`. It stays queued.
    fn probe_message(&mut self, pattern: Pattern) -> Option<Envelope>;

    /// Appends the ranks worth probing: a bounded number, which may vary between calls.
    fn list_likely_senders(&mut self, communicator: CommunicatorId, senders: &mut Vec<Rank>);

    /// The world rank of every other possible sender, if they are few enough to list.
    fn get_peers(&self, communicator: CommunicatorId) -> Option<&[u32]>;
}

/// The next few of `size` ranks, in cyclic order from `cursor`, which is advanced.
pub fn sample_ranks(cursor: &mut u32, size: u32) -> impl Iterator<Item = u32> + use<> {
    let (start, end) = (*cursor, *cursor + size.min(SAMPLE_SIZE));
    *cursor = end % size;
    (start..end).map(move |rank| rank % size)
}
