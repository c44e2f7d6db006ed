//! Knows what the program has called, and checks against that what the layer asks of the MPI.
//!
//! Every expectation comes from the MPI standard or from `docs/legality.md`.

mod checks;
mod operation;

pub use checks::Oracle;
pub use operation::{NEVER, Operation, Role};
