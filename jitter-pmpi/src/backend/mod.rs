//! The core's `MpiBackend` and `Platform`, on the MPI and the process that are really there.

mod collectives;
mod mpi;
mod native_calls;
mod platform;
mod types;

pub use types::{NativeCaller, NativeMpi, NativeRequests, NativeStatuses};
