//! The header of a rank's trace: counters and the blocked call, readable while the rank runs.

use std::io::Read;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::blocked_call::{BlockedCall, Peer, WaitState};
use crate::decision_kind::DecisionKind;
use crate::error::TraceError;
use crate::event::PollMisses;
use crate::ids::{Rank, SiteId};
use crate::perturbation::{Perturbation, PerturbationSet};
use crate::version::FormatVersion;

/// The size of the header that this release writes.
pub const HEADER_BYTES: usize = FormatVersion::CURRENT.header_bytes();
const WORD_COUNT: usize = HEADER_BYTES / size_of::<u64>();
const MAGIC: u64 = u64::from_le_bytes(*b"JITTRACE");

/// The words that hold the [`PollMisses`] of the first decision kinds, and of the further ones.
const MISS_WORDS: std::ops::Range<usize> = 20..24;
const FURTHER_MISS_WORDS: std::ops::Range<usize> = 32..48;
const _: () = assert!(get_miss_word_index(DecisionKind::COUNT as u32 - 1) < FURTHER_MISS_WORDS.end);
// A miss word holds the count in its low 32 bits, then these fields.
const MISS_DENIED_SHIFT: u32 = 32;
const MISS_SITE_SHIFT: u32 = 33;

#[inline(always)]
const fn get_miss_word_index(kind_code: u32) -> usize {
    let index = MISS_WORDS.start + kind_code as usize;
    if index < MISS_WORDS.end { index } else { index - MISS_WORDS.end + FURTHER_MISS_WORDS.start }
}

/// A word of the header. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderField {
    /// `JITTRACE`.
    Magic = 0,
    /// The [`FormatVersion`].
    Version = 1,
    /// The rank.
    Rank = 2,
    /// The size of `MPI_COMM_WORLD`.
    WorldSize = 3,
    /// The number of bytes of complete records that follow the header.
    RecordBytes = 4,
    /// A bit for each [`HeaderFlag`].
    Flags = 5,
    /// The [`PerturbationSet`] of those that changed a call.
    AppliedPerturbations = 6,
    /// The [`PerturbationSet`] of those that had a call to change, enabled or not.
    ApplicablePerturbations = 7,
    /// Calls that made progress.
    ProgressCount = 8,
    /// Wildcard receives and probes, and any and some completions.
    WildcardCount = 9,
    /// Those wildcard calls that were decided among two or more candidates.
    ChoiceCount = 10,
    /// Calls whose order had to be left to the MPI.
    UncontrolledCount = 11,
    /// The time spent in holds and delays.
    AddedNanos = 12,
    /// Failures of the library's own checks.
    CheckFailureCount = 13,
    /// [`BlockedCall::state`].
    WaitState = 14,
    /// [`BlockedCall::site`].
    WaitSite = 15,
    /// [`BlockedCall::peer`].
    WaitPeer = 16,
    /// [`BlockedCall::tag`].
    WaitTag = 17,
    /// [`BlockedCall::is_send`] and [`BlockedCall::cause`].
    WaitDetail = 18,
    /// The process id.
    Pid = 19,
    /// 1 plus the status that the process passed to `exit`, or 0.
    ExitStatus = 24,
    /// A hash of the host name.
    HostHash = 25,
    /// The first fatal signal that the process received, or 0.
    FatalSignal = 26,
    /// Polls that jitter answered with "not yet".
    DeniedPollCount = 27,
    /// Sandboxed checks that reached a verdict.
    TestedCount = 30,
    /// Sandboxed checks that were due, but were skipped or reached no verdict.
    UntestedCount = 31,
}

/// A condition that occurred at least once. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderFlag {
    /// The rank returned from `MPI_Finalize`.
    Finalized = 0,
    /// The trace reached its size limit, and later events are missing.
    LimitReached = 1,
    /// Several threads called MPI.
    Threads = 2,
    /// The rank used one-sided atomics or locks.
    OneSided = 3,
    /// The rank used a shared file pointer.
    SharedFilePointer = 4,
    /// The rank used spawned or connected processes, or a communicator from a session.
    ExternalCommunicator = 5,
    /// A request was cancelled.
    Cancel = 6,
    /// The rank was part of a proven deadlock.
    Deadlock = 7,
    /// The rank called `MPI_Abort`.
    Aborted = 8,
    /// The file could not grow, and later events are missing.
    DiskFull = 9,
    /// Several ranks accessed one path, and at least one of them modified it.
    SharedPath = 10,
    /// The program imports an MPI function that the library does not know.
    UnknownCall = 11,
    /// A collective call failed, or is missing from the trace, so the ranks' counts may differ.
    UnrecordedCollective = 12,
    /// [`HeaderField::FatalSignal`] is recorded.
    RecordsSignals = 13,
}

