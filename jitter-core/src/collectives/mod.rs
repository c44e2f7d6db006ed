//! Collectives (MPI 4.1, chapter 6), and the calls that create and free communicators.
//!
//! A rank inside a blocking collective cannot serve its deferred receives. So a collective that
//! synchronizes anyway gets an *entry barrier*, an `MPI_Ibarrier` that the rank polls; once all have
//! entered, the MPI's own call cannot wait for a receive. Rooted collectives that only move data
//! take their nonblocking form. Before the rest, the deferred receives are posted.
//!
//! Rule 4: which of these happens depends only on what all members know.

mod blocking;
mod call;
mod creation;
mod nonblocking;
mod reduction;
mod shape;

pub use blocking::{run_blocking, run_blocking_in_callback};
pub use creation::{CreationKind, create_communicator, duplicate_nonblocking, free_communicator};
pub use nonblocking::start_nonblocking;
pub use reduction::draw_operand_order;
pub use shape::{CollectiveArguments, CollectiveShape};
