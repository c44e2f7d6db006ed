//! The interface through which a rank reaches its MPI and its process.
//!
//! `libjitter.so` implements it on the real MPI, and `tests/legality` on a simulated one. An MPI is
//! global to its process, so the traits have no `self`.

mod mpi;
mod platform;
mod types;
mod views;

pub use mpi::MpiBackend;
pub use platform::{Caller, Diagnostic, Platform, ResolvedSite};
pub use types::*;
pub use views::{RawHandle, RawStatus, RequestArray, StatusArray};
