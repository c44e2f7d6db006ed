//! The program's requests, by the handle that it holds.

use jitter_trace::Nanos;
use rustc_hash::FxHashMap;

use super::operation::Operation;
use super::tracked::{RequestState, SendSnapshot, TrackedRequest};
use crate::backend::MpiBackend;
use crate::fault::Fault;

/// A request that the fast path has started. It is [`RequestState::Native`], nonpersistent and
/// hidden, so none of that is stored.
pub struct ListedRequest<B: MpiBackend> {
    pub handle: B::Request,
    pub operation: Operation<B>,
    /// Its index in the array of the wait that is in progress, or `u32::MAX`.
    pub array_index: u32,
}

/// The result of [`RequestTable::remove_all`].
pub type RemovedRequests<B> = Vec<(<B as MpiBackend>::Request, Box<TrackedRequest<B>>)>;

/// Sums over the tracked requests.
#[derive(Default)]
pub struct RequestTotals {
    pub proxy_count: usize,
    pub snapshot_count: usize,
    pub snapshot_bytes: usize,
    pub receive_bytes: u64,
}

#[derive(Default)]
struct DatatypePin {
    request_count: u32,
    postponed_free_count: u32,
}

pub struct RequestTable<B: MpiBackend> {
    tracked: FxHashMap<B::Request, Box<TrackedRequest<B>>>,
    /// The fast path's requests, in the order of their starts. The general path sees none, because
    /// it calls [`RequestTable::promote_listed`] first.
    pub listed: Vec<ListedRequest<B>>,
    pub totals: RequestTotals,
    /// Incremented whenever a proxy gets another native request.
    pub generation: u64,
    completed_count: u64,
    /// No snapshot is older than this.
    min_snapshot_time: Nanos,
    datatype_pins: FxHashMap<B::Datatype, DatatypePin>,
    shared_handles: [Option<B::Request>; 2],
}

impl<B: MpiBackend> RequestTable<B> {
    pub fn new() -> Self {
        Self {
            tracked: FxHashMap::default(),
            listed: Vec::new(),
            totals: RequestTotals::default(),
            generation: 0,
            completed_count: 0,
            min_snapshot_time: 0,
            datatype_pins: FxHashMap::default(),
            shared_handles: B::find_shared_requests(),
        }
    }

    /// Whether the MPI gives `handle` to every request that is complete from the start.
    #[inline]
    pub fn is_shared(&self, handle: B::Request) -> bool {
        self.shared_handles.contains(&Some(handle))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tracked.is_empty()
    }

    #[inline]
    pub fn get(&self, handle: B::Request) -> Option<&TrackedRequest<B>> {
        self.tracked.get(&handle).map(Box::as_ref)
    }

    pub fn list_handles(&self) -> Vec<B::Request> {
        self.tracked.keys().copied().collect()
    }

    /// Whether "not yet" is a legal answer for `handle`: it is active, and the program has not been
    /// told otherwise. Neither is known of an untracked request.
    pub fn may_be_pending(&self, handle: B::Request) -> bool {
        self.get(handle).is_some_and(|request| {
            request.is_active()
                && (!request.is_revealed() || Fault::RetractCompletion.is_injected())
        })
    }

    #[inline]
    pub fn insert(&mut self, handle: B::Request, request: Box<TrackedRequest<B>>) {
        self.totals.proxy_count += usize::from(request.is_proxy());
        self.totals.receive_bytes += request.receive_bytes;
        if let Some(snapshot) = request.get_snapshot() {
            self.totals.snapshot_count += 1;
            self.totals.snapshot_bytes += snapshot.bytes.len();
        }
        self.tracked.insert(handle, request);
    }

    /// The caller must then insert the request again, or call [`RequestTable::unpin_datatype`].
    #[inline]
    pub fn remove(&mut self, handle: B::Request) -> Option<Box<TrackedRequest<B>>> {
        let request = self.tracked.remove(&handle)?;
        self.totals.proxy_count -= usize::from(request.is_proxy());
        self.totals.receive_bytes -= request.receive_bytes;
        if let Some(snapshot) = request.get_snapshot() {
            self.totals.snapshot_count -= 1;
            self.totals.snapshot_bytes -= snapshot.bytes.len();
        }
        Some(request)
    }

