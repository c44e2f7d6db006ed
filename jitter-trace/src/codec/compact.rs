//! Decodes the compact events that all format versions share.

use super::cursor::{Cursor, DecodeError};
use super::opcode;
use crate::decision_kind::{DecisionKind, DecisionKindMap};
use crate::event::{CollectiveFlow, Event, PollMisses, SendMode};
use crate::ids::{CommunicatorIndex, Rank, SiteId};

const SEND_MODES: [SendMode; 4] =
    [SendMode::Standard, SendMode::Synchronous, SendMode::Buffered, SendMode::MadeSynchronous];
const COLLECTIVE_FLOWS: [CollectiveFlow; 4] = [
    CollectiveFlow::All,
    CollectiveFlow::FromRoot,
    CollectiveFlow::ToRoot,
    CollectiveFlow::Unknown,
];

/// Decodes the fields after `opcode`. `next_indices` changes only on success, so that a caller can
/// retry with more input.
#[inline(always)]
pub fn decode_event(
    opcode: u8,
    cursor: &mut Cursor,
    next_indices: &mut DecisionKindMap<u64>,
) -> Result<Event, DecodeError> {
    let variant = usize::from(opcode & opcode::VARIANT_MASK);
    Ok(match opcode {
        opcode::MATCHED => Event::Matched {
            age: cursor.read_u64()?,
            source: Rank(cursor.read_u32()?),
            tag: cursor.read_u32()?,
        },
        opcode::COMPLETED => Event::Completed { age: cursor.read_u64()? },
        opcode::CANCELLED => Event::Cancelled { age: cursor.read_u64()? },
        opcode::CANDIDATE => {
            Event::Candidate { age: cursor.read_u64()?, array_index: cursor.read_u32()? }
        }
        opcode::SEND..=opcode::LAST_SEND => Event::Send {
            site: SiteId(cursor.read_u32()?),
            communicator: CommunicatorIndex(cursor.read_u32()?),
            destination: Rank(cursor.read_u32()?),
            tag: cursor.read_u32()?,
            mode: SEND_MODES[variant],
        },
        opcode::RECEIVE | opcode::PROBE => Event::Post {
            site: SiteId(cursor.read_u32()?),
            communicator: CommunicatorIndex(cursor.read_u32()?),
            source: cursor.read_u32()?.checked_sub(1).map(Rank),
            tag: cursor.read_u32()?.checked_sub(1),
            is_probe: opcode == opcode::PROBE,
        },
        opcode::COLLECTIVE..=opcode::LAST_COLLECTIVE => Event::Collective {
            site: SiteId(cursor.read_u32()?),
            communicator: CommunicatorIndex(cursor.read_u32()?),
            flow: COLLECTIVE_FLOWS[variant],
            is_root: opcode & opcode::IS_ROOT != 0,
        },
        opcode::DECISION.. => {
            let kind = DecisionKind::ALL[variant];
            let site = SiteId(cursor.read_u32()?);
            let pick = cursor.read_u32()?;
            let mut index = next_indices[kind];
            if opcode & opcode::HAS_INDEX_DELTA != 0 {
                let zigzag = cursor.read_u64()?;
                index = index.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
            }
            let mut misses =
                PollMisses { denied: opcode & opcode::DENIED != 0, ..PollMisses::default() };
            if opcode & opcode::HAS_MISSES != 0 {
                misses.count = cursor.read_u32()?;
                misses.site = SiteId(cursor.read_u32()?);
            }
            let has_more_picks = opcode & opcode::HAS_MORE_PICKS != 0;
            let in_scope = opcode & opcode::IN_SCOPE != 0;
            next_indices[kind] =
                index.checked_add((!has_more_picks).into()).ok_or(DecodeError::Invalid)?;
            Event::Decision { kind, index, site, pick, misses, has_more_picks, in_scope }
        }
        _ => return Err(DecodeError::Invalid),
    })
}
