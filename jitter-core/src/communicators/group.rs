//! Translates between world ranks and the ranks that point-to-point calls on a communicator name.

use std::cell::Cell;

use jitter_trace::Rank;
use rustc_hash::FxHashMap;

use super::traffic::TrafficCounters;
use crate::matching::sample_ranks;

const MAX_LISTED_PEERS: u32 = 64;

struct RankMap {
    world_ranks: Vec<Rank>,
    local_ranks: FxHashMap<Rank, u32>,
}

/// The remote group of an intercommunicator, else the local one. Duplicates share it.
pub struct Group {
    /// `None` for the world itself in order.
    map: Option<RankMap>,
    pub size: u32,
    /// The members on this node in order, each with its slot index.
    node_members: Vec<(Rank, usize)>,
    /// The world rank of every member but this one, if they are few.
    pub peers: Option<Vec<u32>>,
    /// Where the next sample of members on other nodes starts.
    sample_cursor: Cell<u32>,
}

impl Group {
    /// The group of `members`, or with `None` the world.
    pub fn new(members: Option<Vec<Rank>>, world_size: u32, traffic: &TrafficCounters) -> Self {
        let members =
            members.filter(|members| !members.iter().copied().eq((0..world_size).map(Rank)));
        let mut group = Self {
            size: members.as_ref().map_or(world_size, |members| members.len() as u32),
            map: members.map(|world_ranks| RankMap {
                local_ranks: world_ranks.iter().copied().zip(0..).collect(),
                world_ranks,
            }),
            node_members: Vec::new(),
            peers: None,
            sample_cursor: Cell::new(0),
        };
        let node_ranks = traffic.node.slots.iter().map(|slot| slot.get_rank()).zip(0..);
        group.node_members =
            node_ranks.filter(|&(rank, _)| group.to_local(rank).is_some()).collect();
        group.node_members.sort_unstable();
        if group.size <= MAX_LISTED_PEERS {
            let own_rank = traffic.node.get_own_slot().get_rank();
            let members = (0..group.size).map(|rank| group.to_world(rank).0);
            group.peers = Some(members.filter(|&rank| rank != own_rank.0).collect());
        }
        group
    }

    #[inline]
    pub fn to_world(&self, local_rank: u32) -> Rank {
        self.map.as_ref().map_or(Rank(local_rank), |map| map.world_ranks[local_rank as usize])
    }

    #[inline]
    pub fn to_local(&self, rank: Rank) -> Option<u32> {
        match &self.map {
            Some(map) => map.local_ranks.get(&rank).copied(),
            None => (rank.0 < self.size).then_some(rank.0),
        }
    }

    /// Appends the members on this node that have an unreceived message, and a sample of the rest.
    pub fn list_likely_senders(&self, traffic: &TrafficCounters, senders: &mut Vec<Rank>) {
        let node_senders =
            self.node_members.iter().filter(|&&(_, index)| traffic.has_unreceived_from_slot(index));
        senders.extend(node_senders.map(|&(rank, _)| rank));
        if self.node_members.len() < self.size as usize {
            let mut cursor = self.sample_cursor.get();
            let sample = sample_ranks(&mut cursor, self.size).map(|rank| self.to_world(rank));
            senders.extend(sample.filter(|&rank| traffic.find_slot(rank).is_none()));
            self.sample_cursor.set(cursor);
        }
    }
}
