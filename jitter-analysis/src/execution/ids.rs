//! Typed indices into an execution.

use jitter_trace::Rank;
use nonmax::NonMaxU32;
use serde::{Deserialize, Serialize};

/// Defines an index whose `Option` takes four bytes, since executions hold millions of them.
macro_rules! define_index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(super) NonMaxU32);

        impl $name {
            /// # Panics
            /// If `index` is `u32::MAX` or more.
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(index.try_into().ok().and_then(NonMaxU32::new).expect("index < u32::MAX"))
            }

            /// The index as a number.
            #[inline]
            pub fn get(self) -> u32 {
                self.0.get()
            }

            /// The index as a table index.
            #[inline]
            pub fn as_usize(self) -> usize {
                self.get() as usize
            }
        }
    };
}

define_index! {
    /// An operation of one rank, numbered in order of start.
    OperationIndex
}
define_index! {
    /// A step of one rank, numbered in program order. As a bound, it may be one past the last step.
    StepIndex
}
define_index! {
    /// A collective call of one job, shared by the operations of all its members.
    CollectiveIndex
}

/// An operation of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperationId {
    /// The rank that started it.
    pub rank: Rank,
    /// Its index on that rank.
    pub index: OperationIndex,
}

/// An MPI job of a launch, numbered from 0 in order of start.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct JobIndex(pub u32);

impl JobIndex {
    /// The index as a table index.
    pub fn as_usize(self) -> usize {
        self.0 as usize
    }
}
