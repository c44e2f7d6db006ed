//! The call in which a rank currently waits.

use crate::ids::{Rank, SiteId, Tag};
use crate::perturbation::Perturbation;

/// Whether and how a rank waits. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitState {
    /// It may send at any time.
    Running = 0,
    /// It is inside a call, in the library's polling loop.
    Blocked = 1,
    /// The program's own tests and probes keep missing.
    Polling = 2,
    /// It is inside a blocking call of the MPI, where the library cannot poll.
    Native = 3,
}

impl WaitState {
    /// The inverse of `as u64`. An unknown `code` gives [`Self::Running`].
    #[inline]
    pub fn from_code(code: u64) -> Self {
        match code {
            1 => Self::Blocked,
            2 => Self::Polling,
            3 => Self::Native,
            _ => Self::Running,
        }
    }
}

/// The other end of a point-to-point call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// `MPI_ANY_SOURCE`.
    Any,
    /// One rank.
    Rank(Rank),
}

impl From<Option<Rank>> for Peer {
    /// Converts the source of a [`Pattern`](crate::Pattern).
    #[inline]
    fn from(source: Option<Rank>) -> Self {
        source.map_or(Self::Any, Self::Rank)
    }
}

/// The call in which a rank waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockedCall {
    /// How it waits.
    pub state: WaitState,
    /// The call site.
    pub site: SiteId,
    /// The rank that it waits for, or `None` if the call has no envelope.
    pub peer: Option<Peer>,
    /// The tag, or `None` for `MPI_ANY_TAG`.
    pub tag: Option<Tag>,
    /// Whether it waits for a send.
    pub is_send: bool,
    /// The perturbation that made it wait.
    pub cause: Option<Perturbation>,
}

impl BlockedCall {
    /// Formats the peer and tag as ` from rank 2, tag 7`. Empty if the call has no envelope.
    pub fn format_envelope(&self) -> String {
        let peer = match self.peer {
            None => return String::new(),
            Some(Peer::Any) => "any rank".into(),
            Some(Peer::Rank(rank)) => format!("rank {rank}"),
        };
        let direction = if self.is_send { "to" } else { "from" };
        let tag = self.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        format!(" {direction} {peer}, {tag}")
    }
}
