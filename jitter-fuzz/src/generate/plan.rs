//! The communication of a program, before its MPI calls are selected.

use crate::datatype::{Datatype, DatatypeId};
use crate::feature::{
    CommLifetime, CompletionCall, CountType, DatatypeKind, EarlyPoll, Padding, Pairing,
    ReceiveCall, ReceiveSource, ReceiveTag, SendCall, SendMode, StartCall, StatusUse,
};
use crate::id::{Rank, impl_index};
use crate::program::{Collective, CommId, Communicator, MatchPattern};

/// A point on the logical time line that all ranks share.
pub(crate) type Step = usize;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub rank_count: usize,
    pub comms: Vec<PlannedComm>,
    pub datatypes: Vec<Datatype>,
    pub items: Vec<PlanItem>,
}

#[derive(Clone, Debug)]
pub(crate) struct PlannedComm {
    pub comm: Communicator,
    pub lifetime: CommLifetime,
}

impl_index!(CommId => PlannedComm);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PlanItem {
    pub step: Step,
    pub kind: ItemKind,
    pub preferences: CallPreferences,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ItemKind {
    /// The item's own step and preferences are those of the send.
    Transfer(Transfer),
    Collective(Collective),
    /// A receive that no message matches, and that is cancelled later.
    UnmatchedReceive(MatchPattern),
    SingleIprobe(MatchPattern),
    ProcNull {
        rank: Rank,
    },
    Pcontrol {
        rank: Rank,
        is_enabled: bool,
    },
}

/// A message, and a receive that can match it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Transfer {
    pub comm: CommId,
    pub source: Rank,
    pub destination: Rank,
    pub tag: usize,
    /// The message has this many ints, rounded up to whole items of its datatype.
    pub min_element_count: usize,
    pub receive_step: Step,
    /// Orders the receives of one step.
    pub receive_sort_key: u8,
    pub receive_preferences: CallPreferences,
}

/// The calls to use for a send, receive or collective where that is safe. Fields that do not apply
/// to the item are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CallPreferences {
    pub send_mode: SendMode,
    pub send_call: SendCall,
    pub pairing: Pairing,
    pub receive_call: ReceiveCall,
    pub receive_source: ReceiveSource,
    pub receive_tag: ReceiveTag,
    pub datatype_kind: DatatypeKind,
    pub derived_datatype: DatatypeId,
    pub count_type: CountType,
    pub start_call: StartCall,
    pub completion_call: CompletionCall,
    pub early_poll: EarlyPoll,
    pub padding: Padding,
    pub status_use: StatusUse,
    /// The number of steps for which the request stays pending after a wait has become safe.
    pub completion_delay: usize,
    /// Requests that are due in the same step are completed in reverse order.
    pub completes_in_reverse: bool,
}

impl PlanItem {
    pub fn as_transfer(&self) -> Option<&Transfer> {
        if let ItemKind::Transfer(transfer) = &self.kind { Some(transfer) } else { None }
    }

    pub fn as_transfer_mut(&mut self) -> Option<&mut Transfer> {
        if let ItemKind::Transfer(transfer) = &mut self.kind { Some(transfer) } else { None }
    }

    pub fn get_comm(&self) -> CommId {
        match &self.kind {
            ItemKind::Transfer(transfer) => transfer.comm,
            ItemKind::Collective(collective) => collective.comm,
            ItemKind::UnmatchedReceive(pattern) | ItemKind::SingleIprobe(pattern) => pattern.comm,
            ItemKind::ProcNull { .. } | ItemKind::Pcontrol { .. } => CommId::WORLD,
        }
    }

    /// Iterates over the item's step and, for a transfer, the step of its receive.
    pub fn iter_steps(&self) -> impl Iterator<Item = Step> {
        std::iter::once(self.step).chain(self.as_transfer().map(|transfer| transfer.receive_step))
    }
}
