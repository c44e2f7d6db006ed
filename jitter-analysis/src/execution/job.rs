//! The execution of a whole job.

use std::ops::Index;

use jitter_trace::{CommunicatorId, HeaderField, Pattern, PerturbationSet, Rank};

use super::collective_order::{self, CollectiveMismatch};
use super::ids::{CollectiveIndex, JobIndex, OperationId};
use super::operation::Operation;
use super::pairing;
use super::rank::RankExecution;

/// The ranks of one MPI job, with their operations linked. The default has no ranks.
#[derive(Debug, Default)]
pub struct Execution {
    /// Each rank, in order.
    pub ranks: Vec<RankExecution>,
    /// The first collective in which two ranks called different functions.
    pub collective_mismatch: Option<CollectiveMismatch>,
    communicators: Vec<CommunicatorId>,
    /// For each collective call, the operations of the members that started it.
    collectives: Vec<Vec<OperationId>>,
}

/// Each of a launch's `jobs` with its index.
pub fn enumerate_jobs(jobs: &[Execution]) -> impl Iterator<Item = (JobIndex, &Execution)> {
    (0..).map(JobIndex).zip(jobs)
}

/// The union of the perturbation sets in the header `field` of all ranks of `jobs`.
pub fn collect_perturbations(jobs: &[Execution], field: HeaderField) -> PerturbationSet {
    let ranks = jobs.iter().flat_map(|execution| &execution.ranks);
    let sets = ranks.map(|rank| rank.header.get_perturbations(field));
    sets.fold(PerturbationSet::default(), PerturbationSet::union)
}

impl Execution {
    /// Links `ranks`. Returns `None` unless their headers show them to be one whole job, in order.
    pub fn new(mut ranks: Vec<RankExecution>) -> Option<Self> {
        let is_one_job = (0..).zip(&ranks).all(|(index, rank)| {
            rank.header.get(HeaderField::Rank) == index
                && rank.header.get(HeaderField::WorldSize) == ranks.len() as u64
        });
        if !is_one_job {
            return None;
        }
        let communicators = pairing::unify_communicators(&mut ranks);
        pairing::pair_messages(&mut ranks);
        let collectives = pairing::group_collectives(&mut ranks, communicators.len());
        let collective_mismatch = collective_order::find_mismatch(&ranks, &collectives);
        Some(Self { ranks, collective_mismatch, communicators, collectives })
    }

    /// The part of `rank`, or `None` if the job is smaller.
    pub fn get_rank(&self, rank: Rank) -> Option<&RankExecution> {
        self.ranks.get(rank.as_usize())
    }

    /// Each rank with its part.
    pub fn enumerate_ranks(&self) -> impl Iterator<Item = (Rank, &RankExecution)> + Clone {
        (0..).map(Rank).zip(&self.ranks)
    }

    /// The number of operations of all ranks.
    pub fn count_operations(&self) -> usize {
        self.ranks.iter().map(|rank| rank.operations.len()).sum()
    }

    /// The number of collective calls, which bounds every [`CollectiveIndex`].
    pub fn collective_count(&self) -> usize {
        self.collectives.len()
    }

    /// The operations of the members that started `collective`, in order of rank.
    #[inline]
    pub fn get_members(&self, collective: CollectiveIndex) -> &[OperationId] {
        &self.collectives[collective.as_usize()]
    }

    /// The communicator of `operation`, which belongs to this execution.
    #[inline]
    pub fn get_communicator(&self, operation: &Operation) -> CommunicatorId {
        self.communicators[operation.communicator as usize]
    }

    /// The pattern that a receive or probe was posted with.
    #[inline]
    pub fn get_posted_pattern(&self, operation: &Operation) -> Pattern {
        let communicator = self.get_communicator(operation);
        Pattern { communicator, source: operation.posted_source(), tag: operation.posted_tag() }
    }

    /// The pattern of a receive or probe, narrowed to its message if it has matched one.
    #[inline]
    pub fn get_matched_pattern(&self, operation: &Operation) -> Pattern {
        let communicator = self.get_communicator(operation);
        Pattern { communicator, source: operation.peer(), tag: operation.tag() }
    }

    /// The send that `operation` matched, if it is a receive or probe with a recorded send.
    pub fn find_matched_send(&self, operation: OperationId) -> Option<OperationId> {
        let operation = &self[operation];
        operation.partner().filter(|_| operation.is_receive_or_probe())
    }

    /// The receive and the probes that matched `send`.
    pub fn list_matching_operations(&self, send: &Operation) -> impl Iterator<Item = OperationId> {
        let last_probe = send.peer().zip(send.previous_probe);
        let last_probe = last_probe.map(|(rank, index)| OperationId { rank, index });
        let probes = std::iter::successors(last_probe, |&probe| {
            Some(OperationId { index: self[probe].previous_probe?, ..probe })
        });
        send.partner().into_iter().chain(probes)
    }
}

impl Index<Rank> for Execution {
    type Output = RankExecution;

    #[inline]
    fn index(&self, rank: Rank) -> &RankExecution {
        &self.ranks[rank.as_usize()]
    }
}

impl Index<OperationId> for Execution {
    type Output = Operation;

    #[inline]
    fn index(&self, operation: OperationId) -> &Operation {
        &self[operation.rank][operation.index]
    }
}
