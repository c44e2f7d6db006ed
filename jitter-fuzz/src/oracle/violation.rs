//! What the oracle reports about an illegal run.

use std::fmt;

use serde::Serialize;

use crate::codegen::render_instruction;
use crate::id::Rank;
use crate::program::Program;

/// A guarantee that a run can violate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// A receive or probe matched a message out of order, twice, or against its pattern.
    Matching,
    /// A buffer does not contain what was sent.
    Data,
    /// A status is wrong.
    Status,
    /// A request completed twice or never, or its handle is in the wrong state.
    Request,
    /// An operation completed before its cause, such as a synchronous send before its receive.
    Causality,
    /// A correct program timed out.
    Hang,
    /// The job ended early or with an error.
    Crash,
    /// A schedule-independent result differs between two runs.
    Disagreement,
}

impl Rule {
    /// Whether the later programs of the launch did not run.
    pub(crate) fn ends_launch(self) -> bool {
        matches!(self, Self::Hang | Self::Crash)
    }
}

/// The reason why a run is illegal.
#[derive(Clone, Debug, Serialize)]
pub struct Violation {
    /// The violated guarantee.
    pub rule: Rule,
    /// What happened, in terms of the program's C file.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.detail)
    }
}

/// One instruction of one rank. The index after the last one denotes the final barrier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Location {
    pub rank: Rank,
    pub index: usize,
}

impl Location {
    pub fn format_call(self, program: &Program) -> String {
        let Self { rank, index } = self;
        let statements = match program.instructions_by_rank[rank].get(index) {
            Some(instruction) => render_instruction(program, rank, instruction),
            None => "end_program();".into(),
        };
        format!("rank {rank}, call {}: {statements}", index + 1)
    }

    pub fn build_violation(self, program: &Program, rule: Rule, description: &str) -> Violation {
        Violation { rule, detail: format!("{description}\n  at {}", self.format_call(program)) }
    }
}