    /// Removes those of `handles` that are tracked, until [`RequestTable::restore_all`].
    pub fn remove_all(&mut self, handles: &[B::Request]) -> RemovedRequests<B> {
        handles.iter().filter_map(|&handle| Some((handle, self.remove(handle)?))).collect()
    }

    pub fn restore_all(&mut self, requests: RemovedRequests<B>) {
        requests.into_iter().for_each(|(handle, request)| self.insert(handle, request));
    }

    /// The program's handle for the nonpersistent request `native`, and the state that goes with it.
    #[inline]
    pub fn choose_handle(
        &self,
        native: B::Request,
        snapshot: Option<Box<SendSnapshot>>,
    ) -> (B::Request, RequestState<B::Request>) {
        let is_ambiguous = (self.is_shared(native) || self.tracked.contains_key(&native))
            && !Fault::ShareRequestHandles.is_injected();
        if snapshot.is_none() && !is_ambiguous {
            return (native, RequestState::Native);
        }
        (B::create_inactive_request(), RequestState::Proxied { native, snapshot, post_error: None })
    }

    /// Tracks the fast path's requests in full. `measures_receives` is for a rank that polls.
    #[inline]
    pub fn promote_listed(&mut self, measures_receives: bool) {
        while let Some(ListedRequest { handle, operation, .. }) = self.listed.pop() {
            // Rule 9: a send that was complete at once may share its handle with another.
            if !self.tracked.contains_key(&handle) {
                let mut request = TrackedRequest::new(operation, RequestState::Native);
                if measures_receives {
                    request.receive_bytes = request.operation.measure_receive_bytes();
                }
                self.insert(handle, request);
            }
        }
    }

    /// Notes that a peek has found `handle` complete.
    pub fn mark_complete(&mut self, handle: B::Request) {
        if let Some(request) = self.tracked.get_mut(&handle) {
            self.completed_count += 1;
            request.completion_order = Some(self.completed_count);
        }
    }

    /// The requests whose snapshots were taken before `time`. The caller must release them.
    pub fn list_snapshots_before(&mut self, time: Nanos) -> Vec<B::Request> {
        if time <= self.min_snapshot_time {
            return Vec::new();
        }
        let start_times = (self.tracked.iter())
            .filter_map(|(&handle, request)| Some((handle, request.get_snapshot()?.start_time)));
        let (older, newer): (Vec<_>, Vec<_>) = start_times.partition(|&(_, start)| start < time);
        self.min_snapshot_time = newer.iter().map(|&(_, start)| start).min().unwrap_or(time);
        older.into_iter().map(|(handle, _)| handle).collect()
    }

    /// Rule 5: `MPI_Type_free` is postponed until `request` no longer needs its datatype.
    #[inline]
    pub fn pin_datatype(&mut self, request: &mut TrackedRequest<B>) {
        if !std::mem::replace(&mut request.pins_datatype, true) {
            let datatype = B::get_datatype(&request.operation.transfer.buffer);
            self.datatype_pins.entry(datatype).or_default().request_count += 1;
        }
    }

    /// Whether `datatype` is pinned. If so, it is freed when its last pin is released.
    pub fn try_postpone_free(&mut self, datatype: B::Datatype) -> bool {
        let Some(pin) = self.datatype_pins.get_mut(&datatype) else { return false };
        pin.postponed_free_count += 1;
        true
    }

    /// Releases the pin of a request that has been removed for good, if it has one.
    #[inline]
    pub fn unpin_datatype(&mut self, request: &TrackedRequest<B>) {
        let datatype = B::get_datatype(&request.operation.transfer.buffer);
        if request.pins_datatype
            && let Some(pin) = self.datatype_pins.get_mut(&datatype)
        {
            pin.request_count -= 1;
            if pin.request_count == 0 {
                (0..pin.postponed_free_count).for_each(|_| B::free_datatype(datatype));
                self.datatype_pins.remove(&datatype);
            }
        }
    }
}
