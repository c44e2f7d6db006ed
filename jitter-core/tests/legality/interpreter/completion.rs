//! Completes requests, and checks the indices, statuses and "not yet" answers (MPI 4.1, 3.7).

use jitter_core::backend::{CompletionForm, MpiResult, RequestArray, SelectionForm};
use jitter_trace::Timing;

use super::context::{Interpreter, OpenRequest, check_error_handler, get_operation, with_oracle};
use crate::simulator::runtime::with_world;
use crate::simulator::{Requests, Statuses};
use crate::types::{Request, Status};
use crate::verdict::{Situation, record_situation, require};
use crate::workload::Completion;

/// The program's arrays for one `Step::Complete`, or a part of them.
#[derive(Clone, Copy)]
struct Batch<'a> {
    open: &'a [OpenRequest],
    requests: Requests<'a>,
    statuses: Statuses<'a>,
}

impl Batch<'_> {
    fn select(self, index: usize) -> Self {
        Self { open: &self.open[index..=index], requests: self.requests.select(index), ..self }
    }

    /// Checks a call that has returned `result`, and a status for each of `indices`.
    fn check_completions(self, indices: impl Iterator<Item = usize>, result: MpiResult) {
        let mut has_error = false;
        for (position, index) in indices.enumerate() {
            let (open, status) = (self.open[index], self.statuses.read_status(position));
            let expected_handle =
                if open.is_persistent { Request(open.handle) } else { Request::NULL };
            let handle = self.requests.get(index);
            require!(
                Status,
                handle == expected_handle,
                "a completion leaves {handle:?}, not {expected_handle:?}"
            );
            with_oracle(|oracle| oracle.check_completion(open.buffer, status));
            has_error |= status.result.is_err();
        }
        require!(Status, has_error == result.is_err(), "{result:?} disagrees with the statuses");
        check_error_handler(result);
    }

    /// Whether the MPI has completed every request.
    fn is_complete(self) -> bool {
        let now = with_world(|world| world.network.now);
        self.open.iter().all(|open| get_operation(open.buffer).completion_time <= now)
    }
}

