//! The state of a rank, and the guard through which a call has it.

use std::ops::DerefMut;
use std::rc::Rc;

use jitter_config::Config;
use jitter_trace::{
    CallSite, HeaderField, HeaderFlag, Pattern, PerturbationSet, Rank, RankHeader, ReplaySchedule,
    SiteId, WaitState,
};
use rustc_hash::FxHashSet;

use crate::backend::{Diagnostic, MpiBackend, RawHandle, RawStatus};
use crate::communicators::{Communicator, CommunicatorTable, SharedCommunicatorInfo};
use crate::matching::{Matcher, RevealedMessages};
use crate::poll_window::PollWindow;
use crate::quiescence::{NodeView, QuiescenceDetector};
use crate::recorder::Recorder;
use crate::requests::{DetachedRequests, OwnHandles, RequestTable};
use crate::scheduler::{PendingDecision, Scheduler, SchedulerSetup};
use crate::threads::{ThreadKey, ThreadTable};

/// Exclusive access to the state of a rank.
///
/// Other threads, and MPI calls from callbacks, get the state only during the two methods. They
/// borrow the guard, so no reference into the state survives them. An action must be `Send`, so it
/// cannot touch an `Rc` of the state while another thread does.
pub trait StateGuard<B: MpiBackend>: DerefMut<Target = RankState<B>> {
    /// Runs `action` without the state, so that other threads and callbacks can have it.
    fn unlocked<T>(&mut self, action: impl FnOnce() -> T + Send) -> T;

    /// Runs `action` so that callbacks on this thread can have the state. Other threads stay locked
    /// out unless a callback makes an MPI call.
    fn lend_to_callbacks<T>(&mut self, action: impl FnOnce() -> T + Send) -> T;

    /// Runs `action`, a call of the MPI that may invoke an error handler or the functions of a
    /// generalized request. Their own MPI calls need the layer, which alone can resolve a proxy.
    #[inline(always)]
    fn allow_callbacks<T>(&mut self, action: impl FnOnce() -> T + Send) -> T {
        self.callback_depth += 1;
        let result = self.lend_to_callbacks(action);
        self.callback_depth -= 1;
        result
    }
}

/// What all ranks agree on at `MPI_Init`. It is readable without the state.
///
/// Rule 4: blocking and nonblocking collectives do not match, so changes to them are job-wide.
pub struct JobContext<B: MpiBackend> {
    pub(crate) seed: u64,
    pub(crate) perturbations: PerturbationSet,
    pub(crate) polls_collectives: bool,
    /// Whether rank 0 has a tool below the layer, which should see the program's own collectives.
    pub(crate) has_stacked_tool: bool,
    pub(crate) header: &'static RankHeader,
    pub(crate) communicators: SharedCommunicatorInfo<B>,
}

impl<B: MpiBackend> JobContext<B> {
    /// `config` and `has_stacked_tool` must be those of rank 0. `header` is this rank's.
    pub fn new(config: &Config, has_stacked_tool: bool, header: &'static RankHeader) -> Self {
        let seed = config.seed.map_or(0, |seed| seed.0);
        Self {
            seed,
            perturbations: PerturbationSet::from_seed(config, seed),
            polls_collectives: needs_polling(config) && config.collective.poll,
            has_stacked_tool,
            header,
            communicators: SharedCommunicatorInfo::default(),
        }
    }
}

/// Whether blocking calls poll under `config`. If not, the layer only records.
pub fn needs_polling(config: &Config) -> bool {
    config.probability.is_enabled() || config.steer.is_some()
}

/// The inputs of a [`RankState`].
pub struct RankSetup<B: MpiBackend> {
    /// The job's settings.
    pub config: Config,
    /// What follows from them.
    pub job: &'static JobContext<B>,
    /// The size of `MPI_COMM_WORLD`.
    pub world_size: u32,
    /// The node's shared memory. This rank's slot has its owner set.
    pub node: NodeView,
    /// Whether the node has more ranks than processors.
    pub is_oversubscribed: bool,
    /// This rank's forced decisions.
    pub schedule: ReplaySchedule,
    /// Where its trace goes.
    pub sink: B::Sink,
    /// The window that every acquisition of the state closes.
    pub poll_window: &'static PollWindow,
    /// The calling thread.
    pub thread: ThreadKey,
    /// Whether threads may call MPI concurrently.
    pub is_thread_multiple: bool,
}

