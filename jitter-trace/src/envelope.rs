//! Message envelopes, and the patterns that select them (MPI 4.1, 3.2.3 and 3.2.4).

use crate::ids::{CommunicatorId, Rank, Tag};

/// The fields by which a receive selects a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    /// The communicator.
    pub communicator: CommunicatorId,
    /// The sender.
    pub source: Rank,
    /// The tag.
    pub tag: Tag,
}

/// The envelopes that a receive or probe matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// The communicator.
    pub communicator: CommunicatorId,
    /// The sender, or `None` for `MPI_ANY_SOURCE`.
    pub source: Option<Rank>,
    /// The tag, or `None` for `MPI_ANY_TAG`.
    pub tag: Option<Tag>,
}

impl Pattern {
    /// Whether `envelope` matches.
    #[inline]
    pub fn matches(&self, envelope: Envelope) -> bool {
        self.covers(&envelope.into())
    }

    /// Whether every envelope that matches `other` matches this pattern too.
    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        self.communicator == other.communicator
            && (self.source.is_none() || self.source == other.source)
            && (self.tag.is_none() || self.tag == other.tag)
    }

    /// Whether some envelope matches both patterns.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.communicator == other.communicator
            && (self.source.is_none() || other.source.is_none() || self.source == other.source)
            && (self.tag.is_none() || other.tag.is_none() || self.tag == other.tag)
    }

    /// This pattern, restricted to `source`.
    #[inline]
    pub fn with_source(self, source: Rank) -> Self {
        Self { source: Some(source), ..self }
    }
}

impl From<Envelope> for Pattern {
    #[inline]
    fn from(Envelope { communicator, source, tag }: Envelope) -> Self {
        Self { communicator, source: Some(source), tag: Some(tag) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covers_and_overlaps_agree_with_matches() {
        let (mut patterns, mut envelopes) = (Vec::new(), Vec::new());
        for communicator in [0, 1].map(CommunicatorId) {
            for (source, tag) in (0..9).map(|index| (index / 3, index % 3)) {
                envelopes.push(Envelope { communicator, source: Rank(source), tag });
                let (source, tag) = (source.checked_sub(1).map(Rank), tag.checked_sub(1));
                patterns.push(Pattern { communicator, source, tag });
            }
        }
        for first in &patterns {
            for second in &patterns {
                let selected = || envelopes.iter().filter(|&&envelope| second.matches(envelope));
                let matches_first = |&envelope: &Envelope| first.matches(envelope);
                assert_eq!(first.covers(second), selected().all(matches_first));
                assert_eq!(first.overlaps(second), selected().any(matches_first));
            }
        }
    }
}
