//! One rank's part in one blocking collective: the steps that its treatments are made of.

use std::rc::Rc;

use jitter_trace::{HeaderField, HeaderFlag, Perturbation, WaitState};

use super::nonblocking::record_collective;
use super::shape::Dependency;
use crate::admission::{ScopeKey, admit_call, apply_delay, begin_call};
use crate::backend::{MpiBackend, MpiResult, Origin};
use crate::communicators::{Communicator, CommunicatorInfo};
use crate::completion::complete_operation;
use crate::fault::Fault;
use crate::progress::{WaitTarget, block_until, call_natively, flush_deferred, report_stall};
use crate::recording::{mark_applicable, mark_applied};
use crate::requests::{DetachedKind, Operation};
use crate::state::{JobContext, StateGuard};

/// The part of a collective that needs the rank's state.
pub struct Tracking<'a, B: MpiBackend, G> {
    pub guard: &'a mut G,
    pub caller: B::Caller,
    pub operation: Operation<B>,
    target: WaitTarget<'static, B::Request>,
    /// Whether the scope and the probability let this rank perturb the call.
    is_admitted: bool,
}

pub struct CollectiveCall<'a, B: MpiBackend, G> {
    /// `None` in a callback, which cannot have the state but must match the other ranks' calls.
    pub tracking: Option<Tracking<'a, B, G>>,
    pub job: &'static JobContext<B>,
    pub communicator: B::Communicator,
    pub info: CommunicatorInfo,
    /// Whether every member is known to have entered.
    pub have_all_entered: bool,
}

impl<'a, B: MpiBackend, G: StateGuard<B>> CollectiveCall<'a, B, G> {
    pub fn begin(
        guard: &'a mut G,
        caller: B::Caller,
        communicator: Rc<Communicator<B>>,
        dependency: Dependency,
    ) -> Self {
        let (call, handle, info) =
            (begin_call(guard, caller), communicator.handle, communicator.info());
        let key = ScopeKey { tag: None, communicator: Some(handle) };
        let is_admitted = admit_call(guard, call, key).is_some();
        mark_applicable(guard, Perturbation::Skew);
        let skew =
            guard.scheduler.draw_skew(communicator.collective_count(), info.local_rank, info.size);
        if let Some(delay) = skew.filter(|_| is_admitted) {
            mark_applied(guard, Perturbation::Skew);
            apply_delay(guard, delay);
        }
        let (id, operation) = record_collective(guard, communicator, call.site.id, dependency);
        let target = WaitTarget { collective: Some(id), ..WaitTarget::new(call.site.id) };
        let untracked = Self::new_untracked(guard.job, handle, info);
        Self {
            tracking: Some(Tracking { guard, caller, operation, target, is_admitted }),
            ..untracked
        }
    }

    pub fn new_untracked(
        job: &'static JobContext<B>,
        communicator: B::Communicator,
        info: CommunicatorInfo,
    ) -> Self {
        Self { tracking: None, job, communicator, info, have_all_entered: false }
    }

    /// Whether the members wait for this collective by polling.
    pub fn is_polled(&self) -> bool {
        self.job.polls_collectives
            && !self.info.keeps_collectives_native
            && !(Fault::AddBarrierOnOneRank.is_injected() && self.info.local_rank > 0)
    }

    pub fn mark_applicable(&self, perturbation: Perturbation) {
        if let Some(tracking) = &self.tracking {
            mark_applicable(tracking.guard, perturbation);
        }
    }

    /// Starts one of the layer's own collectives, whose errors reach the program's handler.
    pub fn start_own_collective(
        &mut self,
        start: impl FnOnce() -> MpiResult<B::Request> + Send,
    ) -> MpiResult<B::Request> {
        match &mut self.tracking {
            Some(tracking) => tracking.guard.allow_callbacks(start),
            None => start(),
        }
    }

