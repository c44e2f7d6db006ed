//! Typed ids. Each serializes and displays as its number.

use serde::{Deserialize, Serialize};

macro_rules! define_id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        #[repr(transparent)]
        pub struct $name(pub $number);

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

/// Defines an id that is assigned consecutively from 0, and so can index a table.
macro_rules! define_index {
    ($(#[$doc:meta])* $name:ident) => {
        define_id!($(#[$doc])* $name(u32));

        impl $name {
            /// The id as a table index.
            #[inline(always)]
            pub const fn as_usize(self) -> usize {
                self.0 as usize
            }
        }
    };
}

define_index! {
    /// A rank in `MPI_COMM_WORLD`.
    Rank
}
define_index! {
    /// A call site of one rank, numbered in order of first use.
    SiteId
}
define_index! {
    /// A communicator of one rank, numbered in order of definition in its trace.
    CommunicatorIndex
}
define_index! {
    /// A thread of one rank. Thread 0 initialized MPI.
    ThreadId
}
define_index! {
    /// An RMA window of one rank, numbered in order of definition in its trace.
    WindowIndex
}
define_index! {
    /// A file path of one rank, numbered in order of definition in its trace.
    PathId
}
define_index! {
    /// An executable or shared object of one rank, numbered in order of definition in its trace.
    ModuleId
}
define_id! {
    /// A communicator of a job. The id is derived from how the communicator was created, so it is
    /// the same on every member and in every launch.
    CommunicatorId(u64)
}

/// A message tag.
pub type Tag = u32;

/// A call site, by its id on one rank and its key across launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallSite {
    /// The id on this rank.
    pub id: SiteId,
    /// A hash of the site's modules and offsets, which is the same in every launch.
    pub key: u64,
}

/// One dynamic call of a rank. It keys every random draw for that call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallPoint {
    /// The call site.
    pub site: CallSite,
    /// The number of earlier calls from `site`.
    pub occurrence: u64,
}
