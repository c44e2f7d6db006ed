//! The steps with which the fast path starts an operation.

use std::rc::Rc;

use jitter_trace::{Perturbation, SiteId};

use crate::backend::{Caller, MpiBackend, RawEnvelope};
use crate::calls::MessageArguments;
use crate::communicators::Communicator;
use crate::recorder::OperationIndex;
use crate::recording::{count_send, mark_applicable, open_match_decision};
use crate::requests::{Operation, Role, Transfer};
use crate::scheduler::ScopeQuery;
use crate::state::RankState;

/// Whether no receive is deferred (rules 2 and 3), and every error is fatal (rule 10).
#[inline(always)]
pub(super) fn can_skip_general_path<B: MpiBackend>(state: &RankState<B>) -> bool {
    state.matcher.is_empty() && !state.handler_changes.any
}

/// Counts the call and returns its site, unless the draw for `probability` admits it.
#[inline(always)]
pub(super) fn try_skip_call<B: MpiBackend>(
    state: &mut RankState<B>,
    caller: B::Caller,
    envelope: RawEnvelope<B::Communicator>,
) -> Option<SiteId> {
    let site = B::find_site(&mut state.sites, caller, &mut state.recorder).site;
    let query = ScopeQuery {
        function_name: caller.get_function_name(),
        tag: envelope.tag.try_into().ok(),
        get_communicator_name: &move || Some(B::get_communicator_name(envelope.communicator)),
    };
    state.scheduler.try_skip_call(site, &query).then_some(site.id)
}

/// Counts a standard send to `peer`, which the MPI has accepted.
#[inline(always)]
pub(super) fn count_standard_send<B: MpiBackend>(
    state: &mut RankState<B>,
    communicator: &Communicator<B>,
    peer: i32,
) {
    if let Some(destination) = communicator.to_world_rank(peer) {
        mark_applicable(state, Perturbation::SyncSends);
        count_send(state, destination);
    }
}

/// An operation that has no record of its own in the trace.
#[inline(always)]
pub(super) fn create_operation<B: MpiBackend>(
    role: Role,
    arguments: &MessageArguments<B>,
    communicator: Rc<Communicator<B>>,
    site: SiteId,
) -> Operation<B> {
    let RawEnvelope { peer, tag, .. } = arguments.envelope;
    let transfer = Transfer { buffer: arguments.buffer, communicator, peer, tag };
    Operation { role, transfer, site, index: OperationIndex::default() }
}

/// Whether a receive from `from` is a wildcard whose tag the MPI will accept. A rank that only
/// records passes every other receive straight to the MPI.
#[inline(always)]
pub fn is_recorded_wildcard<B: MpiBackend>(from: RawEnvelope<B::Communicator>) -> bool {
    from.peer == B::any_source() && (from.tag >= 0 || from.tag == B::any_tag())
}

/// Opens the decision of such a receive, unless its communicator is foreign.
#[inline(always)]
pub(super) fn open_recorded_wildcard<B: MpiBackend>(
    state: &mut RankState<B>,
    caller: B::Caller,
    from: &MessageArguments<B>,
) -> Option<Operation<B>> {
    let communicator = state.find_communicator(from.envelope.communicator)?;
    let site = B::find_site(&mut state.sites, caller, &mut state.recorder).site.id;
    let role = Role::new_receive(Some(open_match_decision(state, false)));
    Some(create_operation(role, from, communicator, site))
}