impl Interpreter<'_> {
    /// Completes `open` with the calls of `completion`. Returns the status of a single request.
    pub fn complete_requests(&self, open: &[OpenRequest], completion: Completion) -> Status {
        let mut handles: Vec<_> = open.iter().map(|open| open.handle).collect();
        let mut statuses = vec![[0; _]; open.len()];
        let batch = Batch {
            open,
            requests: Requests::new(&mut handles),
            statuses: Statuses::new(&mut statuses),
        };
        let singles = || (0..open.len()).map(|index| batch.select(index));
        match completion {
            Completion::Wait => {
                singles().for_each(|single| self.wait_for_batch(CompletionForm::Single, single))
            }
            Completion::Waitall => self.wait_for_batch(CompletionForm::All, batch),
            Completion::Test => singles()
                .for_each(|single| self.test_until_complete(CompletionForm::Single, single)),
            Completion::Testall => self.test_until_complete(CompletionForm::All, batch),
            Completion::TestInTurn => {
                let mut pending: Vec<_> = singles().collect();
                while !pending.is_empty() {
                    pending.retain(|&single| !self.test_batch(CompletionForm::Single, single));
                }
            }
            Completion::Waitany
            | Completion::Waitsome
            | Completion::Testany
            | Completion::Testsome => self.select_until_complete(completion, batch),
            Completion::GetStatus => {
                singles().for_each(|single| self.complete_after_status(single))
            }
            Completion::GetStatusAll => {
                while self.mpi.get_all_statuses(batch.requests) != Ok(true) {}
                with_oracle(|oracle| {
                    open.iter().for_each(|open| {
                        oracle.operations[open.buffer.operation].is_released = true
                    })
                });
                self.test_revealed_batch(CompletionForm::All, batch);
            }
        }
        batch.statuses.read_status(0)
    }

    fn wait_for_batch(&self, form: CompletionForm, batch: Batch) {
        let result = self.mpi.wait_for_requests(form, batch.requests, batch.statuses);
        batch.check_completions(0..batch.open.len(), result);
    }

    /// Returns the flag of one test.
    fn test_batch(&self, form: CompletionForm, batch: Batch) -> bool {
        let Some(result) = self.mpi.test_requests(form, batch.requests, batch.statuses) else {
            record_situation(Situation::TestallMissed, form == CompletionForm::All);
            let is_unchanged =
                batch.requests.iter().eq(batch.open.iter().map(|open| Request(open.handle)));
            require!(Fairness, is_unchanged, "a test that misses has changed a request");
            return false;
        };
        batch.check_completions(0..batch.open.len(), result);
        true
    }

    /// Rule 7: a loop that tests nothing else gets at most `max_not_yet` false answers, besides the
    /// forced ones.
    fn test_until_complete(&self, form: CompletionForm, batch: Batch) {
        let scenario = self.mpi.process.scenario;
        let forced_counts = scenario.forced.iter().map(|forced| match forced.timing {
            Timing::Free => 0,
            Timing::AtLeast(count) | Timing::Exactly(count) => count,
        });
        let limit = scenario.config.completion.max_not_yet.get() + forced_counts.sum::<u32>();
        let mut denial_count = 0;
        loop {
            let was_complete = batch.is_complete();
            if self.test_batch(form, batch) {
                return;
            }
            denial_count += u32::from(was_complete);
            record_situation(Situation::NotYetLimitReached, denial_count == limit);
            require!(
                Fairness,
                denial_count <= limit,
                "{denial_count} tests of complete requests have missed"
            );
        }
    }

    fn complete_after_status(&self, single: Batch) {
        let OpenRequest { handle, buffer, .. } = single.open[0];
        let result = loop {
            if let Some(result) = self.mpi.get_status(Request(handle), single.statuses) {
                break result;
            }
        };
        check_error_handler(result);
        with_oracle(|oracle| oracle.check_completion(buffer, single.statuses.read_status(0)));
        record_situation(
            Situation::CheckedBufferReusedAfterStatus,
            get_operation(buffer).is_hashed,
        );
        self.test_revealed_batch(CompletionForm::Single, single);
    }

    fn test_revealed_batch(&self, form: CompletionForm, batch: Batch) {
        record_situation(Situation::TestAfterStatus, true);
        require!(
            NoRetraction,
            self.test_batch(form, batch),
            "a test misses a request that was shown complete"
        );
    }

    /// Calls an "any" or "some" function until it answers `MPI_UNDEFINED`.
    fn select_until_complete(&self, completion: Completion, batch: Batch) {
        let is_blocking = matches!(completion, Completion::Waitany | Completion::Waitsome);
        let (form, index_count) = match completion {
            Completion::Waitany | Completion::Testany => (SelectionForm::Any, 1),
            _ => (SelectionForm::Some, batch.open.len()),
        };
        record_situation(
            Situation::PersistentRequestSelected,
            batch.open.iter().any(|open| open.is_persistent),
        );
        let mut indices = vec![0; index_count];
        let mut active_indices: Vec<_> = (0..batch.open.len() as i32).collect();
        loop {
            let selection = match is_blocking {
                true => {
                    self.mpi.wait_for_selection(form, batch.requests, &mut indices, batch.statuses)
                }
                false => {
                    self.mpi.test_selection(form, batch.requests, &mut indices, batch.statuses)
                }
            };
            let Some(count) = selection.completed_count else { break };
            let (reported, active_count) = (&indices[..count], active_indices.len());
            require!(
                Status,
                count > 0 || !(is_blocking || active_count == 0),
                "{completion:?} reports nothing, with {active_count} active requests"
            );
            active_indices.retain(|index| !reported.contains(index));
            require!(
                Status,
                active_indices.len() + count == active_count,
                "{completion:?} reports the inactive one of {reported:?}"
            );
            record_situation(Situation::IndicesPermuted, !reported.is_sorted());
            batch.check_completions(reported.iter().map(|&index| index as usize), selection.result);
        }
        require!(
            Status,
            active_indices.is_empty(),
            "{completion:?} has not reported {active_indices:?}"
        );
    }
}
