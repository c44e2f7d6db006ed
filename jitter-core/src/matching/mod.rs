//! Which messages a receive or probe may legally take (MPI 4.1, 3.5).
//!
//! Messages stay in the MPI's own queue, which keeps them from overtaking each other. What is
//! held is the receive: it is posted only when its source has been picked.

mod matcher;
mod queue;
mod revealed;
mod scanner;
#[cfg(test)]
mod tests;

pub use matcher::Matcher;
pub(crate) use matcher::ReadyReceive;
pub use queue::{MessageQueue, sample_ranks};
pub(crate) use revealed::RevealedMessages;
pub use scanner::PendingReceive;
