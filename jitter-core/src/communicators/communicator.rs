//! What a rank knows of one communicator.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use jitter_trace::{CommunicatorId, CommunicatorIndex, Envelope, Pattern, Rank};
use rustc_hash::FxHashMap;

use super::group::Group;
use crate::backend::{MpiBackend, RawEnvelope};

/// What every member knows of a communicator. By rule 4, a change to a collective may depend on it.
#[derive(Clone, Copy)]
pub struct CommunicatorInfo {
    /// Whether it is an intercommunicator.
    pub is_inter: bool,
    /// This rank's index in its own group.
    pub local_rank: u32,
    /// The size of that group.
    pub size: u32,
    /// The layer adds no collective to it. On an intercommunicator, Open MPI's `MPI_Ibarrier` can
    /// complete before the other group has entered. And on the parent of an `MPI_Comm_idup` it runs
    /// collectives of its own, at times that differ between ranks, which the layer's could match.
    pub(crate) keeps_collectives_native: bool,
}

/// A copy of each communicator's info, for a collective that is called from a callback and cannot
/// have the rank's state.
pub struct SharedCommunicatorInfo<B: MpiBackend>(
    Mutex<FxHashMap<B::Communicator, CommunicatorInfo>>,
);

impl<B: MpiBackend> Default for SharedCommunicatorInfo<B> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<B: MpiBackend> SharedCommunicatorInfo<B> {
    pub(crate) fn get(&self, handle: B::Communicator) -> Option<CommunicatorInfo> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&handle).copied()
    }

    pub(super) fn set(&self, handle: B::Communicator, info: Option<CommunicatorInfo>) {
        let mut infos = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match info {
            Some(info) => infos.insert(handle, info),
            None => infos.remove(&handle),
        };
    }
}

/// A communicator that is not foreign. A pending operation keeps it after it has been freed.
pub struct Communicator<B: MpiBackend> {
    pub(crate) handle: B::Communicator,
    pub(crate) id: CommunicatorId,
    pub(crate) index: CommunicatorIndex,
    pub(super) group: Rc<Group>,
    pub(super) info: Cell<CommunicatorInfo>,
    pub(crate) collective_count: Cell<u64>,
    pub(super) is_freed: Cell<bool>,
    /// Whether its first reduction that could be reordered was in scope.
    pub(crate) allows_reordering: OnceCell<bool>,
}

impl<B: MpiBackend> Communicator<B> {
    /// The id, which is the same on every member.
    pub fn id(&self) -> CommunicatorId {
        self.id
    }

    /// What every member knows of it.
    pub fn info(&self) -> CommunicatorInfo {
        self.info.get()
    }

    /// The number of collectives that this rank has started on it.
    pub fn collective_count(&self) -> u64 {
        self.collective_count.get()
    }

    /// The handle, unless the program has freed it.
    pub(crate) fn get_live_handle(&self) -> Option<B::Communicator> {
        (!self.is_freed.get()).then_some(self.handle)
    }

    /// The world rank that the argument `peer` names, if it names one.
    #[inline(always)]
    pub fn to_world_rank(&self, peer: i32) -> Option<Rank> {
        let peer = u32::try_from(peer).ok().filter(|&peer| peer < self.group.size)?;
        Some(self.group.to_world(peer))
    }

    /// The envelope that a status describes, unless the status is empty.
    #[inline(always)]
    pub(crate) fn to_envelope(&self, (source, tag): (i32, i32)) -> Option<Envelope> {
        let source = self.to_world_rank(source)?;
        Some(Envelope { communicator: self.id, source, tag: tag.try_into().ok()? })
    }

    /// The arguments for `pattern`, unless its source is not a member.
    #[inline]
    pub(crate) fn to_arguments(&self, pattern: Pattern) -> Option<RawEnvelope<B::Communicator>> {
        let peer = match pattern.source {
            Some(source) => self.group.to_local(source)? as i32,
            None => B::any_source(),
        };
        let tag = pattern.tag.map_or(B::any_tag(), |tag| tag as i32);
        Some(RawEnvelope { peer, tag, communicator: self.handle })
    }
}
