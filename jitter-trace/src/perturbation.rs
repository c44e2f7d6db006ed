//! Perturbations that only some launches enable, because they also remove behaviours.
//! Every rank derives the same set from the shared config and seed, so collectives agree.

use jitter_config::{Config, Share};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::random::{RngDomain, SeededRng};

/// A perturbation that is on or off for a whole launch.
///
/// A variant's position is its bit in a [`PerturbationSet`], which is stored: append new ones.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, VariantArray,
)]
#[serde(rename_all = "snake_case")]
pub enum Perturbation {
    /// A standard send may wait for its receive (MPI 4.1, 3.4).
    SyncSends,
    /// Any collective may synchronize (MPI 4.1, 6.1).
    SyncCollectives,
    /// One rank enters each collective late.
    Skew,
    /// A commutative operation may be applied in any order (MPI 4.1, 6.9.5).
    ReorderUserOps,
    /// So may the predefined ones, although it changes floating-point rounding (MPI 4.1, 6.9.1).
    ReorderFloat,
}

impl Perturbation {
    /// Every perturbation, in order of bit.
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.first_chunk().unwrap();

    /// The config key that enables it.
    pub fn config_key(self) -> &'static str {
        match self {
            Self::SyncSends => "send.synchronous",
            Self::SyncCollectives => "collective.synchronize",
            Self::Skew => "collective.skew",
            Self::ReorderUserOps => "collective.reorder_user_ops",
            Self::ReorderFloat => "collective.reorder_float",
        }
    }

    /// Its effect, as a noun phrase for the messages of both the library and the command.
    pub fn description(self) -> &'static str {
        match self {
            Self::SyncSends => "standard sends that wait for their receive",
            Self::SyncCollectives => "collectives that synchronise",
            Self::Skew => "a rank that enters a collective late",
            Self::ReorderUserOps => "another reduction order of a user operation",
            Self::ReorderFloat => "another reduction order of MPI_SUM or MPI_PROD",
        }
    }

    /// Whether it permutes the operands of reductions.
    pub fn reorders_operands(self) -> bool {
        matches!(self, Self::ReorderUserOps | Self::ReorderFloat)
    }

    /// The share of launches in which `config` enables it.
    pub fn get_share(self, config: &Config) -> Share {
        *self.get_share_mut(&mut config.clone())
    }

    /// The field of `config` that [`Self::config_key`] names.
    pub fn get_share_mut(self, config: &mut Config) -> &mut Share {
        match self {
            Self::SyncSends => &mut config.send.synchronous,
            Self::SyncCollectives => &mut config.collective.synchronize,
            Self::Skew => &mut config.collective.skew,
            Self::ReorderUserOps => &mut config.collective.reorder_user_ops,
            Self::ReorderFloat => &mut config.collective.reorder_float,
        }
    }
}

/// A bit set of perturbations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PerturbationSet(pub u64);

impl PerturbationSet {
    /// The perturbations that the launch with `seed` enables.
    pub fn from_seed(config: &Config, seed: u64) -> Self {
        if !config.probability.is_enabled() {
            return Self::default();
        }
        let is_drawn = |&perturbation: &Perturbation| {
            let probability = perturbation.get_share(config).into();
            SeededRng(seed).draw_bool(probability, RngDomain::Perturbation, &[perturbation as u64])
        };
        Perturbation::ALL.into_iter().filter(is_drawn).collect()
    }

    /// The perturbations that `config` allows in some launch.
    pub fn allowed_by(config: &Config) -> Self {
        let is_allowed = |perturbation: &Perturbation| perturbation.get_share(config).is_enabled();
        Perturbation::ALL.into_iter().filter(is_allowed).collect()
    }

    /// Makes every launch under `config` enable exactly this set.
    pub fn pin_in_config(self, config: &mut Config) {
        for perturbation in Perturbation::ALL {
            *perturbation.get_share_mut(config) = self.contains(perturbation).into();
        }
    }

    /// Whether `perturbation` is a member.
    #[inline]
    pub fn contains(self, perturbation: Perturbation) -> bool {
        self.0 >> perturbation as u32 & 1 == 1
    }

    /// Whether the set has no member.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members of either set.
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The members of both sets.
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The members that are not in `other`.
    pub fn difference(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The members, in order of bit.
    pub fn iter(self) -> impl Iterator<Item = Perturbation> {
        Perturbation::ALL.into_iter().filter(move |&perturbation| self.contains(perturbation))
    }
}

impl FromIterator<Perturbation> for PerturbationSet {
    fn from_iter<I: IntoIterator<Item = Perturbation>>(members: I) -> Self {
        Self(members.into_iter().fold(0, |bits, member| bits | 1 << member as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn synchronous_sends_are_enabled_in_a_quarter_of_launches() {
        let config = Config::default();
        let is_enabled = |&seed: &u64| {
            PerturbationSet::from_seed(&config, seed).contains(Perturbation::SyncSends)
        };
        assert!((200..300).contains(&(0..1000).filter(is_enabled).count()));
    }
}
