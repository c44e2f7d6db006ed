//! `MPI_Finalize`.
//!
//! The program may still communicate there, from the delete callbacks of `MPI_COMM_SELF`
//! (MPI 4.1, 11.2.4). So the backend calls [`finalize`] first, and the other two functions from the
//! last of those callbacks.

use std::sync::atomic::Ordering::AcqRel;

use jitter_trace::{HeaderField, HeaderFlag, Nanos, SiteId, WaitState};

use crate::admission::begin_call;
use crate::backend::{MpiBackend, MpiResult};
use crate::calls::forward_blocking_at;
use crate::progress::{WaitTarget, block_until, post_all_deferred};
use crate::recorder::TraceSink;
use crate::state::{RankState, StateGuard};

/// After this many polls a finalizing rank sleeps between them, and looks for a rank that has died.
const LONG_WAIT_POLLS: u64 = 10_000;
const SLEEP_DURATION: Nanos = 50_000;

/// When the ranks of a node wait for each other. They poll meanwhile, so that the others can still
/// detect an idle node and a deadlock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FinalizeOrder {
    /// After the delete callbacks.
    Plain,
    /// A tool below may wait for the other ranks in its own `MPI_Finalize`, where no rank can poll.
    /// So the ranks wait before that too.
    Wrapped,
    /// There is such a tool, but a delete callback may still have a message to send.
    WrappedWithCallbacks,
}

/// Passes on the program's `MPI_Finalize`.
pub fn finalize<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    order: FinalizeOrder,
) -> MpiResult {
    let site = begin_call(guard, B::get_caller(call)).site;
    guard.finalize_site = Some(site);
    if guard.is_polling && order != FinalizeOrder::Plain {
        guard.detector.node.shared.finalizing_count.fetch_add(1, AcqRel);
        if order == FinalizeOrder::Wrapped {
            post_all_deferred(guard);
            wait_for_node(guard, site.id);
        }
    }
    forward_blocking_at(guard, call, site.id)
}

/// Posts what is deferred, and waits until every rank of the node has got this far.
pub fn drain_rank<B: MpiBackend>(guard: &mut impl StateGuard<B>, order: FinalizeOrder) {
    post_all_deferred(guard);
    if let Some(site) = guard.finalize_site.filter(|_| guard.is_polling) {
        if order == FinalizeOrder::Plain {
            guard.detector.node.shared.finalizing_count.fetch_add(1, AcqRel);
        }
        wait_for_node(guard, site.id);
    }
}

/// Frees the layer's MPI objects and ends the trace. The state must not be used afterwards.
pub fn close_rank<B: MpiBackend>(state: &mut RankState<B>) {
    state.detached.release_requests();
    state.own_handles.free_handles();
    // The MPI's own finalization may still hang.
    if let Some(site) = state.finalize_site.filter(|_| state.is_polling) {
        state
            .header
            .set_blocked_call(WaitTarget::<()>::new(site.id).to_blocked_call(WaitState::Native));
    }
    // A signal that came earlier was not fatal.
    state.header.set(HeaderField::FatalSignal, 0);
    state.header.set_flag(HeaderFlag::Finalized);
    state.recorder.sink.close();
    if state.detector.spans_nodes() {
        state.recorder.sink.flush();
    }
}

fn wait_for_node<B: MpiBackend>(guard: &mut impl StateGuard<B>, site: SiteId) {
    let node = guard.detector.node;
    let mut poll_count = 0_u64;
    block_until(guard, WaitTarget::new(site), |guard, _| {
        guard.own_handles.drive_progress();
        poll_count += 1;
        if poll_count > LONG_WAIT_POLLS && !guard.detector.is_any_rank_holding() {
            B::sleep(SLEEP_DURATION);
        }
        // A fault-tolerant job continues without a rank that has died.
        let has_lost_rank = poll_count.is_multiple_of(LONG_WAIT_POLLS)
            && node.slots.iter().any(|slot| B::has_exited(slot.get_pid()));
        let are_all_finalizing = node.are_all_finalizing();
        ((guard.detached.reap_requests() && are_all_finalizing) || has_lost_rank).then_some(())
    });
}
