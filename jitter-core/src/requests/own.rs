//! The MPI objects that the layer keeps for itself.

use crate::backend::{MpiBackend, Origin};

pub struct OwnHandles<B: MpiBackend> {
    /// No message is ever sent on it, and no error on it is fatal.
    pub private_communicator: B::Communicator,
    progress_request: Option<B::Request>,
}

impl<B: MpiBackend> OwnHandles<B> {
    pub fn new() -> Self {
        Self { private_communicator: B::create_private_communicator(), progress_request: None }
    }

    /// Lets the MPI move data. Unlike a probe that misses, this does not walk the message queue.
    pub fn drive_progress(&mut self) {
        let request = self.progress_request.get_or_insert_with(B::create_progress_request);
        B::test_request(Origin::Layer, request, None);
    }

    pub fn free_handles(&mut self) {
        if let Some(request) = self.progress_request.take() {
            B::free_progress_request(request);
        }
        B::free_private_communicator(self.private_communicator);
    }
}