/// Identifies a poll whose hold lasts from one call to the next.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PollKey {
    Probe(Pattern),
    Selection(SiteId),
}

/// Which error handlers the program has replaced. Until it does, every error is fatal.
#[derive(Default)]
pub(crate) struct HandlerChanges {
    pub any: bool,
    pub comm_self: bool,
}

/// The storage of a call on an array of requests `R`.
pub(crate) struct RequestScratch<R> {
    pub handles: Vec<R>,
    pub native: Vec<RawHandle>,
    pub statuses: Vec<RawStatus>,
}

impl<R> Default for RequestScratch<R> {
    fn default() -> Self {
        Self { handles: Vec::new(), native: Vec::new(), statuses: Vec::new() }
    }
}

/// The storage of one poll of an "any" or "some" call.
#[derive(Default)]
pub(crate) struct SelectionScratch {
    /// The completion order and index of each complete request.
    pub complete: Vec<(u64, u32)>,
    pub candidates: Vec<u32>,
    pub active_indices: Vec<u32>,
}

/// The state of one rank between `MPI_Init` and `MPI_Finalize`.
pub struct RankState<B: MpiBackend> {
    pub(crate) job: &'static JobContext<B>,
    pub(crate) header: &'static RankHeader,
    /// See [`needs_polling`].
    pub(crate) is_polling: bool,
    pub(crate) is_oversubscribed: bool,
    pub(crate) scheduler: Scheduler,
    pub(crate) matcher: Matcher<B::Request>,
    pub(crate) revealed_messages: RevealedMessages,
    pub(crate) held_polls: Vec<(PollKey, PendingDecision)>,
    pub(crate) poll_window: &'static PollWindow,
    pub(crate) detector: QuiescenceDetector,
    pub(crate) recorder: Recorder<B::Sink>,
    pub(crate) sites: B::SiteTable,
    pub(crate) communicators: CommunicatorTable<B>,
    pub(crate) requests: RequestTable<B>,
    pub(crate) detached: DetachedRequests<B>,
    pub(crate) own_handles: OwnHandles<B>,
    pub(crate) threads: ThreadTable,
    pub(crate) handler_changes: HandlerChanges,
    /// The number of MPI calls in progress, on any thread, that may invoke a callback.
    pub(crate) callback_depth: u32,
    /// Whether the program imports an unknown MPI function. That may read or complete any request,
    /// so requests stay native and untracked.
    pub(crate) has_unknown_import: bool,
    /// The site of `MPI_Finalize`, once it has been called.
    pub(crate) finalize_site: Option<CallSite>,
    /// The sites whose buffer fault, or reordered reduction, has been reported.
    pub(crate) reported_sites: FxHashSet<SiteId>,
    // A call takes this storage and puts it back, so that it allocates nothing.
    pub(crate) request_scratch: RequestScratch<B::Request>,
    pub(crate) selection_scratch: SelectionScratch,
    pub(crate) packing_scratch: Vec<u8>,
}

