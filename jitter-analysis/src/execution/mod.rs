//! One MPI job, rebuilt from the traces of its ranks.
//!
//! The loader validates every id once, so an id taken from an [`Execution`] always indexes it.

mod collective_order;
mod decision;
mod ids;
mod job;
mod loader;
mod operation;
mod pairing;
mod rank;

pub use collective_order::{CollectiveMismatch, MismatchedCall};
pub use decision::{Candidate, Decision, MissSequence};
pub use ids::{CollectiveIndex, JobIndex, OperationId, OperationIndex, StepIndex};
pub use job::{Execution, collect_perturbations, enumerate_jobs};
pub(crate) use operation::ChannelKey;
pub use operation::{Operation, OperationKind, Step};
pub use rank::RankExecution;
