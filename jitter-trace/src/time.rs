//! Time as integers, since the library must do no floating-point arithmetic.

/// A duration, or a timestamp of a clock that the ranks of a node share.
pub type Nanos = u64;
/// One millisecond.
pub const MILLISECOND: Nanos = 1_000_000;
/// Returns the current timestamp.
pub type Clock = fn() -> Nanos;
