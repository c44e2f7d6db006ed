//! The interface of a function over a list.

use super::difference::{Output, Rounding};
use super::field::Number;
use super::layout::{FormatError, Layout};

/// A function over a list of packed elements.
pub trait Reducer {
    /// The result for `list`, or `None` if the call did not return.
    fn reduce(&mut self, list: &[u8], rounding: Rounding) -> Option<Output>;

    /// The comparisons that a call on `list` executes. There are none unless the function is
    /// instrumented, and none if it crashes, so that the search is not guided towards crashes.
    fn trace_comparisons(&mut self, list: &[u8]) -> Vec<Comparison>;

    /// The number of calls so far that were interrupted for running too long.
    fn get_timeout_count(&self) -> u64;
}

/// A comparison that a reducer executed.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// Identifies the instruction.
    pub location: u64,
    /// The size of an operand, in bytes.
    pub size: usize,
    /// Integers are read as signed.
    pub operands: [Number; 2],
    /// Whether the first operand is a constant.
    pub has_constant: bool,
}

/// Why the arguments of `JITTER_REDUCER` describe no signature.
#[derive(Debug, thiserror::Error)]
pub enum SignatureError {
    #[error("in {format:?}, {source}")]
    InvalidFormat { format: String, source: FormatError },
    #[error(
        "{format:?} describes {described_size} bytes, but an element has {actual_size}; list every \
         member, in order"
    )]
    SizeMismatch { format: String, described_size: usize, actual_size: usize },
}

/// The layouts of a reducer's list elements and of its result.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub element: Layout,
    pub result: Layout,
}

impl Signature {
    /// Parses both formats, and verifies the first against `element_size` if that is known.
    pub fn parse(
        element_format: &str,
        result_format: &str,
        element_size: Option<usize>,
    ) -> Result<Self, SignatureError> {
        let parse_layout = |format: &str| {
            Layout::parse(format)
                .map_err(|source| SignatureError::InvalidFormat { format: format.into(), source })
        };
        let element = parse_layout(element_format)?;
        let result = parse_layout(result_format)?;
        match element_size {
            Some(actual_size) if actual_size != element.size => Err(SignatureError::SizeMismatch {
                format: element_format.into(),
                described_size: element.size,
                actual_size,
            }),
            _ => Ok(Self { element, result }),
        }
    }
}
