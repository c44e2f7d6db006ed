//! What identifies a failure across launches.

use jitter_config::FindingKind;
use serde::{Deserialize, Serialize};

/// The key of a failure that only its kind identifies: a suspected hang, or a difference in output.
pub const NO_KEY: u64 = 0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailureSignature {
    pub kind: FindingKind,
    /// Equal for launches that failed in the same way. Findings store it, so it must be stable.
    #[serde(with = "hex_key")]
    pub key: u64,
    /// A one-line description.
    pub summary: String,
}

impl FailureSignature {
    pub fn from_difference(difference: &impl ToString) -> Self {
        Self { kind: FindingKind::Differs, key: NO_KEY, summary: difference.to_string() }
    }

    pub fn has_key(&self) -> bool {
        self.key != NO_KEY
    }

    pub fn is_equivalent(&self, other: &Self) -> bool {
        self.kind == other.kind && self.key == other.key
    }
}

/// Keys are stored as hexadecimal text, because many JSON readers round large numbers.
mod hex_key {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(key: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{key:016x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        u64::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(D::Error::custom)
    }
}
