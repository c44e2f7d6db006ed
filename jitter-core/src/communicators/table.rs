//! Registers communicators under ids on which their members agree, and probes them.

use std::cell::OnceCell;
use std::rc::Rc;

use jitter_trace::{
    CommunicatorId, CommunicatorIndex, Definition, Envelope, Pattern, Rank, hash_words,
};
use rustc_hash::FxHashMap;

use super::communicator::{Communicator, CommunicatorInfo, SharedCommunicatorInfo};
use super::group::Group;
use super::traffic::TrafficCounters;
use crate::backend::{Membership, MpiBackend};
use crate::matching::MessageQueue;
use crate::quiescence::{CollectiveId, NodeView};
use crate::recorder::Recorder;

pub struct CommunicatorTable<B: MpiBackend> {
    by_handle: FxHashMap<B::Communicator, Rc<Communicator<B>>>,
    by_id: FxHashMap<CommunicatorId, Rc<Communicator<B>>>,
    shared_info: &'static SharedCommunicatorInfo<B>,
    /// For a hash of the members, how many communicators without a common parent have had them.
    unparented_counts: FxHashMap<u64, u64>,
    defined_count: u32,
    world_size: u32,
    pub traffic: TrafficCounters,
    /// Whether a probe has missed since this was last cleared. The MPI progresses during a miss.
    pub has_probe_missed: bool,
    /// Whether a probe has returned an error that has not been handled.
    pub has_probe_failed: bool,
    /// Whether such an error must be kept from the program's error handler.
    pub mutes_probes: bool,
}

impl<B: MpiBackend> CommunicatorTable<B> {
    pub fn new(
        node: NodeView,
        world_size: u32,
        shared_info: &'static SharedCommunicatorInfo<B>,
        recorder: &mut Recorder<B::Sink>,
    ) -> Self {
        let mut table = Self {
            by_handle: FxHashMap::default(),
            by_id: FxHashMap::default(),
            shared_info,
            unparented_counts: FxHashMap::default(),
            defined_count: 0,
            world_size,
            traffic: TrafficCounters::new(node, world_size),
            has_probe_missed: false,
            has_probe_failed: false,
            mutes_probes: false,
        };
        let create_info = |local_rank, size| CommunicatorInfo {
            is_inter: false,
            local_rank,
            size,
            keeps_collectives_native: false,
        };
        let rank = node.get_own_slot().get_rank();
        let (world, singleton) = (table.create_group(None), table.create_group(Some(vec![rank])));
        table.define_communicator(
            B::comm_world(),
            0,
            world,
            create_info(rank.0, world_size),
            recorder,
        );
        let self_key = hash_words([1, rank.0.into()]);
        table.define_communicator(B::comm_self(), self_key, singleton, create_info(0, 1), recorder);
        table
    }

    /// `None` if `handle` is foreign.
    #[inline]
    pub fn get(&self, handle: B::Communicator) -> Option<&Rc<Communicator<B>>> {
        self.by_handle.get(&handle)
    }

    fn create_group(&self, members: Option<Vec<Rank>>) -> Rc<Group> {
        Rc::new(Group::new(members, self.world_size, &self.traffic))
    }

    /// `key` must be the same on every member, and differ from that of every other communicator.
    fn define_communicator(
        &mut self,
        handle: B::Communicator,
        key: u64,
        group: Rc<Group>,
        info: CommunicatorInfo,
        recorder: &mut Recorder<B::Sink>,
    ) {
        let id = CommunicatorId(hash_words([key]));
        if recorder.records_operations() {
            let member_count = info.size + if info.is_inter { group.size } else { 0 };
            recorder.write_definition(&Definition::Communicator { id, member_count });
        }
        self.traffic.node.get_own_slot().enter_collective(CollectiveId::new(id, 0));
        self.shared_info.set(handle, Some(info));
        let communicator = Rc::new(Communicator {
            handle,
            id,
            index: CommunicatorIndex(self.defined_count),
            group,
            info: info.into(),
            collective_count: 0.into(),
            is_freed: false.into(),
            allows_reordering: OnceCell::new(),
        });
        if let Some(replaced) = self.by_handle.insert(handle, communicator.clone()) {
            self.by_id.remove(&replaced.id);
        }
        self.by_id.insert(id, communicator);
        self.defined_count += 1;
    }

