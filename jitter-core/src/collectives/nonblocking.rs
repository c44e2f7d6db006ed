//! Records collectives, and tracks the requests of nonblocking ones.

use std::rc::Rc;

use jitter_trace::{CollectiveFlow, Event, SiteId};

use super::shape::{CollectiveArguments, Dependency};
use crate::admission::begin_call;
use crate::backend::{MpiBackend, RequestArray};
use crate::calls::{CallError, CallResult};
use crate::communicators::Communicator;
use crate::quiescence::CollectiveId;
use crate::requests::{Operation, Role, TrackedRequest, Transfer};
use crate::state::{RankState, StateGuard};

/// Counts, publishes and records the next collective on `communicator`.
pub(super) fn record_collective<B: MpiBackend>(
    state: &mut RankState<B>,
    communicator: Rc<Communicator<B>>,
    site: SiteId,
    Dependency { flow, is_root }: Dependency,
) -> (CollectiveId, Operation<B>) {
    communicator.collective_count.update(|count| count + 1);
    let id = CollectiveId::new(communicator.id, communicator.collective_count());
    state.detector.node.get_own_slot().enter_collective(id);
    let flow = if communicator.info().is_inter { CollectiveFlow::Unknown } else { flow };
    let event = Event::Collective { site, communicator: communicator.index, flow, is_root };
    let index = state.recorder.start_operation(event);
    let transfer = Transfer {
        buffer: B::Buffer::default(),
        communicator,
        peer: B::any_source(),
        tag: B::any_tag(),
    };
    (id, Operation { role: Role::Collective(id), transfer, site, index })
}

/// Tracks `operation`, whose native request the MPI has put in `request`.
pub(super) fn track_collective<B: MpiBackend>(
    state: &mut RankState<B>,
    operation: Operation<B>,
    request: B::Requests<'_>,
) {
    if !state.has_unknown_import {
        let (handle, request_state) = state.requests.choose_handle(request.get(0), None);
        state.requests.insert(handle, TrackedRequest::new(operation, request_state));
        request.set(0, handle);
    }
}

/// A nonblocking collective.
pub fn start_nonblocking<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    arguments: CollectiveArguments<B::Communicator>,
    request: B::Requests<'_>,
) -> CallResult {
    let communicator =
        guard.find_communicator(arguments.communicator).ok_or(CallError::ForeignCommunicator)?;
    let site = begin_call(guard, B::get_caller(call)).site;
    guard.allow_callbacks(|| B::forward(call))?;
    let dependency = arguments.get_dependency(communicator.info());
    let (_, operation) = record_collective(guard, communicator, site.id, dependency);
    track_collective(guard, operation, request);
    Ok(())
}
