//! The search for an order of inputs that changes a function's result, after Csallner, Fegaras and
//! Li. They solve path constraints; here the operands of comparisons guide a random search.
//!
//! - `field`, `layout`: the typed values in an element's bytes.
//! - `difference`: whether two results differ by more than rounding.
//! - `laws`: the check of an `MPI_Op`, on real operands and on the synthetic ones of `ties`.
//! - `list_search`: the check of a `reducer`. `generator` makes its lists, and `guidance` changes
//!   them to flip comparisons. `shrink` minimizes a `witness`, and `test_case` formats it as C.
//!
//! A replay repeats these searches from a seed, so the order and the types of all random draws
//! must not change.
#![forbid(unsafe_code)]

mod difference;
mod field;
mod generator;
mod guidance;
mod laws;
mod layout;
mod list_search;
mod operand;
mod reducer;
mod shrink;
mod test_case;
mod ties;
mod verdict;
mod witness;

pub use difference::{Output, Rounding};
pub use field::{FieldKind, Number};
pub use laws::{BinaryOperation, Laws, check_laws};
pub use layout::Layout;
pub use list_search::{SearchOptions, search_for_witness};
pub use operand::Operand;
pub use reducer::{Comparison, Reducer, Signature};
pub use test_case::format_test_case;
pub use verdict::Verdict;
