//! The parts of a command that a sweep left untested. None of them may look like a pass.

use std::collections::{BTreeMap, BTreeSet};

use crate::storage::Launch;
use crate::text::sanitize_text;
use crate::verdict::{self, JobFailure};

#[derive(Default)]
pub struct UntestedParts {
    errors: Vec<String>,
    uninstrumented_jobs: BTreeSet<String>,
    /// By job index, a description of each job that has failed in every launch so far.
    failing_jobs: BTreeMap<usize, String>,
}

impl UntestedParts {
    /// Records a `reason` for which a sweep without a finding exits with status 3.
    pub fn add_error(&mut self, reason: String) {
        self.errors.push(reason);
    }

    pub fn record_uninstrumented_jobs(&mut self, launch: &Launch) {
        self.uninstrumented_jobs.extend(launch.list_uninstrumented_jobs());
    }

    /// Records the jobs that failed in `passing`, although its command passed.
    pub fn record_failing_jobs(&mut self, passing: &Launch) {
        for index in verdict::list_failed_jobs(passing) {
            let execution = &passing.executions[index];
            let program =
                execution.ranks.first().and_then(|trace| trace.modules.last()?.rsplit('/').next());
            let program =
                program.map_or(String::new(), |name| format!(" ({})", sanitize_text(name)));
            let failure = JobFailure::from_execution(execution)
                .map_or("it did not start".into(), |failure| failure.to_string());
            let description = format!(
                "MPI job {}{program} fails in every order while the command passes: {failure}",
                index + 1
            );
            self.failing_jobs.insert(index, description);
        }
    }

    /// Removes the failing jobs that have passed in `launch`. Returns whether there was one.
    pub fn remove_passing_jobs(&mut self, launch: &Launch) -> bool {
        let failed_jobs = verdict::list_failed_jobs(launch);
        let previous_count = self.failing_jobs.len();
        self.failing_jobs
            .retain(|index, _| failed_jobs.contains(index) || *index >= launch.executions.len());
        self.failing_jobs.len() < previous_count
    }

    /// The reasons why the sweep cannot exit with status 0.
    pub fn list_errors(&self) -> Vec<String> {
        self.uninstrumented_jobs.iter().chain(&self.errors).cloned().collect()
    }

    /// The jobs that are taken as expected failures.
    pub fn list_failing_jobs(&self) -> Vec<String> {
        self.failing_jobs.values().cloned().collect()
    }
}
