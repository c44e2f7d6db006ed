//! Validates the arguments that sends, receives and probes have in common.

use super::outcome::{CallError, CallResult};
use crate::backend::{Direction, MpiBackend, RawEnvelope};
use crate::requests::Transfer;
use crate::state::RankState;

/// The arguments of one direction of a point-to-point call.
#[derive(Clone, Copy)]
pub struct MessageArguments<B: MpiBackend> {
    /// The data.
    pub buffer: B::Buffer,
    /// The peer, the tag and the communicator.
    pub envelope: RawEnvelope<B::Communicator>,
}

/// `None` if the peer is `MPI_PROC_NULL`. A probe has no `buffer`.
///
/// Invalid arguments are declined, so that the MPI reports them at once and not when a message comes.
#[inline]
fn validate_arguments<B: MpiBackend>(
    state: &RankState<B>,
    direction: Direction,
    buffer: Option<&B::Buffer>,
    RawEnvelope { peer, tag, communicator }: RawEnvelope<B::Communicator>,
) -> CallResult<Option<Transfer<B>>> {
    if peer == B::proc_null() {
        return Ok(None);
    }
    let communicator =
        state.find_communicator(communicator).ok_or(CallError::ForeignCommunicator)?;
    let allows_wildcards = direction == Direction::Receive;
    let is_valid = (communicator.to_world_rank(peer).is_some()
        || (allows_wildcards && peer == B::any_source()))
        && (tag >= 0 || (allows_wildcards && tag == B::any_tag()))
        && (!state.is_polling
            || B::accepts_arguments(
                state.own_handles.private_communicator,
                direction,
                buffer,
                tag,
            ));
    if !is_valid {
        return Err(CallError::Declined);
    }
    Ok(Some(Transfer { buffer: buffer.copied().unwrap_or_default(), communicator, peer, tag }))
}

/// One half of a send-receive, or `None` if its peer is `MPI_PROC_NULL`.
#[inline]
pub fn validate_half<B: MpiBackend>(
    state: &RankState<B>,
    direction: Direction,
    arguments: &MessageArguments<B>,
) -> CallResult<Option<Transfer<B>>> {
    validate_arguments(state, direction, Some(&arguments.buffer), arguments.envelope)
}

#[inline]
pub fn validate_transfer<B: MpiBackend>(
    state: &RankState<B>,
    direction: Direction,
    arguments: &MessageArguments<B>,
) -> CallResult<Transfer<B>> {
    validate_half(state, direction, arguments)?.ok_or(CallError::Declined)
}

#[inline]
pub fn validate_probe<B: MpiBackend>(
    state: &RankState<B>,
    from: RawEnvelope<B::Communicator>,
) -> CallResult<Transfer<B>> {
    validate_arguments(state, Direction::Receive, None, from)?.ok_or(CallError::Declined)
}

/// Declines a receive or probe from `source` that is neither perturbed nor recorded.
#[inline]
pub fn require_observable<B: MpiBackend>(state: &RankState<B>, source: i32) -> CallResult {
    let is_observable =
        state.is_polling || source == B::any_source() || state.recorder.records_operations();
    is_observable.ok_or(CallError::Declined)
}