    /// Registers a duplicate of `parent`, without querying a handle that may not be usable yet.
    pub fn register_duplicate(
        &mut self,
        parent: &Communicator<B>,
        child: B::Communicator,
        recorder: &mut Recorder<B::Sink>,
    ) {
        let info =
            CommunicatorInfo { keeps_collectives_native: parent.info().is_inter, ..parent.info() };
        self.define_communicator(child, hash_lineage(parent), parent.group.clone(), info, recorder);
    }

    /// Registers `child`, which the last collective on `parent` has created. With no `parent`, its
    /// members share no count of collectives.
    pub fn register_child(
        &mut self,
        parent: Option<&Communicator<B>>,
        child: B::Communicator,
        recorder: &mut Recorder<B::Sink>,
    ) {
        let Some(Membership { local_group, remote_group, local_rank }) = B::query_membership(child)
        else {
            return;
        };
        let is_inter = remote_group.is_some();
        let size = local_group.len() as u32;
        let local_hash = hash_members(&local_group);
        let peer_group = remote_group.unwrap_or(local_group);
        let members_hash = local_hash.wrapping_add(hash_members(&peer_group));
        let key = match parent {
            Some(parent) => hash_words([hash_lineage(parent), members_hash]),
            None => {
                let count = self.unparented_counts.entry(members_hash).or_default();
                *count += 1;
                hash_words([members_hash, *count])
            }
        };
        let info =
            CommunicatorInfo { is_inter, local_rank, size, keeps_collectives_native: is_inter };
        self.define_communicator(child, key, self.create_group(Some(peer_group)), info, recorder);
    }

    pub fn keep_collectives_native(&self, communicator: &Communicator<B>) {
        let info = CommunicatorInfo { keeps_collectives_native: true, ..communicator.info() };
        communicator.info.set(info);
        self.shared_info.set(communicator.handle, Some(info));
    }

    /// Removes `communicator`, unless its handle already belongs to a new one.
    pub fn unregister(&mut self, communicator: &Communicator<B>) {
        communicator.is_freed.set(true);
        if self.by_id.remove(&communicator.id).is_some() {
            self.by_handle.remove(&communicator.handle);
            self.shared_info.set(communicator.handle, None);
        }
    }
}

fn hash_lineage<B: MpiBackend>(parent: &Communicator<B>) -> u64 {
    hash_words([parent.id.0, parent.collective_count()])
}

fn hash_members(members: &[Rank]) -> u64 {
    hash_words(members.iter().map(|rank| rank.0.into()))
}

impl<B: MpiBackend> MessageQueue for CommunicatorTable<B> {
    #[inline]
    fn probe_message(&mut self, pattern: Pattern) -> Option<Envelope> {
        let communicator = self.by_id.get(&pattern.communicator)?;
        let from = communicator.to_arguments(pattern)?;
        let result = match self.mutes_probes {
            true => B::with_muted_handlers([Some(communicator.handle)], || B::probe_message(from)),
            false => B::probe_message(from),
        };
        self.has_probe_failed |= result.is_err();
        self.has_probe_missed |= result == Ok(None);
        communicator.to_envelope(result.ok()??)
    }

    fn list_likely_senders(&mut self, communicator: CommunicatorId, senders: &mut Vec<Rank>) {
        if let Some(communicator) = self.by_id.get(&communicator) {
            communicator.group.list_likely_senders(&self.traffic, senders);
        }
    }

    fn get_peers(&self, communicator: CommunicatorId) -> Option<&[u32]> {
        self.by_id.get(&communicator)?.group.peers.as_deref()
    }
}
