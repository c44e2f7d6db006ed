//! One function for each point-to-point call and each call on requests.
//!
//! A backend decodes the program's arguments, calls [`prepare_call`], then one of these functions,
//! and passes its result to [`resolve_call`]. A `request` parameter is where the new handle goes.

mod complete;
mod native;
mod outcome;
mod persistent;
mod probe;
mod receive;
mod release;
mod select;
mod send;
mod send_receive;
mod transfer;
mod translated;

pub(crate) use complete::finish_test;
pub use complete::{get_status, get_statuses, test_requests, wait_for_requests};
pub(crate) use native::forward_blocking_at;
pub use native::{
    abort, forward_blocking, forward_uncontrolled, prepare_call, resolve_call, set_profiling_level,
};
pub use outcome::{CallError, CallResult};
pub use persistent::{recv_init, send_init, start_requests};
pub(crate) use probe::finish_iprobe;
pub use probe::{ProbeKind, iprobe, probe};
pub(crate) use receive::UNSET_STATUS;
pub use receive::{imrecv, irecv, recv};
pub use release::{cancel_request, free_datatype, free_request};
pub(crate) use select::finish_selection;
pub use select::{SelectionArguments, test_selection, wait_for_selection};
pub use send::{isend, pready, send};
pub use send_receive::{SendReceiveArguments, isendrecv, sendrecv};
pub use transfer::MessageArguments;
pub(crate) use transfer::validate_probe;
pub(crate) use translated::TranslatedRequests;
