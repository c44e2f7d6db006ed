//! An MPI for several ranks in one thread of the test.
//!
//! - `requests`, `messages`, `collectives`: the state of the MPI. Nothing there blocks.
//! - `runtime`: the simulated threads and the clock.
//! - `native`: the MPI's functions, each of which is a scheduling point.
//! - `views`: their arrays of requests and statuses.

mod collectives;
mod messages;
pub mod native;
mod requests;
pub mod runtime;
mod views;

pub use collectives::{CollectiveTicket, Form};
pub use messages::{Payload, Transfer};
pub use requests::RequestState;
pub use views::{Requests, Statuses};
