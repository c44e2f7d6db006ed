//! The operations that continue without a tracked request.

use rustc_hash::FxHashSet;

use crate::backend::{MpiBackend, Origin};
use crate::quiescence::OpenTransfer;

/// More transfers than this are summarized by wildcards.
const MAX_LISTED_TRANSFERS: usize = 64;
const MIN_REAP_LENGTH: usize = 16;

/// What a detached request does. `C` is a communicator handle.
#[derive(PartialEq)]
pub enum DetachedKind<C> {
    /// It sends this data.
    Send(Vec<u8>),
    Barrier(C),
}

struct DetachedRequest<B: MpiBackend> {
    native: B::Request,
    kind: DetachedKind<B::Communicator>,
}

pub struct DetachedRequests<B: MpiBackend> {
    /// The layer's own requests that nobody waits for.
    requests: Vec<DetachedRequest<B>>,
    /// The length at which they are next tested. It doubles, so the total cost is linear.
    reap_length: usize,
    /// Buffered sends, freed requests and the like, whose completion the layer cannot observe.
    pub transfers: FxHashSet<OpenTransfer>,
    /// The requests of `MPI_Imrecv` that the program has not completed.
    pub matched_receives: FxHashSet<B::Request>,
}

impl<B: MpiBackend> DetachedRequests<B> {
    pub fn new() -> Self {
        Self {
            requests: Vec::new(),
            reap_length: MIN_REAP_LENGTH,
            transfers: FxHashSet::default(),
            matched_receives: FxHashSet::default(),
        }
    }

    pub fn add_transfer(&mut self, transfer: OpenTransfer) {
        match self.transfers.len() < MAX_LISTED_TRANSFERS {
            true => _ = self.transfers.insert(transfer),
            false => self.transfers.extend(OpenTransfer::WILDCARDS),
        }
    }

    /// Leaves `native` to complete by itself.
    pub fn add_request(&mut self, native: B::Request, kind: DetachedKind<B::Communicator>) {
        self.requests.push(DetachedRequest { native, kind });
        if self.requests.len() >= self.reap_length {
            self.reap_requests();
        }
    }

    /// Drops the requests that are complete, and returns whether no barrier is left.
    pub fn reap_requests(&mut self) -> bool {
        self.requests.retain_mut(|request| {
            B::test_request(Origin::Layer, &mut request.native, None).is_none()
        });
        self.reap_length = MIN_REAP_LENGTH.max(2 * self.requests.len());
        self.requests.iter().all(|request| matches!(request.kind, DetachedKind::Send(_)))
    }

    /// [`Self::reap_requests`], but returns whether no barrier is left on `communicator`.
    pub fn reap_barriers(&mut self, communicator: B::Communicator) -> bool {
        self.reap_requests()
            || self
                .requests
                .iter()
                .all(|request| request.kind != DetachedKind::Barrier(communicator))
    }

    /// Leaves the remaining sends to `MPI_Finalize`, which may still read their data.
    pub fn release_requests(&mut self) {
        for DetachedRequest { native, kind } in self.requests.drain(..) {
            if let DetachedKind::Send(data) = kind {
                data.leak();
                _ = B::free_request(Origin::Layer, native);
            }
        }
    }
}
