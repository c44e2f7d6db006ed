//! What one decision selected.

use std::fmt;

use jitter_analysis::execution::{Decision, Execution, Operation, OperationId, RankExecution};
use jitter_trace::{CANCELLED_PICK, DecisionKind, Rank};

use crate::symbolize::{Call, SourceLocation, Symbolizer};

enum Selection {
    Cancelled,
    Message {
        source: Rank,
    },
    /// `indices` are as the program's language counts them. `first` is the first one's operation.
    Requests {
        indices: Vec<u64>,
        first: Option<Operation>,
    },
}

impl fmt::Display for Selection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cancelled => formatter.write_str("no message, and was cancelled"),
            Self::Message { source } => write!(formatter, "rank {source}'s message"),
            Self::Requests { indices, first } => {
                let first = match first.map(|operation| (operation, operation.peer())) {
                    Some((operation, Some(peer))) if operation.is_send() => {
                        format!("the send to rank {peer}")
                    }
                    Some((operation, Some(peer))) if operation.is_receive_or_probe() => {
                        format!("the receive from rank {peer}")
                    }
                    _ => "a request".into(),
                };
                match &indices.iter().map(u64::to_string).collect::<Vec<_>>()[..] {
                    [index] => write!(formatter, "{first} at index {index}"),
                    indices => write!(formatter, "indices {}, first {first}", indices.join(", ")),
                }
            }
        }
    }
}

pub struct DecisionOutcome {
    selection: Selection,
    /// The call that sent the message, or that started the request.
    pub origin: Option<Call>,
}

impl DecisionOutcome {
    /// The outcome of `decision`, which `rank` made in `execution`.
    pub fn new(
        execution: &Execution,
        rank: Rank,
        decision: &Decision,
        symbolizer: &mut Symbolizer,
    ) -> Self {
        let trace = &execution[rank];
        if decision.picks[0] == CANCELLED_PICK {
            return Self { selection: Selection::Cancelled, origin: None };
        }
        let operation_index = match decision.kind {
            DecisionKind::Any => return Self::from_completion(trace, decision, symbolizer),
            // A poll names no operation, but the step after its success is the completion that it
            // saw.
            DecisionKind::Poll => trace
                .get_step(decision.next_step)
                .filter(|step| step.is_completion())
                .map(|step| step.operation()),
            DecisionKind::Match | DecisionKind::Probe => decision.operation,
        };
        let send = operation_index
            .and_then(|index| execution.find_matched_send(OperationId { rank, index }));
        Self {
            selection: Selection::Message {
                source: send.map_or(Rank(decision.picks[0]), |send| send.rank),
            },
            origin: send
                .map(|send| symbolizer.resolve_call(&execution[send.rank], execution[send].site)),
        }
    }

    fn from_completion(
        trace: &RankExecution,
        decision: &Decision,
        symbolizer: &mut Symbolizer,
    ) -> Self {
        // Fortran counts array indices from 1.
        let is_fortran = symbolizer
            .resolve_call(trace, decision.site)
            .get_location()
            .is_some_and(SourceLocation::is_fortran);
        let indices =
            decision.picks.iter().map(|&pick| u64::from(pick) + u64::from(is_fortran)).collect();
        let first = decision.operation.map(|index| trace[index]);
        Self {
            selection: Selection::Requests { indices, first },
            origin: first.map(|operation| symbolizer.resolve_call(trace, operation.site)),
        }
    }

    /// A noun phrase, with enough of the origin's stack to distinguish it from `other`.
    pub fn format_phrase(&self, other: Option<&Self>) -> String {
        format!("{}{}", self.selection, self.format_origin(other))
    }

    /// As [`Self::format_phrase`], for a sentence that has already named the message of `previous`.
    pub fn format_contrast(&self, previous: &Self) -> String {
        match self.selection {
            Selection::Message { source } => {
                format!("rank {source}'s{}", self.format_origin(Some(previous)))
            }
            _ => self.format_phrase(Some(previous)),
        }
    }

    fn format_origin(&self, other: Option<&Self>) -> String {
        let Some(origin) = &self.origin else { return String::new() };
        let verb =
            if matches!(self.selection, Selection::Message { .. }) { "sent" } else { "started" };
        format!(
            " ({verb} at {})",
            origin.format_distinct_location(other.and_then(|other| other.origin.as_ref()))
        )
    }
}