impl<B: MpiBackend> RankState<B> {
    /// The state of a rank whose MPI has just been initialized.
    pub fn new(setup: RankSetup<B>) -> Self {
        let RankSetup { config, job, world_size, node, schedule, .. } = setup;
        let spans_nodes = node.slots.len() < world_size as usize;
        let remote_hold = spans_nodes.then(|| config.recv.remote_hold.as_nanos());
        let mut recorder = Recorder::new(setup.sink);
        Self {
            job,
            header: job.header,
            is_polling: needs_polling(&config),
            is_oversubscribed: setup.is_oversubscribed,
            scheduler: Scheduler::new(SchedulerSetup {
                config,
                seed: job.seed,
                rank: node.get_own_slot().get_rank(),
                world_size,
                schedule,
                budget_usage: node.shared.get_budget_usage(),
                header: job.header,
                clock: B::get_time,
            }),
            matcher: Matcher::default(),
            revealed_messages: RevealedMessages::default(),
            held_polls: Vec::new(),
            poll_window: setup.poll_window,
            detector: QuiescenceDetector::new(node, remote_hold, job.seed, B::get_time),
            communicators: CommunicatorTable::new(
                node,
                world_size,
                &job.communicators,
                &mut recorder,
            ),
            recorder,
            sites: Default::default(),
            requests: RequestTable::new(),
            detached: DetachedRequests::new(),
            own_handles: OwnHandles::new(),
            threads: ThreadTable::new(setup.thread, setup.is_thread_multiple),
            handler_changes: HandlerChanges::default(),
            callback_depth: 0,
            has_unknown_import: false,
            finalize_site: None,
            reported_sites: FxHashSet::default(),
            request_scratch: RequestScratch::default(),
            selection_scratch: SelectionScratch::default(),
            packing_scratch: Vec::new(),
        }
    }

    /// The job's settings.
    pub fn config(&self) -> &Config {
        &self.scheduler.config
    }

    /// This rank's counters.
    pub fn header(&self) -> &'static RankHeader {
        self.header
    }

    /// This rank's call sites.
    pub fn sites(&self) -> &B::SiteTable {
        &self.sites
    }

    /// This rank.
    pub fn get_rank(&self) -> Rank {
        self.detector.node.get_own_slot().get_rank()
    }

    /// Whether `rank` shares this node's memory.
    pub fn is_on_this_node(&self, rank: Rank) -> bool {
        self.communicators.traffic.find_slot(rank).is_some()
    }

    /// Whether the program has called `MPI_Finalize`.
    pub fn is_finalizing(&self) -> bool {
        self.finalize_site.is_some()
    }

    /// Whether the program has a request that the layer knows of.
    #[inline(always)]
    pub fn has_requests(&self) -> bool {
        !self.requests.listed.is_empty() || !self.requests.is_empty()
    }

    /// Whether `handle` is a request that the general path tracks.
    pub fn is_tracked(&self, handle: B::Request) -> bool {
        self.requests.get(handle).is_some()
    }

    /// `None` if `handle` is foreign.
    #[inline]
    pub fn find_communicator(&self, handle: B::Communicator) -> Option<Rc<Communicator<B>>> {
        self.communicators.get(handle).cloned()
    }

    /// Sets whether calls may be perturbed from now on, and returns the previous value.
    pub fn swap_region(&mut self, is_in_region: bool) -> bool {
        std::mem::replace(&mut self.scheduler.is_in_region, is_in_region)
    }

    /// Selects the state of `thread`. A guard that takes a lock calls this at each acquisition.
    #[inline]
    pub fn activate_thread(&mut self, thread: ThreadKey) {
        if !self.threads.is_current(thread) {
            self.threads.switch_thread(thread, self.header.get(HeaderField::ProgressCount));
        }
    }

    /// Publishes that the rank is running, and ends its poll sequence.
    #[inline]
    pub(crate) fn mark_progress(&mut self) {
        if self.is_polling {
            self.detector.publish_running();
            self.threads.current.clear_poll_sequence();
            self.header.set(HeaderField::WaitState, WaitState::Running as u64);
            self.header.add(HeaderField::ProgressCount, 1);
        }
    }

    /// Rule 14: whether no peek could hide another thread's error, or make an error fatal.
    pub(crate) fn can_peek(&self) -> bool {
        let quirks = B::get_quirks();
        !self.handler_changes.any
            || !((quirks.get_status_raises_errors && self.threads.has_several_callers)
                || (quirks.misroutes_errors && !self.handler_changes.comm_self))
    }

    /// Counts a call whose order is left to the MPI for `reason`.
    pub(crate) fn count_uncontrolled(&self, reason: HeaderFlag) {
        self.header.add(HeaderField::UncontrolledCount, 1);
        self.header.set_flag(reason);
    }

    pub(crate) fn report_diagnostic(&self, diagnostic: Diagnostic) {
        B::report_diagnostic(&self.sites, self.get_rank(), diagnostic);
    }
}
