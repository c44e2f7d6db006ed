//! Links the operations of different ranks: each send with its receive, and the members of each
//! collective call.

use jitter_trace::{CommunicatorId, Rank};
use rustc_hash::FxHashMap;

use super::ids::{CollectiveIndex, OperationId, OperationIndex};
use super::operation::{ChannelKey, OperationKind};
use super::rank::RankExecution;

/// Renumbers each operation's communicator job-wide, and returns the id for each new number.
pub fn unify_communicators(ranks: &mut [RankExecution]) -> Vec<CommunicatorId> {
    let mut ids = Vec::new();
    let mut index_by_id = FxHashMap::default();
    for rank in ranks {
        let intern_id = |&id: &CommunicatorId| {
            *index_by_id.entry(id).or_insert_with(|| {
                ids.push(id);
                ids.len() as u32 - 1
            })
        };
        let job_indices: Vec<u32> = rank.communicators.iter().map(intern_id).collect();
        for operation in &mut rank.operations {
            operation.communicator = job_indices[operation.communicator as usize];
        }
    }
    ids
}

/// For one destination: the first unreceived send with each communicator, source and tag.
type SendQueues = FxHashMap<(ChannelKey, Rank), Option<OperationIndex>>;

/// Pairs sends with receives and probes. Messages with one envelope are taken in order, by
/// receives in posting order (MPI 4.1, 3.5).
pub fn pair_messages(ranks: &mut [RankExecution]) {
    for (destination, mut queues) in build_send_queues(ranks).into_iter().enumerate() {
        for index in 0..ranks[destination].operations.len() {
            let receive = &ranks[destination].operations[index];
            let is_probe = receive.kind == OperationKind::Probe;
            if receive.is_receive_or_probe()
                && let Some(source) = receive.peer()
                && let Some(head) =
                    queues.get_mut(&(receive.get_channel_key(receive.tag()), source))
                && let Some(send_index) = *head
            {
                let receive_index = OperationIndex::new(index);
                let send = &mut ranks[source.as_usize()].operations[send_index.as_usize()];
                let previous_probe = if is_probe {
                    send.previous_probe.replace(receive_index)
                } else {
                    *head = send.link.replace(receive_index.0).map(OperationIndex);
                    None
                };
                let receive = &mut ranks[destination].operations[index];
                receive.link = Some(send_index.0);
                receive.previous_probe = previous_probe;
            }
        }
        // The links that remain in the queues belong to unreceived sends.
        for ((_, source), mut head) in queues {
            while let Some(send_index) = head {
                let send = &mut ranks[source.as_usize()].operations[send_index.as_usize()];
                head = send.link.take().map(OperationIndex);
            }
        }
    }
}

/// Builds each destination's queues as intrusive lists, so that they take no memory per send: a
/// send's `link` is the next send with the same envelope.
fn build_send_queues(ranks: &mut [RankExecution]) -> Vec<SendQueues> {
    let mut queues = vec![SendQueues::default(); ranks.len()];
    for (source, rank) in (0..).map(Rank).zip(ranks) {
        for (index, send) in rank.operations.iter_mut().enumerate().rev() {
            if send.is_send()
                && let Some(destination) = send.peer()
            {
                let key = (send.get_channel_key(send.tag()), source);
                let head = queues[destination.as_usize()].entry(key).or_default();
                send.link = head.replace(OperationIndex::new(index)).map(|next| next.0);
            }
        }
    }
    queues
}

/// Groups the nth collective operations of all ranks on each communicator, and returns the members
/// of each group.
pub fn group_collectives(
    ranks: &mut [RankExecution],
    communicator_count: usize,
) -> Vec<Vec<OperationId>> {
    let mut members: Vec<Vec<OperationId>> = Vec::new();
    let mut sequences = vec![Vec::<CollectiveIndex>::new(); communicator_count];
    for (rank, rank_execution) in (0..).map(Rank).zip(ranks) {
        let mut call_counts = FxHashMap::<u32, usize>::default();
        for (index, operation) in rank_execution.operations.iter_mut().enumerate() {
            if !matches!(operation.kind, OperationKind::Collective { .. }) {
                continue;
            }
            let call_count = call_counts.entry(operation.communicator).or_default();
            let sequence = &mut sequences[operation.communicator as usize];
            if *call_count == sequence.len() {
                sequence.push(CollectiveIndex::new(members.len()));
                members.push(Vec::new());
            }
            let collective = sequence[*call_count];
            *call_count += 1;
            operation.link = Some(collective.0);
            let index = OperationIndex::new(index);
            members[collective.as_usize()].push(OperationId { rank, index });
        }
    }
    members
}
