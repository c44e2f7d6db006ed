//! The sources of nondeterminism that a program has, and which of them a sweep covers.

use std::collections::BTreeSet;

use jitter_trace::{DecisionKind, HeaderField, HeaderFlag, Perturbation, PerturbationSet};
use serde::{Deserialize, Serialize};

use crate::execution::{Execution, RankExecution};

/// Something that may differ between two legal executions of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum NondeterminismSource {
    WildcardMatching,
    CompletionOrder,
    PollTiming,
    SendBuffering,
    CollectiveSynchronization,
    UserReductionOrder,
    FloatReductionOrder,
    PendingBuffers,
    SharedFiles,
    Cancellation,
    OneSidedTransfers,
    OneSidedAtomics,
    SharedWindows,
    WindowTests,
    PartitionArrival,
    SharedFilePointers,
    Threads,
    ForeignCommunicators,
    UnknownCalls,
    NativeCalls,
}

impl NondeterminismSource {
    /// Whether it can differ between two launches of one schedule.
    pub fn is_uncontrolled(self) -> bool {
        matches!(
            self,
            Self::OneSidedTransfers
                | Self::OneSidedAtomics
                | Self::SharedWindows
                | Self::WindowTests
                | Self::PartitionArrival
                | Self::SharedFilePointers
                | Self::Threads
                | Self::ForeignCommunicators
                | Self::UnknownCalls
                | Self::NativeCalls
        )
    }

    /// The source that the MPI function `name` introduces, beyond those that the library perturbs.
    fn from_function(name: &str) -> Option<Self> {
        let name = name.strip_prefix("MPI_")?;
        Some(match name.strip_suffix("_c").unwrap_or(name) {
            "Put" | "Get" | "Rput" | "Rget" => Self::OneSidedTransfers,
            "Win_allocate_shared" => Self::SharedWindows,
            "Win_test" => Self::WindowTests,
            "Parrived" | "Pready" | "Pready_list" | "Pready_range" => Self::PartitionArrival,
            "Iprobe" | "Improbe" | "Ibarrier" | "Barrier_init" => return None,
            name if name.starts_with("Intercomm_") => return None,
            name if name.starts_with('I') || name.starts_with("File_i") => Self::PendingBuffers,
            name if name.ends_with("_init") || name.ends_with("_begin") => Self::PendingBuffers,
            _ => return None,
        })
    }
}

const SOURCES_BY_FLAG: [(HeaderFlag, NondeterminismSource); 7] = [
    (HeaderFlag::SharedPath, NondeterminismSource::SharedFiles),
    (HeaderFlag::Cancel, NondeterminismSource::Cancellation),
    (HeaderFlag::OneSided, NondeterminismSource::OneSidedAtomics),
    (HeaderFlag::SharedFilePointer, NondeterminismSource::SharedFilePointers),
    (HeaderFlag::Threads, NondeterminismSource::Threads),
    (HeaderFlag::ExternalCommunicator, NondeterminismSource::ForeignCommunicators),
    (HeaderFlag::UnknownCall, NondeterminismSource::UnknownCalls),
];

/// The sources of `rank` that no launch perturbs.
fn list_unperturbed_sources(rank: &RankExecution) -> impl Iterator<Item = NondeterminismSource> {
    let flagged = SOURCES_BY_FLAG
        .into_iter()
        .filter_map(|(flag, source)| rank.header.has_flag(flag).then_some(source));
    let has_native_calls = rank.header.get(HeaderField::UncontrolledCount) > 0
        && !flagged.clone().any(NondeterminismSource::is_uncontrolled);
    let called =
        rank.sites.iter().filter_map(|site| NondeterminismSource::from_function(&site.call));
    called.chain(flagged).chain(has_native_calls.then_some(NondeterminismSource::NativeCalls))
}

/// The sources that can make two launches of one schedule of `jobs` differ.
pub fn find_uncontrolled_sources(jobs: &[Execution]) -> BTreeSet<NondeterminismSource> {
    let sources = jobs.iter().flat_map(|job| &job.ranks).flat_map(list_unperturbed_sources);
    sources.filter(|source| source.is_uncontrolled()).collect()
}

/// What the user's config allows a sweep to perturb.
#[derive(Clone, Copy)]
pub(super) struct Permissions {
    pub perturbations: PerturbationSet,
    /// Whether a poll that could succeed may be answered with "not yet".
    pub can_deny_polls: bool,
}

/// The sources that a sweep's launches have shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceCoverage {
    /// Those that the sweep perturbs.
    pub covered: BTreeSet<NondeterminismSource>,
    /// Those that it has not perturbed, or cannot.
    pub not_covered: BTreeSet<NondeterminismSource>,
    /// Those that the config excludes, in some calls or in all.
    pub disabled: BTreeSet<NondeterminismSource>,
}

impl SourceCoverage {
    /// Combines the coverage of two shards of one sweep.
    pub fn merge(mut self, other: Self) -> Self {
        self.covered.extend(other.covered);
        self.disabled.extend(other.disabled);
        self.not_covered.extend(other.not_covered);
        self.not_covered.retain(|source| !self.covered.contains(source));
        self
    }

    /// Adds the sources of `execution`.
    pub(super) fn add_execution(&mut self, execution: &Execution, permissions: Permissions) {
        for rank in &execution.ranks {
            self.not_covered.extend(list_unperturbed_sources(rank));
            self.add_decisions(rank, permissions);
            self.add_perturbations(rank, permissions);
        }
        self.not_covered.retain(|source| !self.covered.contains(source));
    }

    fn add_decisions(&mut self, rank: &RankExecution, permissions: Permissions) {
        for decision in &rank.decisions {
            let (source, is_enabled) = match decision.kind {
                DecisionKind::Match | DecisionKind::Probe => {
                    (NondeterminismSource::WildcardMatching, decision.in_scope)
                }
                DecisionKind::Any => (NondeterminismSource::CompletionOrder, decision.in_scope),
                DecisionKind::Poll => {
                    (NondeterminismSource::PollTiming, permissions.can_deny_polls)
                }
            };
            if is_enabled { &mut self.covered } else { &mut self.disabled }.insert(source);
        }
    }

    fn add_perturbations(&mut self, rank: &RankExecution, permissions: Permissions) {
        let applied = rank.header.get_perturbations(HeaderField::AppliedPerturbations);
        let applicable = rank.header.get_perturbations(HeaderField::ApplicablePerturbations);
        for perturbation in applicable.iter() {
            let source = match perturbation {
                Perturbation::SyncSends => NondeterminismSource::SendBuffering,
                Perturbation::SyncCollectives => NondeterminismSource::CollectiveSynchronization,
                Perturbation::ReorderUserOps => NondeterminismSource::UserReductionOrder,
                Perturbation::ReorderFloat => NondeterminismSource::FloatReductionOrder,
                Perturbation::Skew => continue,
            };
            if !permissions.perturbations.contains(perturbation) {
                self.disabled.insert(source);
            } else if perturbation.reorders_operands() && !applied.contains(perturbation) {
                self.not_covered.insert(source);
            } else {
                // Stall prediction covers synchronization even in a launch that lacks it.
                self.covered.insert(source);
            }
        }
    }
}
