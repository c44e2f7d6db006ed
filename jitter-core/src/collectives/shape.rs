//! How data moves in a collective.

use jitter_trace::CollectiveFlow;

use crate::communicators::CommunicatorInfo;

/// A class of collectives that the layer treats alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectiveShape {
    /// `MPI_Barrier`.
    Barrier,
    /// `MPI_Bcast` and `MPI_Scatter`.
    FromRoot,
    /// `MPI_Gather`.
    ToRoot,
    /// `MPI_Scatterv` and `MPI_Gatherv`.
    RootedVector,
    /// `MPI_Allgather` and `MPI_Alltoall`: every rank needs every other's data.
    AllToAll,
    /// Vector exchanges, scans and neighborhood collectives: a rank may leave before others enter.
    Partial,
    /// `MPI_Reduce`.
    Reduce,
    /// `MPI_Allreduce` and `MPI_Reduce_scatter_block`.
    Allreduce,
    /// `MPI_Reduce_scatter`.
    ReduceScatter,
}

impl CollectiveShape {
    /// Whether no member can leave before all have entered, in any MPI.
    pub(super) fn always_synchronizes(self) -> bool {
        matches!(self, Self::Barrier | Self::AllToAll | Self::Allreduce)
    }

    /// Whether its nonblocking form gives the same bits.
    pub(super) fn is_rooted_data_movement(self) -> bool {
        matches!(self, Self::FromRoot | Self::ToRoot | Self::RootedVector)
    }

    pub(super) fn is_reduction(self) -> bool {
        matches!(self, Self::Reduce | Self::Allreduce | Self::ReduceScatter)
    }
}

/// The arguments of a collective on a communicator `C` that its treatment depends on.
#[derive(Clone, Copy)]
pub struct CollectiveArguments<C> {
    /// The communicator.
    pub communicator: C,
    /// The class of the function.
    pub shape: CollectiveShape,
    /// The root, if the function has one.
    pub root: Option<i32>,
    /// Whether the function has a scalar receive count, and that is positive.
    pub has_data: bool,
}

/// The ordering that a collective implies, for the trace.
#[derive(Clone, Copy)]
pub(super) struct Dependency {
    pub flow: CollectiveFlow,
    pub is_root: bool,
}

impl Dependency {
    pub const ALL: Self = Self { flow: CollectiveFlow::All, is_root: false };
    pub const UNKNOWN: Self = Self { flow: CollectiveFlow::Unknown, is_root: false };
}

impl<C> CollectiveArguments<C> {
    pub(super) fn get_dependency(&self, info: CommunicatorInfo) -> Dependency {
        let is_root = self.root == Some(info.local_rank as i32);
        let rooted = |flow| Dependency { flow, is_root };
        match self.shape {
            CollectiveShape::Barrier => Dependency::ALL,
            CollectiveShape::AllToAll | CollectiveShape::Allreduce if self.has_data => {
                Dependency::ALL
            }
            CollectiveShape::FromRoot if self.has_data => rooted(CollectiveFlow::FromRoot),
            CollectiveShape::ToRoot | CollectiveShape::Reduce if self.has_data => {
                rooted(CollectiveFlow::ToRoot)
            }
            CollectiveShape::FromRoot | CollectiveShape::ToRoot => rooted(CollectiveFlow::Unknown),
            _ => Dependency::UNKNOWN,
        }
    }
}
