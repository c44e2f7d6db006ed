//! Checks that all members of a communicator call its collectives in one order (MPI 4.1, 6.14).
//!
//! The library's own barriers could otherwise match a program's `MPI_Ibarrier`, and hide the error.

use jitter_trace::{HeaderFlag, Rank, SiteId};

use super::ids::OperationId;
use super::rank::RankExecution;

/// One side of a [`CollectiveMismatch`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MismatchedCall {
    /// The calling rank.
    pub rank: Rank,
    /// The call site on that rank.
    pub site: SiteId,
    /// The name of the MPI function, without the `_c` suffix of a large-count form.
    pub function: String,
}

/// Two ranks called different functions as the same collective of one communicator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CollectiveMismatch {
    /// The call of the lowest member, and the first call that differs from it.
    pub calls: [MismatchedCall; 2],
}

impl CollectiveMismatch {
    /// The name of the check. Stored findings are keyed by it.
    pub const CHECK_NAME: &str = "collective: order";
}

/// The first mismatch among the members of `collectives`, if the traces hold every collective.
pub fn find_mismatch(
    ranks: &[RankExecution],
    collectives: &[Vec<OperationId>],
) -> Option<CollectiveMismatch> {
    if ranks.iter().any(|rank| rank.header.has_flag(HeaderFlag::UnrecordedCollective)) {
        return None;
    }
    let get_site = |member: OperationId| ranks[member.rank.as_usize()][member.index].site;
    let get_function = |member: OperationId| {
        let name = &ranks[member.rank.as_usize()][get_site(member)].call;
        name.strip_suffix("_c").unwrap_or(name)
    };
    collectives.iter().find_map(|members| {
        let (&first, others) = members.split_first()?;
        let &other = others.iter().find(|&&other| get_function(other) != get_function(first))?;
        let calls = [first, other].map(|member| MismatchedCall {
            rank: member.rank,
            site: get_site(member),
            function: get_function(member).into(),
        });
        Some(CollectiveMismatch { calls })
    })
}
