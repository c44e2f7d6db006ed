//! The ids, events and file formats that jitter's library and command share.
//!
//! - A rank's trace is a [`RankHeader`], updated in place, followed by a stream of [`Event`]s and
//!   [`Definition`]s. [`EventEncoder`] writes the current format; [`TraceReader`] reads every one.
//! - The [`journal`] holds a rank's check failures.
//! - A [`ReplaySchedule`] holds the decisions that a launch forces on a rank.
//! - [`SeededRng`], [`hash_words`] and [`PerturbationSet`] compute the values that a replay derives
//!   from a stored seed, and so are part of the format.
//!
//! `docs/traces.md` specifies the bytes.
#![forbid(unsafe_code)]

mod blocked_call;
mod codec;
mod decision_kind;
mod definition;
mod envelope;
mod error;
mod event;
mod extended_event;
mod file_names;
mod header;
mod ids;
pub mod journal;
mod perturbation;
mod random;
mod schedule;
mod time;
mod version;

pub use blocked_call::{BlockedCall, Peer, WaitState};
pub use codec::{EventEncoder, MAX_EVENT_BYTES, Record, SkippedRecord, TraceReader, TraceWriter};
pub use decision_kind::{CANCELLED_PICK, DecisionKind, DecisionKindMap};
pub use definition::{CheckFailure, Definition, Frame, SiteInfo, WindowInfo};
pub use envelope::{Envelope, Pattern};
pub use error::TraceError;
pub use event::{CollectiveFlow, Event, MAX_CANDIDATES, PollMisses, SendMode};
pub use extended_event::*;
pub use file_names::*;
pub use header::{HEADER_BYTES, HeaderField, HeaderFlag, RankHeader};
pub use ids::*;
pub use perturbation::{Perturbation, PerturbationSet};
pub use random::{Fraction, RngDomain, SeededRng, hash_text, hash_words};
pub use schedule::{ForcedDecision, Picks, ReplaySchedule, ScheduleError, Timing};
pub use time::{Clock, MILLISECOND, Nanos};
pub use version::FormatVersion;
