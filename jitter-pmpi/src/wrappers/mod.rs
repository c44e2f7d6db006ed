//! The general path: decodes the arguments of a call, and passes them to the core.
//!
//! A null pointer where MPI allows none declines the call, so that the MPI reports it.

pub mod arguments;
mod collectives;
mod dispatch;
mod requests;

pub use dispatch::{dispatch_call, dispatch_from_fast_path};
