//! One rank's contribution to a reduction.

use jitter_trace::Rank;

#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub rank: Rank,
    /// The rank in the reduction's communicator.
    pub local_rank: u32,
    pub site_key: u64,
    /// The packed data.
    pub bytes: Vec<u8>,
}