/// The header. Only its own rank writes it. All zeroes is a valid, uninitialized header.
#[repr(C)]
#[derive(Debug)]
pub struct RankHeader([AtomicU64; WORD_COUNT]);

impl Default for RankHeader {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; WORD_COUNT])
    }
}

/// Encodes `None` as 0, and any other value as itself plus 1.
#[inline(always)]
pub(crate) fn encode_optional(value: Option<u32>) -> u64 {
    value.map_or(0, |value| u64::from(value) + 1)
}

fn decode_optional(word: u64) -> Option<u32> {
    word.checked_sub(1).map(|value| value as u32)
}

impl RankHeader {
    /// Initializes a zeroed header for the current format. The magic number is written last.
    pub fn initialize(&self, rank: Rank, world_size: u32) {
        self.set(HeaderField::Version, FormatVersion::CURRENT as u64);
        self.set(HeaderField::Rank, rank.0.into());
        self.set(HeaderField::WorldSize, world_size.into());
        self.set(HeaderField::Magic, MAGIC);
    }

    /// Reads a header of any supported version, and leaves `input` at the first record.
    pub fn read_from(mut input: impl Read) -> Result<Self, TraceError> {
        let mut bytes = [0; HEADER_BYTES];
        let (common, extension) = bytes.split_at_mut(FormatVersion::V1.header_bytes());
        input.read_exact(common)?;
        let read_word =
            |field: HeaderField| u64::from_le_bytes(common.as_chunks().0[field as usize]);
        match (read_word(HeaderField::Magic), read_word(HeaderField::Version)) {
            (MAGIC, 1) => {}
            (MAGIC, 2) => input.read_exact(extension)?,
            (MAGIC, version @ 3..) => return Err(TraceError::NewerVersion(version)),
            _ => return Err(TraceError::NotATrace),
        }
        let words = bytes.as_chunks().0;
        Ok(Self(std::array::from_fn(|index| u64::from_le_bytes(words[index]).into())))
    }

