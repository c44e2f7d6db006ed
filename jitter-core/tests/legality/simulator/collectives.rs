//! Matches the collectives of each communicator in the order of their calls (MPI 4.1, 6.12).

use crate::types::{Collective, Communicator};
use crate::verdict::require;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
}

/// One rank's part in one collective.
#[derive(Clone, Copy, Debug)]
pub struct CollectiveTicket {
    index: usize,
    rank: usize,
}

struct Instance {
    communicator: Communicator,
    call: (Collective, Form),
    /// The operand of each rank that has entered.
    operands: Vec<Option<u64>>,
}

pub struct CollectiveTable {
    instances: Vec<Instance>,
    rank_count: usize,
    always_synchronizes: bool,
}

impl CollectiveTable {
    pub fn new(rank_count: usize, always_synchronizes: bool) -> Self {
        Self { instances: Vec::new(), rank_count, always_synchronizes }
    }

    pub fn enter_collective(
        &mut self,
        rank: usize,
        communicator: Communicator,
        call: (Collective, Form),
        operand: u64,
    ) -> CollectiveTicket {
        let is_next = |instance: &Instance| {
            instance.communicator == communicator && instance.operands[rank].is_none()
        };
        let index = self.instances.iter().position(is_next).unwrap_or_else(|| {
            self.instances.push(Instance {
                communicator,
                call,
                operands: vec![None; self.rank_count],
            });
            self.instances.len() - 1
        });
        let instance = &mut self.instances[index];
        require!(
            CollectiveMatching,
            instance.call == call,
            "rank {rank} calls {call:?} where another calls {:?}",
            instance.call
        );
        instance.operands[rank] = Some(operand);
        CollectiveTicket { index, rank }
    }

    pub fn is_complete(&self, CollectiveTicket { index, rank }: CollectiveTicket) -> bool {
        let Instance { call: (collective, _), operands, .. } = &self.instances[index];
        let can_leave_early = match *collective {
            Collective::Broadcast { root } => operands[root].is_some(),
            Collective::Reduce { root, .. } => rank != root,
            Collective::Free => true,
            _ => false,
        };
        (can_leave_early && !self.always_synchronizes) || operands.iter().all(Option::is_some)
    }

    /// The operands in rank order, once every rank has entered. A reduction concatenates them, so
    /// its result shows their order.
    pub fn get_operands(&self, ticket: CollectiveTicket) -> Option<Vec<u64>> {
        self.instances[ticket.index].operands.iter().copied().collect()
    }

    pub fn check_final_state(&self) {
        let open = self.instances.iter().find(|instance| instance.operands.contains(&None));
        let call = open.map(|instance| instance.call);
        require!(CollectiveMatching, call.is_none(), "some rank has never entered {call:?}");
    }
}
