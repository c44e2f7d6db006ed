//! Detects that no rank of a node can make progress, through memory that the ranks share.
//!
//! For a hold that is a hint, and `recv.max_hold` is the fallback. For a deadlock it is the proof,
//! so anything unknown counts against one.

mod collective_id;
mod detector;
mod open_transfer;
mod path_table;
mod shared_state;
mod snapshot;
#[cfg(test)]
mod tests;

pub(crate) use collective_id::CollectiveId;
pub(crate) use detector::{DetectorAction, QuiescenceDetector, WaitInfo};
pub(crate) use open_transfer::OpenTransfer;
pub use path_table::PathTable;
pub use shared_state::{MAX_SLOTS, NodeSharedState, NodeView, RankSlot};
