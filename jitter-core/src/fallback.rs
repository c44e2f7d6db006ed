//! Rule 14: where a rule cannot be kept, the rank perturbs less.

use jitter_trace::{HeaderFlag, Rank};

use crate::backend::{Diagnostic, MpiBackend};
use crate::progress::post_all_deferred;
use crate::state::{RankState, StateGuard};
use crate::threads::ThreadKey;

/// Called when `thread` begins an MPI call, if the state has a lock.
#[inline]
pub fn observe_thread<B: MpiBackend>(guard: &mut impl StateGuard<B>, thread: ThreadKey) {
    if thread != guard.threads.initial_key && !guard.threads.has_several_callers {
        stop_deferring(guard);
    }
}

/// A thread may wait outside MPI for something that another's deferred receive delays. So once a
/// second thread has called MPI, nonblocking receives are no longer deferred.
#[cold]
fn stop_deferring<B: MpiBackend>(guard: &mut impl StateGuard<B>) {
    guard.threads.is_multiple = true;
    guard.threads.has_several_callers = true;
    guard.header.set_flag(HeaderFlag::Threads);
    guard.communicators.mutes_probes = false;
    guard.matcher.defers_every_wildcard = false;
    post_all_deferred(guard);
}

/// From now on, perturbs only what stays legal whatever the function `function_name` does.
#[cold]
pub fn observe_unknown_import<B: MpiBackend>(guard: &mut impl StateGuard<B>, function_name: &str) {
    if std::mem::replace(&mut guard.has_unknown_import, true) {
        return;
    }
    if guard.get_rank() == Rank(0) && guard.is_polling {
        guard.report_diagnostic(Diagnostic::UnknownImport { function_name });
    }
    guard.header.set_flag(HeaderFlag::UnknownCall);
    guard.matcher.defers_every_wildcard = false;
    post_all_deferred(guard);
}

/// `MPI_Comm_set_errhandler`: errors may no longer be fatal, so it matters where they go.
pub fn observe_handler_change<B: MpiBackend>(
    state: &mut RankState<B>,
    communicator: B::Communicator,
) {
    state.handler_changes.any = true;
    state.handler_changes.comm_self |= communicator == B::comm_self();
    state.matcher.defers_every_wildcard =
        state.is_polling && B::get_quirks().misroutes_errors && !state.threads.has_several_callers;
}

/// `MPI_Comm_create_errhandler`: the new handler must not see the errors of the layer's own probes.
pub fn observe_handler_creation<B: MpiBackend>(state: &mut RankState<B>) {
    state.communicators.mutes_probes =
        B::get_quirks().probe_can_fail && !state.threads.has_several_callers;
}
