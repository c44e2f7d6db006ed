//! The expected contents of buffers. The inputs and the checksum mirror those in `c/`.

use std::ops::Range;

use crate::feature::{CollectiveCall, Reduction};
use crate::id::Rank;
use crate::program::{CollectiveKind, Program, TaskId};

const GUARD_WORDS: usize = 2;
const CHECKSUM_MULTIPLIER: u32 = 1_000_003;
/// A payload word holds the message's id plus 1 above this bit, and its own offset below.
const MESSAGE_ID_SHIFT: u32 = 20;
const COLLECTIVE_BUFFER_WORDS: usize = 128;
const MAX_RANKS: usize = 16;
/// Knuth's multiplicative hash.
const INPUT_HASH_MULTIPLIER: u32 = 2_654_435_761;

fn compute_checksum(words: &[u32]) -> u32 {
    words.iter().fold(0, |sum: u32, &word| sum.wrapping_mul(CHECKSUM_MULTIPLIER).wrapping_add(word))
}

fn compute_payload_word(message: TaskId, offset: usize) -> u32 {
    ((message.0 + 1) << MESSAGE_ID_SHIFT | offset) as u32
}

/// Bit 16 is set, so that the factor of the ordered reduction is odd and loses no information.
fn compute_collective_input(task: TaskId, rank: Rank, offset: usize) -> u32 {
    let index = (task.0 * MAX_RANKS + rank) * COLLECTIVE_BUFFER_WORDS + offset;
    (index as u32).wrapping_mul(INPUT_HASH_MULTIPLIER) | 1 << 16
}

/// Returns the checksum of the whole buffer of `receive`, with its gaps and guard words, after it
/// has matched `message`. `replaced` is the message that `MPI_Sendrecv_replace` sent from it.
pub(super) fn compute_receive_checksum(
    program: &Program,
    receive: TaskId,
    message: TaskId,
    replaced: Option<TaskId>,
) -> u32 {
    let receive_buffer = program.get_receive(receive).buffer;
    let send_buffer = program.get_message(message).buffer;
    let receive_type = &program.datatypes[receive_buffer.datatype];
    let send_type = &program.datatypes[send_buffer.datatype];
    let mut words: Vec<_> = (0..receive_buffer.count * receive_type.extent + GUARD_WORDS)
        .map(|offset| replaced.map_or(0, |replaced| compute_payload_word(replaced, offset)))
        .collect();
    let receive_offsets = receive_type.iter_offsets(receive_buffer.count);
    let send_offsets = send_type.iter_offsets(send_buffer.count);
    for (receive_offset, send_offset) in receive_offsets.zip(send_offsets) {
        words[receive_offset] = compute_payload_word(message, send_offset);
    }
    compute_checksum(&words)
}

/// Returns the checksum of the result of the collective `task` at `rank` (MPI 4.1 chapter 6).
pub(super) fn compute_collective_checksum(program: &Program, task: TaskId, rank: Rank) -> u32 {
    use CollectiveCall::*;
    let collective = program.get_collective(task);
    let CollectiveKind::Call { call, root, count, reduction } = collective.kind else { return 0 };
    let comm = &program.comms[collective.comm];
    let group = &comm.groups[0][..];
    let local_rank = comm.get_local_rank(rank);
    let gather_inputs = |ranks: &[Rank], offsets: Range<usize>| -> Vec<u32> {
        let iter_inputs =
            |&rank| offsets.clone().map(move |offset| compute_collective_input(task, rank, offset));
        ranks.iter().flat_map(iter_inputs).collect()
    };
    let reduce_inputs = |ranks: &[Rank], offsets: Range<usize>| -> Vec<u32> {
        let reduce_column = |offset| {
            let operands = ranks.iter().map(|&rank| compute_collective_input(task, rank, offset));
            operands.reduce(|left, right| apply_reduction(reduction, left, right))
        };
        offsets.filter_map(reduce_column).collect()
    };
    let own_block = local_rank * count..(local_rank + 1) * count;
    let mut result = match call {
        Barrier | Ibarrier => Vec::new(),
        Reduce | Gather if local_rank != root => Vec::new(),
        Reduce | Allreduce | Iallreduce => reduce_inputs(group, 0..count),
        Gather | Allgather => gather_inputs(group, 0..count),
        Alltoall => gather_inputs(group, own_block),
        ReduceScatter => reduce_inputs(group, own_block),
        Bcast => gather_inputs(&group[root..=root], 0..count),
        Scan => reduce_inputs(&group[..=local_rank], 0..count),
    };
    result.resize(COLLECTIVE_BUFFER_WORDS, 0);
    compute_checksum(&result)
}

fn apply_reduction(reduction: Reduction, left: u32, right: u32) -> u32 {
    match reduction {
        Reduction::Sum => left.wrapping_add(right),
        Reduction::Commutative => left ^ right,
        // The composition of two affine maps, as `compose_affine_maps` in `c/collectives.h`.
        Reduction::Ordered => {
            let factor = right >> 16;
            (factor * (left >> 16)) << 16 | factor.wrapping_mul(left).wrapping_add(right) & 0xffff
        }
    }
}
