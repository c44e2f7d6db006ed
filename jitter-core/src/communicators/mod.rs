//! The communicators that were derived from `MPI_COMM_WORLD` through the layer.
//!
//! Any other one may have members without the layer, so it is *foreign*: its calls stay native.

mod communicator;
mod group;
mod table;
mod traffic;

pub use communicator::{Communicator, CommunicatorInfo, SharedCommunicatorInfo};
pub(crate) use table::CommunicatorTable;
