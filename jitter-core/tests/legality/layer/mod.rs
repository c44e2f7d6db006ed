//! What `libjitter.so` adds to the core, on the simulated MPI.
//!
//! - `call`, `platform`, `backend`: the traits that the core is generic over.
//! - `process`: the state of a rank, and its lock.
//! - `thread`: how a wrapper enters the core.
//! - `transfers`, `completions`, `collectives`: the wrappers, as methods of [`LayerThread`].

mod backend;
mod call;
mod collectives;
mod completions;
mod platform;
mod process;
mod thread;
mod transfers;

pub use process::{Process, SharedMemory};
pub use thread::LayerThread;
