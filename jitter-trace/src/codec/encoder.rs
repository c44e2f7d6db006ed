//! Encodes events in the current format, without allocating.

use super::framed::{self, FramedDecision, RecordType};
use super::opcode;
use crate::decision_kind::DecisionKindMap;
use crate::event::Event;
use crate::header::encode_optional;

/// No encoded [`Event`] is longer than this.
pub const MAX_EVENT_BYTES: usize = 56;

/// Appends LEB128 fields after the opcode byte.
struct FieldWriter<'a> {
    output: &'a mut [u8; MAX_EVENT_BYTES],
    length: usize,
}

impl FieldWriter<'_> {
    #[inline(always)]
    fn push(&mut self, value: impl Into<u64>) -> &mut Self {
        let mut value = value.into();
        while value >= 0x80 {
            self.output[self.length] = value as u8 | 0x80;
            self.length += 1;
            value >>= 7;
        }
        self.output[self.length] = value as u8;
        self.length += 1;
        self
    }
}

/// Encodes the events of one trace, in order.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventEncoder {
    /// Each kind's next decision index. An index is stored only if it differs from this.
    next_indices: DecisionKindMap<u64>,
}

impl EventEncoder {
    /// Writes `event` to the start of `output`, and returns its length. Always inlined, so that a
    /// caller with a known variant contains only the code for that variant.
    #[inline(always)]
    pub fn encode(&mut self, event: Event, output: &mut [u8; MAX_EVENT_BYTES]) -> usize {
        let flag = |bit: u8, is_set: bool| if is_set { bit } else { 0 };
        let mut fields = FieldWriter { output, length: 1 };
        let opcode = match event {
            Event::Decision { kind, index, site, pick, misses, has_more_picks, in_scope } => {
                let kind_code = kind.to_code();
                if kind_code > opcode::VARIANT_MASK.into() {
                    let decision = FramedDecision {
                        kind_code,
                        index,
                        site,
                        pick,
                        misses,
                        has_more_picks,
                        in_scope,
                    };
                    return framed::encode_event(RecordType::Decision, &decision, output);
                }
                let delta = index.wrapping_sub(self.next_indices[kind]) as i64;
                self.next_indices[kind] = index + u64::from(!has_more_picks);
                fields.push(site.0).push(pick);
                if delta != 0 {
                    fields.push((delta << 1 ^ delta >> 63) as u64);
                }
                if misses.count > 0 {
                    fields.push(misses.count).push(misses.site.0);
                }
                opcode::DECISION
                    | kind_code as u8
                    | flag(opcode::HAS_MORE_PICKS, has_more_picks)
                    | flag(opcode::HAS_INDEX_DELTA, delta != 0)
                    | flag(opcode::HAS_MISSES, misses.count > 0)
                    | flag(opcode::DENIED, misses.denied)
                    | flag(opcode::IN_SCOPE, in_scope)
            }
            Event::Send { site, communicator, destination, tag, mode } => {
                fields.push(site.0).push(communicator.0).push(destination.0).push(tag);
                opcode::SEND | mode as u8
            }
            Event::Post { site, communicator, source, tag, is_probe } => {
                let source = encode_optional(source.map(|rank| rank.0));
                fields.push(site.0).push(communicator.0).push(source).push(encode_optional(tag));
                if is_probe { opcode::PROBE } else { opcode::RECEIVE }
            }
            Event::Collective { site, communicator, flow, is_root } => {
                fields.push(site.0).push(communicator.0);
                opcode::COLLECTIVE | flow as u8 | flag(opcode::IS_ROOT, is_root)
            }
            Event::Matched { age, source, tag } => {
                fields.push(age).push(source.0).push(tag);
                opcode::MATCHED
            }
            Event::Completed { age } => {
                fields.push(age);
                opcode::COMPLETED
            }
            Event::Cancelled { age } => {
                fields.push(age);
                opcode::CANCELLED
            }
            Event::Candidate { age, array_index } => {
                fields.push(age).push(array_index);
                opcode::CANDIDATE
            }
            Event::ThreadSwitch { thread } => {
                fields.push(thread.0);
                opcode::THREAD_SWITCH
            }
            Event::WindowAccess(access) => {
                return framed::encode_event(RecordType::WindowAccess, &access, output);
            }
            Event::WindowSync(sync) => {
                return framed::encode_event(RecordType::WindowSync, &sync, output);
            }
            Event::FileAccess(access) => {
                return framed::encode_event(RecordType::FileAccess, &access, output);
            }
            Event::ByteRange(range) => {
                return framed::encode_event(RecordType::ByteRange, &range, output);
            }
            Event::PayloadHash(hash) => {
                return framed::encode_event(RecordType::PayloadHash, &hash, output);
            }
        };
        fields.output[0] = opcode;
        fields.length
    }
}
