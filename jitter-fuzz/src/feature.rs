//! The choices that the generator makes. `profiles/default.toml` describes and weights each one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// An enum whose variants are the keys of one table of the profile.
pub(crate) trait Feature: Copy + 'static {
    const TABLE: &'static str;
    const VARIANTS: &'static [Self];
    fn key(self) -> &'static str;
}

/// The first variant of each enum is the simplest. It is the default, which the shrinker tries.
macro_rules! define_features {
    ($($table:literal $name:ident { $($variant:ident $key:literal),+ })+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub(crate) enum $name { $($variant),+ }

        impl Feature for $name {
            const TABLE: &'static str = $table;
            const VARIANTS: &'static [Self] = &[$(Self::$variant),+];
            fn key(self) -> &'static str {
                match self { $(Self::$variant => $key),+ }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::VARIANTS[0]
            }
        }
    )+};
}

// `case.json` stores the variant names of the enums that occur in a `Program`.
define_features! {
    "block" BlockKind {
        Exchange "exchange", Phases "phases", Loop "loop", Collective "collective",
        UnmatchedReceive "decoy", SingleIprobe "glance", PcontrolRegion "region",
        ProcNull "proc_null"
    }
    "shape" Topology {
        Pair "pair", FanIn "fan_in", Shift "shift", AllToAll "all_to_all", ToSelf "to_self"
    }
    "communicator" CommKind { World "world", Dup "dup", Split "split", Inter "inter" }
    "communicator_life" CommLifetime { WholeProgram "whole", Minimal "brief" }
    "send_tag" SendTag { Unique "fresh", Shared "shared", Mixed "mixed" }
    "size" MessageSize { Small "small", Empty "empty", Medium "medium", Large "large" }
    "datatype" DatatypeKind { Int "int", Derived "derived", DerivedFreed "derived_freed" }
    "count" CountType { Int "int", Large "wide" }
    "send_mode" SendMode {
        Standard "standard", Synchronous "synchronous", Buffered "buffered", Ready "ready"
    }
    "send_call" SendCall { Blocking "blocking", Nonblocking "nonblocking", Persistent "persistent" }
    "pairing" Pairing {
        Separate "separate", Sendrecv "sendrecv", Replace "sendrecv_replace", Isendrecv "isendrecv"
    }
    "receive_source" ReceiveSource { Named "named", Any "any" }
    "receive_tag" ReceiveTag { Named "named", Any "any" }
    "receive_call" ReceiveCall {
        Blocking "blocking", Nonblocking "nonblocking", Persistent "persistent", Probe "probe",
        Iprobe "iprobe", ProbeAny "probe_any", Mprobe "mprobe", Improbe "improbe", Imrecv "imrecv",
        Cancel "cancel"
    }
    "start" StartCall { Start "start", Startall "startall" }
    "completion" CompletionCall {
        Wait "wait", Test "test", Waitall "waitall", Testall "testall", Waitany "waitany",
        Testany "testany", Waitsome "waitsome", Testsome "testsome", GetStatus "get_status",
        Free "free"
    }
    "peek" EarlyPoll {
        None "none", Test "test", Testall "testall", Testany "testany", Testsome "testsome",
        GetStatus "get_status", Waitany "waitany", Waitsome "waitsome"
    }
    "padding" Padding { None "none", Null "null", Inactive "inactive" }
    "status" StatusUse { Kept "kept", Ignored "ignored" }
    "collective" CollectiveCall {
        Barrier "barrier", Ibarrier "ibarrier", Allreduce "allreduce", Iallreduce "iallreduce",
        Allgather "allgather", Alltoall "alltoall", ReduceScatter "reduce_scatter", Bcast "bcast",
        Reduce "reduce", Gather "gather", Scan "scan"
    }
    "reduction" Reduction { Sum "sum", Commutative "commutative", Ordered "ordered" }
}

/// How often each feature was used, by table and key of the profile.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FeatureCounts(pub BTreeMap<&'static str, BTreeMap<&'static str, u64>>);

impl FeatureCounts {
    pub(crate) fn record_use<F: Feature>(&mut self, feature: F) {
        self.add_count(F::TABLE, feature.key(), 1);
    }

    pub(crate) fn merge(&mut self, other: &FeatureCounts) {
        for (table, key, count) in other.iter() {
            self.add_count(table, key, count);
        }
    }

    /// Iterates over table, key and count.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> {
        self.0
            .iter()
            .flat_map(|(&table, keys)| keys.iter().map(move |(&key, &count)| (table, key, count)))
    }

    fn add_count(&mut self, table: &'static str, key: &'static str, count: u64) {
        *self.0.entry(table).or_default().entry(key).or_default() += count;
    }
}
