//! The result of a search.

#[derive(Debug, PartialEq)]
pub enum Verdict<Finding> {
    /// No tested order changed the result.
    Passed,
    /// The function crashed on, or rejected, every input.
    NoResult,
    /// An order changed the result.
    Failed(Finding),
}
