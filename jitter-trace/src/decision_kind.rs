//! The kinds of decision, and a table with one entry for each.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// The pick of a wildcard receive that was cancelled.
pub const CANCELLED_PICK: u32 = u32::MAX;

/// A rank numbers its decisions of each kind from 0. An index depends on no address, so a trace
/// still fits a rebuilt program, and a change in one kind leaves the others' indices unchanged.
///
/// A variant's position is its code in traces and schedules: append new kinds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, VariantArray,
)]
#[serde(rename_all = "snake_case")]
pub enum DecisionKind {
    /// Wildcard receives and blocking probes, in posting order. The pick is a source.
    Match,
    /// Successes of wildcard `MPI_Iprobe` and `MPI_Improbe`. The pick is a source.
    Probe,
    /// Successes of the any and some forms of wait and test. The picks are array indices.
    Any,
    /// Successes of the other tests and probes. Only their timing varies.
    Poll,
}

impl DecisionKind {
    /// The number of kinds.
    pub const COUNT: usize = Self::VARIANTS.len();
    /// Every kind, in order of code.
    pub const ALL: [Self; Self::COUNT] = *Self::VARIANTS.first_chunk().unwrap();

    /// The kind with `code`, or `None` if a newer release defines it.
    #[inline]
    pub fn from_code(code: u32) -> Option<Self> {
        Self::ALL.get(code as usize).copied()
    }

    /// The kind's code in traces and schedules.
    #[inline(always)]
    pub const fn to_code(self) -> u32 {
        self as u32
    }

    /// Whether the pick is the source of a message.
    #[inline]
    pub const fn picks_source(self) -> bool {
        matches!(self, Self::Match | Self::Probe)
    }

    /// Whether the outcome can vary, and not only the timing.
    #[inline]
    pub const fn has_picks(self) -> bool {
        !matches!(self, Self::Poll)
    }

    /// Whether polls can miss before the decision.
    #[inline]
    pub const fn has_misses(self) -> bool {
        !matches!(self, Self::Match)
    }
}

/// One `T` for each [`DecisionKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecisionKindMap<T>([T; DecisionKind::COUNT]);

impl<T> DecisionKindMap<T> {
    /// Builds each entry by calling `create_entry` with its kind.
    #[inline]
    pub fn from_fn(create_entry: impl FnMut(DecisionKind) -> T) -> Self {
        Self(DecisionKind::ALL.map(create_entry))
    }

    /// Each kind with its entry, in order of code.
    pub fn iter(&self) -> impl Iterator<Item = (DecisionKind, &T)> {
        DecisionKind::ALL.into_iter().zip(&self.0)
    }

    /// The entries, in order of code.
    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    /// The entries, in order of code.
    pub fn values_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.0.iter_mut()
    }
}

impl<T: Default> Default for DecisionKindMap<T> {
    #[inline]
    fn default() -> Self {
        Self::from_fn(|_| T::default())
    }
}

impl<T> Index<DecisionKind> for DecisionKindMap<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, kind: DecisionKind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<DecisionKind> for DecisionKindMap<T> {
    #[inline(always)]
    fn index_mut(&mut self, kind: DecisionKind) -> &mut T {
        &mut self.0[kind as usize]
    }
}
