//! Decisions that a sweep or a replay fixes in advance. Each is best-effort: a rank abandons one
//! that cannot happen, and the launch continues.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::decision_kind::{DecisionKind, DecisionKindMap};

const MAGIC: &[u8] = b"JITSCHED";

/// The outcome of a decision: one source or array index, or several for the some forms.
pub type Picks = SmallVec<u32, 2>;

/// The number of misses before a poll's success.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Unconstrained.
    #[default]
    Free,
    /// This many, followed by any that occur naturally.
    AtLeast(u32),
    /// This many; the next call blocks until it succeeds.
    Exactly(u32),
}

/// One forced decision of one rank.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ForcedDecision {
    /// The kind.
    #[serde(rename = "stream")]
    pub kind: DecisionKind,
    /// The index among the rank's decisions of `kind`.
    pub index: u64,
    /// The outcome. If empty, the outcome is unconstrained.
    pub picks: Picks,
    /// The timing.
    pub timing: Timing,
}

/// The bytes given to [`ReplaySchedule::from_bytes`] are not a schedule.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not a replay schedule of this jitter release")]
pub struct ScheduleError;

/// The decisions of one kind, in order of index.
#[derive(Default)]
struct Section {
    bytes: Vec<u8>,
    /// The offset of the first decision that no lookup has passed.
    cursor: usize,
}

/// One rank's forced decisions. They stay encoded until needed, since a replay may have millions.
#[derive(Default)]
pub struct ReplaySchedule {
    sections: DecisionKindMap<Section>,
    skipped_kind_count: usize,
}

/// Encodes a file from each section's decision kind code and bytes.
fn encode_sections(sections: &[(u32, &[u8])]) -> Vec<u8> {
    let mut bytes = MAGIC.to_vec();
    postcard::to_extend(sections, &mut bytes).expect("sized sequences always serialize");
    bytes
}

impl ReplaySchedule {
    /// A schedule that forces `decisions`, given in any order.
    pub fn new(decisions: &[ForcedDecision]) -> Self {
        let mut sorted: Vec<&ForcedDecision> = decisions.iter().collect();
        sorted.sort_by_key(|decision| decision.index);
        let mut schedule = Self::default();
        for ForcedDecision { kind, index, picks, timing } in sorted {
            let bytes = &mut schedule.sections[*kind].bytes;
            postcard::to_extend(&(index, picks, timing), bytes)
                .expect("integers and sized sequences always serialize");
        }
        schedule
    }

    /// The content of the schedule's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let sections: Vec<(u32, &[u8])> =
            self.sections.iter().map(|(kind, section)| (kind.to_code(), &*section.bytes)).collect();
        encode_sections(&sections)
    }

    /// Parses what [`Self::to_bytes`] returned, skipping the sections of unknown decision kinds.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ScheduleError> {
        let body = bytes.strip_prefix(MAGIC).ok_or(ScheduleError)?;
        let sections: Vec<(u32, &[u8])> = postcard::from_bytes(body).map_err(|_| ScheduleError)?;
        let mut schedule = Self::default();
        for (kind_code, bytes) in sections {
            match DecisionKind::from_code(kind_code) {
                Some(kind) => schedule.sections[kind].bytes = bytes.to_vec(),
                None => schedule.skipped_kind_count += usize::from(!bytes.is_empty()),
            }
        }
        Ok(schedule)
    }

    /// The number of unknown decision kinds whose decisions [`Self::from_bytes`] dropped.
    pub fn skipped_kind_count(&self) -> usize {
        self.skipped_kind_count
    }

    /// Whether no decision is forced.
    pub fn is_empty(&self) -> bool {
        self.sections.values().all(|section| section.bytes.is_empty())
    }

    /// The forced decision of `kind` at `index`. For each kind, `index` must not decrease between
    /// calls.
    #[inline]
    pub fn find_decision(&mut self, kind: DecisionKind, index: u64) -> Option<ForcedDecision> {
        let Section { bytes, cursor } = &mut self.sections[kind];
        while *cursor < bytes.len() {
            let ((next_index, picks, timing), remainder): ((u64, _, _), _) =
                postcard::take_from_bytes(&bytes[*cursor..]).ok()?;
            if next_index >= index {
                return (next_index == index).then_some(ForcedDecision {
                    kind,
                    index,
                    picks,
                    timing,
                });
            }
            *cursor = bytes.len() - remainder.len();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_decision(kind: DecisionKind, index: u64) -> ForcedDecision {
        ForcedDecision { kind, index, picks: (0..3).collect(), timing: Timing::Exactly(300) }
    }

    #[test]
    fn decisions_of_every_kind_round_trip() {
        let create_pair = |kind| [7, 2].map(|index| create_decision(kind, index));
        let decisions = DecisionKind::ALL.map(create_pair).concat();
        let bytes = ReplaySchedule::new(&decisions).to_bytes();
        let mut schedule = ReplaySchedule::from_bytes(&bytes).unwrap();
        for kind in DecisionKind::ALL {
            for index in [0, 2, 2, 3, 7, 8] {
                let expected = matches!(index, 2 | 7).then(|| create_decision(kind, index));
                assert_eq!(schedule.find_decision(kind, index), expected);
            }
        }
    }

    #[test]
    fn sections_of_unknown_kinds_are_skipped_and_counted() {
        let sections: &[(u32, &[u8])] = &[(99, &[1, 2, 3]), (100, &[]), (0, &[5, 0, 0])];
        let bytes = encode_sections(sections);
        let mut schedule = ReplaySchedule::from_bytes(&bytes).unwrap();
        assert_eq!(schedule.skipped_kind_count(), 1);
        assert!(schedule.find_decision(DecisionKind::Match, 5).is_some());
    }

    #[test]
    fn truncated_files_are_rejected() {
        let bytes = ReplaySchedule::new(&[create_decision(DecisionKind::Any, 1)]).to_bytes();
        for length in 0..bytes.len() {
            assert!(ReplaySchedule::from_bytes(&bytes[..length]).is_err());
        }
    }
}