    /// The header as it is stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        let bytes = self.0.iter().flat_map(|word| word.load(Relaxed).to_le_bytes());
        bytes.take(self.version().header_bytes()).collect()
    }

    /// The format version of the trace, and of the rank's journal.
    pub fn version(&self) -> FormatVersion {
        match self.get(HeaderField::Version) {
            1 => FormatVersion::V1,
            _ => FormatVersion::CURRENT,
        }
    }

    /// Reads a word.
    #[inline]
    pub fn get(&self, field: HeaderField) -> u64 {
        self.0[field as usize].load(Relaxed)
    }

    /// Writes a word.
    #[inline]
    pub fn set(&self, field: HeaderField, value: u64) {
        self.0[field as usize].store(value, Relaxed);
    }

    /// Adds `amount` to a counter. There is one writer, so this is no atomic read-modify-write.
    #[inline]
    pub fn add(&self, field: HeaderField, amount: u64) {
        self.set(field, self.get(field) + amount);
    }

    /// Sets `flag`. Any thread may call this.
    pub fn set_flag(&self, flag: HeaderFlag) {
        self.0[HeaderField::Flags as usize].fetch_or(1 << flag as u32, Relaxed);
    }

    /// Whether `flag` is set.
    #[inline]
    pub fn has_flag(&self, flag: HeaderFlag) -> bool {
        self.get(HeaderField::Flags) >> flag as u32 & 1 == 1
    }

    /// Adds `perturbation` to the set in `field`: the applied or the applicable ones.
    #[inline]
    pub fn insert_perturbation(&self, field: HeaderField, perturbation: Perturbation) {
        self.set(field, self.get(field) | 1 << perturbation as u32);
    }

    /// The set in `field`: the applied or the applicable perturbations.
    pub fn get_perturbations(&self, field: HeaderField) -> PerturbationSet {
        PerturbationSet(self.get(field))
    }

    /// Publishes the call in which the rank waits. The state is written last.
    #[inline]
    pub fn set_blocked_call(&self, call: BlockedCall) {
        let peer = match call.peer {
            None => 0,
            Some(Peer::Any) => 1,
            Some(Peer::Rank(rank)) => u64::from(rank.0) + 2,
        };
        let cause = encode_optional(call.cause.map(|perturbation| perturbation as u32));
        self.set(HeaderField::WaitSite, call.site.0.into());
        self.set(HeaderField::WaitPeer, peer);
        self.set(HeaderField::WaitTag, encode_optional(call.tag));
        self.set(HeaderField::WaitDetail, cause << 1 | u64::from(call.is_send));
        self.set(HeaderField::WaitState, call.state as u64);
    }

    /// The call in which the rank waits, or `None` if it is running.
    pub fn get_blocked_call(&self) -> Option<BlockedCall> {
        let state = WaitState::from_code(self.get(HeaderField::WaitState));
        if state == WaitState::Running {
            return None;
        }
        let detail = self.get(HeaderField::WaitDetail);
        Some(BlockedCall {
            state,
            site: SiteId(self.get(HeaderField::WaitSite) as u32),
            peer: match self.get(HeaderField::WaitPeer) {
                0 => None,
                1 => Some(Peer::Any),
                word => Some(Peer::Rank(Rank((word - 2) as u32))),
            },
            tag: decode_optional(self.get(HeaderField::WaitTag)),
            is_send: detail & 1 == 1,
            cause: decode_optional(detail >> 1)
                .and_then(|index| Perturbation::ALL.get(index as usize).copied()),
        })
    }

    #[inline(always)]
    fn get_miss_word(&self, kind: DecisionKind) -> &AtomicU64 {
        &self.0[get_miss_word_index(kind.to_code())]
    }

    /// The misses of `kind` since its last success. They are kept here to survive a `SIGKILL`.
    #[inline]
    pub fn get_misses(&self, kind: DecisionKind) -> PollMisses {
        let word = self.get_miss_word(kind).load(Relaxed);
        PollMisses {
            count: word as u32,
            site: SiteId((word >> MISS_SITE_SHIFT) as u32),
            denied: word >> MISS_DENIED_SHIFT & 1 == 1,
        }
    }

    /// Counts a poll at `site` that missed. `denied` says that jitter withheld its success.
    #[inline]
    pub fn record_miss(&self, kind: DecisionKind, site: SiteId, denied: bool) {
        if denied {
            self.add(HeaderField::DeniedPollCount, 1);
        }
        let previous = self.get_misses(kind);
        let replaces_site = previous.count == 0 || (denied && !previous.denied);
        let site = if replaces_site { site } else { previous.site };
        let word = u64::from(site.0) << MISS_SITE_SHIFT
            | u64::from(denied || previous.denied) << MISS_DENIED_SHIFT
            | u64::from(previous.count.saturating_add(1));
        self.get_miss_word(kind).store(word, Relaxed);
    }

    /// The fast path of [`Self::record_miss`], for a count that is in `1..u32::MAX`.
    #[inline]
    pub fn increment_misses(&self, kind: DecisionKind) {
        let word = self.get_miss_word(kind);
        word.store(word.load(Relaxed) + 1, Relaxed);
    }

    /// Returns the misses of `kind`, and resets them.
    #[inline]
    pub fn take_misses(&self, kind: DecisionKind) -> PollMisses {
        let misses = self.get_misses(kind);
        self.get_miss_word(kind).store(0, Relaxed);
        misses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn miss_words_of_further_kinds_follow_the_version_1_header() {
        assert_eq!([0, 3, 4, 19].map(get_miss_word_index), [20, 23, 32, 47]);
    }

    #[test]
    fn misses_keep_the_site_of_the_first_denied_poll() {
        let (header, kind) = (RankHeader::default(), DecisionKind::Probe);
        header.record_miss(kind, SiteId(1), false);
        header.record_miss(kind, SiteId(2), true);
        header.record_miss(kind, SiteId(3), true);
        header.increment_misses(kind);
        assert_eq!(header.get_misses(DecisionKind::Poll), PollMisses::default());
        assert_eq!(
            header.take_misses(kind),
            PollMisses { count: 4, site: SiteId(2), denied: true }
        );
        assert_eq!(header.get_misses(kind), PollMisses::default());
        assert_eq!(header.get(HeaderField::DeniedPollCount), 2);
    }

    #[test]
    fn blocked_call_round_trips() {
        let header = RankHeader::default();
        header.initialize(Rank(1), 2);
        assert_eq!(header.get_blocked_call(), None);
        for peer in [None, Some(Peer::Any), Some(Peer::Rank(Rank(0)))] {
            let call = BlockedCall {
                state: WaitState::Native,
                site: SiteId(9),
                peer,
                tag: Some(0),
                is_send: true,
                cause: Some(Perturbation::SyncSends),
            };
            header.set_blocked_call(call);
            let stored = RankHeader::read_from(&header.to_bytes()[..]).unwrap();
            assert_eq!(stored.get_blocked_call(), Some(call));
        }
    }
}
