//! Alternative sets of defaults.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

/// A named set of defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// Low overhead, and no perturbation that can stall a job.
    Production,
}

impl Preset {
    /// Parses `text`, with this preset's values for the keys that it omits.
    pub(crate) fn apply_defaults<T: DeserializeOwned>(
        self,
        text: &str,
    ) -> Result<T, toml::de::Error> {
        let mut merged: Table = match self {
            Self::Production => include_str!("production.toml").parse()?,
        };
        merge_tables(&mut merged, text.parse()?);
        merged.remove("preset");
        merged.try_into()
    }
}

fn merge_tables(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(overrides)) => merge_tables(base, overrides),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
