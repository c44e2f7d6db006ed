//! Calls that are recorded but not perturbed. A message can take 50 ns and a poll 15, and the
//! general path adds 60 to 100.
//!
//! The fast path starts the same operations as the general one, and ends them through the same
//! completion hook. It leaves out what is known not to apply: no receive is deferred, no request is
//! a proxy or persistent, and the trace has no operations.
//!
//! A function that returns `None` has changed nothing, and leaves the call to the general path.

mod blocking;
mod mode;
mod nonblocking;
mod polls;
mod start;

pub use blocking::{record_recv, try_blocking_transfer};
pub use mode::{FastPathMode, select_mode};
pub use nonblocking::{record_irecv, record_wait, try_start_transfer, try_wait};
pub use polls::{report_iprobe, report_selection, report_test};
pub use start::is_recorded_wildcard;
