//! The operations that a rank has started, and the program's requests for them.
//!
//! The program holds a *proxy*, an inactive persistent request, whenever the native request comes
//! later, may be replaced, or shares its handle with another (rule 9).

mod detached;
mod operation;
mod own;
mod table;
mod tracked;

pub use detached::{DetachedKind, DetachedRequests};
pub use operation::{MatchDecision, Operation, Role, Transfer};
pub use own::OwnHandles;
pub use table::{ListedRequest, RemovedRequests, RequestTable};
pub use tracked::{RequestState, SendSnapshot, TrackedRequest, Visibility};