    /// Waits for `request`. `cause` is the perturbation without which this rank would not wait.
    pub fn wait_for_request(
        &mut self,
        mut request: B::Request,
        cause: Option<Perturbation>,
    ) -> MpiResult {
        let Some(tracking) = &mut self.tracking else { return B::wait_for_collective(request) };
        if let Some(result) =
            cause.and_then(|cause| tracking.wait_until_stalled(&mut request, cause))
        {
            return result;
        }
        block_until(tracking.guard, WaitTarget { cause, ..tracking.target }, |guard, _| {
            guard.allow_callbacks(|| B::test_request(Origin::Layer, &mut request, None))
        })
    }

    fn start_entry_barrier(&mut self) -> MpiResult<B::Request> {
        let communicator = self.communicator;
        self.start_own_collective(move || B::ibarrier(communicator))
    }

    /// Waits until every member has entered.
    pub fn run_entry_barrier(&mut self) -> MpiResult {
        let request = self.start_entry_barrier()?;
        self.wait_for_request(request, None)?;
        self.have_all_entered = true;
        Ok(())
    }

    /// Rule 12: the entry barrier of a collective that need not synchronize. Each rank starts it,
    /// and one that is out of scope or has stalled detaches it.
    pub fn run_optional_barrier(&mut self) -> MpiResult {
        let Some(Tracking { is_admitted, .. }) = self.tracking else {
            return self.run_entry_barrier();
        };
        let mut request = self.start_entry_barrier()?;
        let tracking = self.tracking.as_mut().expect("it was present above");
        let mut result = None;
        if is_admitted {
            mark_applied(tracking.guard, Perturbation::SyncCollectives);
            result = tracking.wait_until_stalled(&mut request, Perturbation::SyncCollectives);
        }
        if result.is_none() {
            tracking.guard.detached.add_request(request, DetachedKind::Barrier(self.communicator));
        }
        self.have_all_entered = result == Some(Ok(()));
        result.unwrap_or(Ok(()))
    }

    /// Runs `native_call`, the MPI's own blocking collective.
    pub fn run_natively(&mut self, native_call: impl FnOnce() -> MpiResult + Send) -> MpiResult {
        let Some(Tracking { guard, caller, target, .. }) = &mut self.tracking else {
            return native_call();
        };
        if self.have_all_entered {
            // The rank stays running for the detector, but the `jitter` command sees where it is.
            guard.header.set_blocked_call(target.to_blocked_call(WaitState::Native));
            let result = guard.unlocked(native_call);
            guard.header.set(HeaderField::WaitState, WaitState::Running as u64);
            return result;
        }
        if !Fault::SkipFlushBeforeCollective.is_injected() {
            flush_deferred(*guard, target.site);
        }
        call_natively(*guard, *caller, *target, native_call)
    }

    /// Ends a call that has `result`.
    pub fn finish(self, result: MpiResult) -> MpiResult {
        if result.is_err() || self.tracking.is_none() {
            self.job.header.set_flag(HeaderFlag::UnrecordedCollective);
        }
        if let Some(Tracking { guard, mut operation, target, .. }) = self.tracking {
            complete_operation(guard, &mut operation, None, target.site);
        }
        result
    }
}

impl<B: MpiBackend, G: StateGuard<B>> Tracking<'_, B, G> {
    /// Waits for a request that only `cause` makes this rank wait for. `None` after a stall.
    fn wait_until_stalled(
        &mut self,
        request: &mut B::Request,
        cause: Perturbation,
    ) -> Option<MpiResult> {
        let deadline = B::get_time() + self.guard.config().hang.max_stall.as_nanos();
        let target = WaitTarget { cause: Some(cause), ..self.target };
        let result = block_until(self.guard, target, |guard, _| {
            let result = guard.allow_callbacks(|| B::test_request(Origin::Layer, request, None));
            (result.is_some() || B::get_time() >= deadline).then_some(result)
        });
        if result.is_none() {
            report_stall(self.guard, &self.target, cause);
        }
        result
    }
}
