//! Chooses the treatment of a blocking collective.

use jitter_trace::Perturbation;

use super::call::CollectiveCall;
use super::reduction::{find_reordering, run_reordered};
use super::shape::{CollectiveArguments, CollectiveShape};
use crate::backend::{MpiBackend, MpiResult};
use crate::calls::{CallError, CallResult};
use crate::state::{JobContext, StateGuard};

/// A blocking collective.
pub fn run_blocking<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    call: &B::Call,
    arguments: CollectiveArguments<B::Communicator>,
) -> CallResult {
    let communicator =
        guard.find_communicator(arguments.communicator).ok_or(CallError::ForeignCommunicator)?;
    let dependency = arguments.get_dependency(communicator.info());
    let mut collective =
        CollectiveCall::begin(guard, B::get_caller(call), communicator, dependency);
    let result = run_steps(&mut collective, call, arguments.shape);
    Ok(collective.finish(result)?)
}

/// A blocking collective that a callback makes while its thread has the state through a guard `G`.
pub fn run_blocking_in_callback<B: MpiBackend, G: StateGuard<B>>(
    job: &'static JobContext<B>,
    call: &B::Call,
    arguments: CollectiveArguments<B::Communicator>,
) -> MpiResult {
    let Some(info) = job.communicators.get(arguments.communicator) else { return B::forward(call) };
    let mut collective = CollectiveCall::<B, G>::new_untracked(job, arguments.communicator, info);
    let result = run_steps(&mut collective, call, arguments.shape);
    collective.finish(result)
}

fn run_steps<B: MpiBackend>(
    collective: &mut CollectiveCall<B, impl StateGuard<B>>,
    call: &B::Call,
    shape: CollectiveShape,
) -> MpiResult {
    let (job, info) = (collective.job, collective.info);
    if !shape.always_synchronizes() {
        collective.mark_applicable(Perturbation::SyncCollectives);
    }
    if let Some(perturbation) = find_reordering::<B>(call, shape, info) {
        collective.mark_applicable(perturbation);
        if job.perturbations.contains(perturbation) {
            return run_reordered(collective, call, shape, perturbation);
        }
    }
    if !shape.always_synchronizes() {
        if job.perturbations.contains(Perturbation::SyncCollectives)
            && !info.keeps_collectives_native
        {
            collective.run_optional_barrier()?;
        }
    } else if collective.is_polled() {
        collective.run_entry_barrier()?;
        if shape == CollectiveShape::Barrier && !job.has_stacked_tool {
            return Ok(());
        }
    }
    if shape.is_rooted_data_movement() && collective.is_polled() && !job.has_stacked_tool {
        let request = collective.start_own_collective(|| B::start_nonblocking_form(call))?;
        return collective.wait_for_request(request, None);
    }
    collective.run_natively(|| B::forward(call))
}
