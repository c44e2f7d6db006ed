//! Value types that have their own syntax in the file.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use toml::Value;

/// A duration, written with its unit: `"100us"`, `"1.5s"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConfigDuration(pub Duration);

impl ConfigDuration {
    /// Sums of nanoseconds stay far from overflow below this.
    const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 3600);

    /// A duration of `microseconds`.
    pub const fn from_micros(microseconds: u64) -> Self {
        Self(Duration::from_micros(microseconds))
    }

    /// A duration of `milliseconds`.
    pub const fn from_millis(milliseconds: u64) -> Self {
        Self(Duration::from_millis(milliseconds))
    }

    /// The duration in nanoseconds.
    pub fn as_nanos(self) -> u64 {
        self.0.min(Self::MAX_DURATION).as_nanos() as u64
    }

    /// Deserializes a duration that must not be zero.
    pub(crate) fn deserialize_nonzero<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Self, D::Error> {
        let time = Self::deserialize(deserializer)?;
        if time.0.is_zero() {
            return Err(D::Error::custom("zero leaves no time; write a duration such as \"2s\""));
        }
        Ok(time)
    }
}

impl FromStr for ConfigDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.parse::<f64>().is_ok() {
            return Err(format!(
                "the duration {text} has no unit; write \"{text}us\", \"{text}ms\" or \"{text}s\""
            ));
        }
        // Keyboards produce two different micro signs.
        match humantime::parse_duration(&text.replace(['\u{b5}', '\u{3bc}'], "u")) {
            Ok(time) if time <= Self::MAX_DURATION => Ok(Self(time)),
            Ok(_) => Err(format!("{text:?} is over a year; write a shorter duration")),
            Err(_) => Err(format!(
                "{text:?} is not a duration; write a number of 0 or more and a unit \
                 (ns, us, ms, s, m, h), as in \"250ms\""
            )),
        }
    }
}

impl fmt::Display for ConfigDuration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl Serialize for ConfigDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ConfigDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_text(deserializer)?.parse().map_err(D::Error::custom)
    }
}

/// A value's text, whether or not it was quoted.
fn deserialize_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        other => other.to_string(),
    })
}

/// A seed. TOML integers end at 2^63 - 1, so larger seeds are quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed(pub u64);

impl Seed {
    /// Generated seeds have this many bits, so that they are short enough to type.
    const GENERATED_BITS: u32 = 31;

    /// The seed for a launch that has none, from 64 random bits.
    pub fn from_random_bits(bits: u64) -> Self {
        Self(bits >> (u64::BITS - Self::GENERATED_BITS))
    }
}

impl Serialize for Seed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match i64::try_from(self.0) {
            Ok(signed) => serializer.serialize_i64(signed),
            Err(_) => serializer.collect_str(&self.0),
        }
    }
}

impl FromStr for Seed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let make_error = |_| format!("{text:?} is not a seed; write a whole number of 0 or more");
        text.trim().parse().map(Self).map_err(make_error)
    }
}

impl<'de> Deserialize<'de> for Seed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_text(deserializer)?.parse().map_err(D::Error::custom)
    }
}

/// A fraction from 0 to 1. `false` is 0 and `true` is 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share(pub f64);

impl Share {
    /// Whether the fraction is above zero.
    pub fn is_enabled(self) -> bool {
        self.0 > 0.0
    }
}

impl From<bool> for Share {
    fn from(is_on: bool) -> Self {
        Self(f64::from(u8::from(is_on)))
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Boolean(is_on) => Ok(is_on.into()),
            Value::Integer(integer @ 0..=1) => Ok((integer == 1).into()),
            Value::Float(fraction) if (0.0..=1.0).contains(&fraction) => Ok(Self(fraction)),
            other => Err(D::Error::custom(format!(
                "{other} is not a share; write a number from 0 to 1, true or false, without quotes"
            ))),
        }
    }
}

/// One rank or tag, `3`, or an inclusive range, `"0-7"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InclusiveRange(pub u32, pub u32);

impl InclusiveRange {
    /// Whether `value` lies in the range.
    pub fn contains(self, value: u32) -> bool {
        (self.0..=self.1).contains(&value)
    }
}

impl Serialize for InclusiveRange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}-{}", self.0, self.1))
    }
}

impl<'de> Deserialize<'de> for InclusiveRange {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = deserialize_text(deserializer)?;
        let (low, high) = text.split_once('-').unwrap_or((&text, &text));
        match (low.trim().parse(), high.trim().parse()) {
            (Ok(low), Ok(high)) if low <= high => Ok(Self(low, high)),
            _ => Err(D::Error::custom(format!(
                "{text} is neither a number nor a rising range; write 3 or \"0-7\""
            ))),
        }
    }
}

/// The name of a call that jitter can perturb, in its canonical spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct CallName(pub &'static str);

impl CallName {
    /// Every such call. A name covers its large-count (`_c`) form too.
    #[rustfmt::skip]
    pub const ALL: &[&str] = &[
        "MPI_Send", "MPI_Ssend", "MPI_Bsend", "MPI_Rsend",
        "MPI_Isend", "MPI_Issend", "MPI_Ibsend", "MPI_Irsend",
        "MPI_Recv", "MPI_Irecv", "MPI_Start", "MPI_Startall",
        "MPI_Sendrecv", "MPI_Sendrecv_replace", "MPI_Isendrecv", "MPI_Isendrecv_replace",
        "MPI_Pready", "MPI_Pready_list", "MPI_Pready_range",
        "MPI_Probe", "MPI_Iprobe", "MPI_Mprobe", "MPI_Improbe",
        "MPI_Waitany", "MPI_Waitsome",
        "MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome", "MPI_Request_get_status",
        "MPI_Barrier", "MPI_Bcast", "MPI_Gather", "MPI_Gatherv", "MPI_Scatter", "MPI_Scatterv",
        "MPI_Allgather", "MPI_Allgatherv", "MPI_Alltoall", "MPI_Alltoallv", "MPI_Alltoallw",
        "MPI_Reduce", "MPI_Allreduce", "MPI_Reduce_scatter", "MPI_Reduce_scatter_block",
        "MPI_Scan", "MPI_Exscan",
        "MPI_Neighbor_allgather", "MPI_Neighbor_allgatherv",
        "MPI_Neighbor_alltoall", "MPI_Neighbor_alltoallv", "MPI_Neighbor_alltoallw",
    ];
}

impl<'de> Deserialize<'de> for CallName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let lowercase = text.trim().to_lowercase();
        let stem = lowercase.trim_start_matches("mpi_").trim_end_matches("_c");
        let canonical =
            Self::ALL.iter().find(|name| name["MPI_".len()..].eq_ignore_ascii_case(stem));
        canonical.map(|name| Self(name)).ok_or_else(|| {
            D::Error::custom(format!(
                "jitter does not perturb a call named {text:?}; write one of {}",
                Self::ALL.join(", ")
            ))
        })
    }
}
