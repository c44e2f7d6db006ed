//! Rule 6: a successful probe is never retracted (MPI 4.1, 3.8.1).

use jitter_trace::{Envelope, Pattern};

use crate::fault::Fault;

const MAX_MESSAGES: usize = 256;

/// The messages that a probe has shown to the program and no receive has taken.
#[derive(Default)]
pub struct RevealedMessages {
    messages: Vec<Envelope>,
    /// There were too many to list, so any pattern may match one.
    has_overflowed: bool,
}

impl RevealedMessages {
    pub fn insert(&mut self, message: Envelope) {
        if !self.has_overflowed && !self.messages.contains(&message) {
            self.messages.push(message);
            self.has_overflowed = self.messages.len() > MAX_MESSAGES;
        }
    }

    #[inline]
    pub fn remove(&mut self, message: Envelope) {
        if !self.messages.is_empty() {
            self.messages.retain(|&revealed| revealed != message);
        }
    }

    /// Whether a probe for `pattern` must succeed.
    #[inline]
    pub fn has_match(&self, pattern: &Pattern) -> bool {
        !Fault::RetractProbe.is_injected()
            && (self.has_overflowed
                || self.messages.iter().any(|&message| pattern.matches(message)))
    }
}
