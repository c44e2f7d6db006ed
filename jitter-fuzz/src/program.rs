//! A generated MPI program: the representation that the generator, the oracle and the C code share.
//!
//! Ranks are world ranks unless stated otherwise; [`Communicator::get_local_rank`] translates them.
//! A failure's `case.json` stores these types, so their serialized names are fixed.

use serde::{Deserialize, Serialize};

use crate::datatype::{Datatype, DatatypeId};
use crate::feature::{
    CollectiveCall, CommKind, CompletionCall, Pairing, ReceiveCall, Reduction, SendMode,
};
use crate::id::{Rank, define_id};

define_id! {
    /// An index into [`Program::tasks`]. It also identifies the task's buffer and request.
    TaskId => Task
}

define_id! {
    /// An index into [`Program::comms`].
    CommId => Communicator
}

impl CommId {
    pub const WORLD: Self = Self(0);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Program {
    #[serde(rename = "ranks")]
    pub instructions_by_rank: Vec<Vec<Instruction>>,
    pub tasks: Vec<Task>,
    pub comms: Vec<Communicator>,
    #[serde(rename = "types")]
    pub datatypes: Vec<Datatype>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Communicator {
    pub kind: CommKind,
    /// The members, by local rank. Only an intercommunicator has a second group.
    pub groups: [Vec<Rank>; 2],
}

/// A rank's position in a communicator.
#[derive(Clone, Copy)]
pub(crate) struct Membership {
    pub group_index: usize,
    pub local_rank: usize,
}

impl Communicator {
    pub fn new_world(rank_count: usize) -> Self {
        Self { kind: CommKind::World, groups: [(0..rank_count).collect(), Vec::new()] }
    }

    pub fn iter_members(&self) -> impl Iterator<Item = Rank> {
        self.groups.iter().flatten().copied()
    }

    pub fn find_membership(&self, rank: Rank) -> Option<Membership> {
        self.groups.iter().enumerate().find_map(|(group_index, group)| {
            let local_rank = group.iter().position(|&member| member == rank)?;
            Some(Membership { group_index, local_rank })
        })
    }

    pub fn get_local_rank(&self, member: Rank) -> usize {
        self.find_membership(member).expect("the rank is a member").local_rank
    }

    /// Returns the ranks that `member` can address: the remote group, on an intercommunicator.
    pub fn get_peers(&self, member: Rank) -> &[Rank] {
        let [first, second] = &self.groups;
        if self.kind == CommKind::Inter && first.contains(&member) { second } else { first }
    }
}

/// An MPI operation, which starts once and completes once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Task {
    Send(Message),
    Receive(Receive),
    /// All participating ranks share the one task.
    Collective(Collective),
    /// A request whose peer is `MPI_PROC_NULL`.
    #[serde(rename = "Nothing")]
    ProcNull,
}

impl Task {
    pub fn buffer(&self) -> Option<&Buffer> {
        match self {
            Task::Send(Message { buffer, .. }) | Task::Receive(Receive { buffer, .. }) => {
                Some(buffer)
            }
            Task::Collective(_) | Task::ProcNull => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Buffer {
    pub datatype: DatatypeId,
    pub count: usize,
    /// The call gets a duplicate of the datatype, which is freed when the call returns.
    #[serde(rename = "free_type")]
    pub frees_datatype: bool,
    /// The call is the `_c` form.
    #[serde(rename = "wide")]
    pub uses_large_count: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Message {
    pub comm: CommId,
    #[serde(rename = "from")]
    pub source: Rank,
    #[serde(rename = "to")]
    pub destination: Rank,
    pub tag: usize,
    pub mode: SendMode,
    pub buffer: Buffer,
}

/// The envelopes that a receive or probe on `rank` matches. `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MatchPattern {
    pub comm: CommId,
    pub rank: Rank,
    pub source: Option<Rank>,
    pub tag: Option<usize>,
}

impl MatchPattern {
    /// MPI 4.1 §3.2.4.
    pub fn matches(&self, message: &Message) -> bool {
        self.comm == message.comm
            && self.rank == message.destination
            && self.source.is_none_or(|source| source == message.source)
            && self.tag.is_none_or(|tag| tag == message.tag)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receive {
    pub pattern: MatchPattern,
    pub buffer: Buffer,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Collective {
    pub comm: CommId,
    #[serde(rename = "action")]
    pub kind: CollectiveKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum CollectiveKind {
    #[serde(rename = "Make")]
    CreateComm,
    #[serde(rename = "Free")]
    FreeComm,
    /// `root` is a local rank of the communicator.
    Call { call: CollectiveCall, root: usize, count: usize, reduction: Reduction },
}

impl Collective {
    pub fn is_nonblocking(self) -> bool {
        use CollectiveCall::{Iallreduce, Ibarrier};
        matches!(self.kind, CollectiveKind::Call { call: Ibarrier | Iallreduce, .. })
    }

    /// Returns the communicator whose members make the call.
    pub fn get_calling_comm(self) -> CommId {
        if self.kind == CollectiveKind::CreateComm { CommId::WORLD } else { self.comm }
    }
}

/// One statement of one rank, which makes one MPI call or a fixed sequence of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Instruction {
    Send {
        task: TaskId,
        #[serde(rename = "blocking")]
        is_blocking: bool,
    },
    Receive {
        task: TaskId,
        call: ReceiveCall,
        #[serde(rename = "no_status")]
        ignores_status: bool,
    },
    Sendrecv {
        send: TaskId,
        receive: TaskId,
        call: Pairing,
    },
    #[serde(rename = "Init")]
    InitPersistent(TaskId),
    /// Starts the first task of each pair with the persistent request of the second.
    Start {
        tasks: Vec<(TaskId, TaskId)>,
        #[serde(rename = "all")]
        is_startall: bool,
    },
    #[serde(rename = "Glance")]
    SingleIprobe(MatchPattern),
    Cancel(TaskId),
    /// Repeats `call` until all `tasks` are complete, unless `is_single_call`. `None` is
    /// `MPI_REQUEST_NULL`.
    Complete {
        call: CompletionCall,
        tasks: Vec<Option<TaskId>>,
        #[serde(rename = "once")]
        is_single_call: bool,
        #[serde(rename = "no_status")]
        ignores_status: bool,
    },
    #[serde(rename = "Free")]
    FreeRequest(TaskId),
    Collective(TaskId),
    ProcNull {
        task: TaskId,
        #[serde(rename = "sends")]
        is_send: bool,
    },
    /// `MPI_Pcontrol` with level 1 or 0.
    Pcontrol(bool),
}

impl Instruction {
    pub fn get_started_tasks(&self) -> Vec<TaskId> {
        match *self {
            Self::Send { task, .. }
            | Self::Receive { task, .. }
            | Self::Collective(task)
            | Self::ProcNull { task, .. } => vec![task],
            Self::Sendrecv { send, receive, .. } => vec![send, receive],
            Self::Start { ref tasks, .. } => tasks.iter().map(|&(task, _)| task).collect(),
            _ => Vec::new(),
        }
    }
}

impl Program {
    pub fn rank_count(&self) -> usize {
        self.instructions_by_rank.len()
    }

    pub fn instruction_count(&self) -> usize {
        self.instructions_by_rank.iter().map(Vec::len).sum()
    }

    pub fn add_task(&mut self, task: Task) -> TaskId {
        self.tasks.push(task);
        TaskId(self.tasks.len() - 1)
    }

    /// Iterates over the tasks of each rank in turn, in the order in which the rank starts them.
    pub fn iter_started_tasks(&self) -> impl Iterator<Item = TaskId> {
        self.instructions_by_rank.iter().flatten().flat_map(Instruction::get_started_tasks)
    }

    pub fn get_message(&self, task: TaskId) -> &Message {
        match &self.tasks[task] {
            Task::Send(message) => message,
            other => unreachable!("{other:?} is not a send"),
        }
    }

    pub fn get_receive(&self, task: TaskId) -> &Receive {
        match &self.tasks[task] {
            Task::Receive(receive) => receive,
            other => unreachable!("{other:?} is not a receive"),
        }
    }

    pub fn get_collective(&self, task: TaskId) -> &Collective {
        match &self.tasks[task] {
            Task::Collective(collective) => collective,
            other => unreachable!("{other:?} is not a collective"),
        }
    }

    /// Whether `instruction` also completes the tasks that it starts.
    pub fn is_blocking(&self, instruction: &Instruction) -> bool {
        match *instruction {
            Instruction::Send { is_blocking, .. } => is_blocking,
            Instruction::Receive { call, .. } => {
                !matches!(call, ReceiveCall::Nonblocking | ReceiveCall::Imrecv)
            }
            Instruction::Sendrecv { .. } => true,
            Instruction::Collective(task) => !self.get_collective(task).is_nonblocking(),
            _ => false,
        }
    }

    /// Returns the number of ints in a full `buffer`.
    pub fn count_elements(&self, buffer: &Buffer) -> usize {
        buffer.count * self.datatypes[buffer.datatype].element_count()
    }
}
