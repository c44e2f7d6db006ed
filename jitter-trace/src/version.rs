//! The versions of the trace format.

/// A version that this release reads. A rank's journal has the version of its trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FormatVersion {
    /// A 256-byte header, and no skippable records.
    V1 = 1,
    /// A 512-byte header, and length-prefixed records for all but the frequent events.
    V2 = 2,
}

impl FormatVersion {
    /// The version that this release writes.
    pub const CURRENT: Self = Self::V2;

    /// The size of the header at the start of a rank's trace.
    pub const fn header_bytes(self) -> usize {
        match self {
            Self::V1 => 256,
            Self::V2 => 512,
        }
    }
}
