//! The reasons for a hold.

/// Why a rank holds a decision. An idle node releases free holds before forced ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HoldKind {
    /// It waits for more candidates.
    Free = 1,
    /// It waits for the candidate that the replay schedule names.
    Forced = 2,
}
