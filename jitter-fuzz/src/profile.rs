//! The weight of each feature: the built-in profile, with a user's overrides.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rand::Rng;
use rand::seq::IndexedRandom;
use toml::Spanned;

use crate::feature::Feature;

/// The built-in profile, with a comment on each choice.
pub const DEFAULT_PROFILE: &str = include_str!("../profiles/default.toml");
const REACH_PROFILE: &str = include_str!("../profiles/reach.toml");

const LIMITS_TABLE: &str = "limits";
/// The inputs of collectives in `c/collectives.h` are distinct for up to 16 ranks.
const ALLOWED_RANK_COUNTS: RangeInclusive<usize> = 2..=16;
const ALLOWED_BLOCK_COUNTS: RangeInclusive<usize> = 1..=16;

/// A profile file is unreadable or invalid.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the profile {}", path.display())]
pub struct ProfileError {
    path: PathBuf,
    source: OverrideError,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum OverrideError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Syntax(#[from] Box<toml::de::Error>),
    #[error("line {line}: unknown name `{name}`; use one of {}", known_names.join(", "))]
    UnknownName { line: usize, name: String, known_names: Vec<String> },
    #[error("every weight in [{table}] is 0; raise at least one")]
    AllWeightsZero { table: String },
    #[error(
        "[{LIMITS_TABLE}] needs {} <= min_{name} <= max_{name} <= {}, not {} and {}",
        allowed.start(), allowed.end(), actual.start(), actual.end()
    )]
    InvalidLimits {
        name: &'static str,
        allowed: RangeInclusive<usize>,
        actual: RangeInclusive<usize>,
    },
}

/// Weights by table and key.
#[derive(Clone, Debug)]
pub struct Profile(BTreeMap<String, BTreeMap<String, u16>>);

impl Default for Profile {
    fn default() -> Self {
        Self(toml::from_str(DEFAULT_PROFILE).expect("the built-in profile is valid"))
    }
}

impl Profile {
    /// The profile for small programs, all of whose legal matchings a real MPI can produce.
    pub fn for_reach() -> Self {
        Self::default().with_overrides(REACH_PROFILE).expect("the built-in profile is valid")
    }

    /// Overrides the keys that the TOML file at `path` sets.
    pub fn with_file(self, path: &Path) -> Result<Self, ProfileError> {
        std::fs::read_to_string(path)
            .map_err(OverrideError::from)
            .and_then(|text| self.with_overrides(&text))
            .map_err(|source| ProfileError { path: path.into(), source })
    }

    pub(crate) fn with_overrides(mut self, text: &str) -> Result<Self, OverrideError> {
        type SpannedTable<T> = BTreeMap<Spanned<String>, T>;
        let tables: SpannedTable<SpannedTable<u16>> = toml::from_str(text).map_err(Box::new)?;
        for (table, overrides) in tables {
            let weights = get_known_entry(&mut self.0, &table, text)?;
            for (key, weight) in overrides {
                *get_known_entry(weights, &key, text)? = weight;
            }
            if weights.values().all(|&weight| weight == 0) {
                return Err(OverrideError::AllWeightsZero { table: table.into_inner() });
            }
        }
        for (name, allowed) in [("ranks", ALLOWED_RANK_COUNTS), ("blocks", ALLOWED_BLOCK_COUNTS)] {
            let actual = self.get_limits(name);
            if actual.is_empty() || actual.start() < allowed.start() || actual.end() > allowed.end()
            {
                return Err(OverrideError::InvalidLimits { name, allowed, actual });
            }
        }
        Ok(self)
    }

    pub(crate) fn rank_count_range(&self) -> RangeInclusive<usize> {
        self.get_limits("ranks")
    }

    pub(crate) fn block_count_range(&self) -> RangeInclusive<usize> {
        self.get_limits("blocks")
    }

    fn get_limits(&self, name: &str) -> RangeInclusive<usize> {
        let get_bound = |bound| usize::from(self.0[LIMITS_TABLE][&format!("{bound}_{name}")]);
        get_bound("min")..=get_bound("max")
    }

    pub(crate) fn is_disabled(&self, table: &str, key: &str) -> bool {
        self.0[table][key] == 0
    }

    pub(crate) fn sample_feature<F: Feature>(&self, rng: &mut impl Rng) -> F {
        let weights = &self.0[F::TABLE];
        *F::VARIANTS
            .choose_weighted(rng, |feature| u32::from(weights[feature.key()]))
            .expect("each table has a weight above 0")
    }
}

/// `text` is the document that the span of `name` refers to.
fn get_known_entry<'a, T>(
    table: &'a mut BTreeMap<String, T>,
    name: &Spanned<String>,
    text: &str,
) -> Result<&'a mut T, OverrideError> {
    let known_names = table.keys().cloned().collect();
    table.get_mut(name.get_ref()).ok_or_else(|| OverrideError::UnknownName {
        line: text[..name.span().start].matches('\n').count() + 1,
        name: name.get_ref().clone(),
        known_names,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_profile_is_rejected_with_its_cause() {
        for (text, expected) in [
            ("[size]\n\nhuge = 1", "line 3: unknown name `huge`; use one of empty,"),
            ("[sizes]\nsmall = 1", "line 1: unknown name `sizes`"),
            ("[size]\nsmall = -1", "line 2"),
            ("[count]\nint = 0\nwide = 0", "every weight in [count] is 0"),
            ("[limits]\nmin_ranks = 9", "2 <= min_ranks <= max_ranks <= 16, not 9 and 5"),
            ("[limits]\nmin_ranks = 1", "not 1 and 5"),
            ("[limits]\nmax_blocks = 17", "1 <= min_blocks <= max_blocks <= 16, not 2 and 17"),
        ] {
            let error = Profile::default().with_overrides(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
