//! Reports a failed check on stderr and in the rank's journal, and applies `invivo.on_failure`.

use std::path::PathBuf;

use jitter_config::FailureAction;
use jitter_mpi_sys::{Call, os};
use jitter_trace::{CheckFailure, HeaderFlag, journal};
use parking_lot::Mutex;

use crate::context::{RankContext, get_context};
use crate::host::CheckLocation;

/// The call that a failure is attributed to.
pub struct FailureSite {
    pub function: Call,
    pub location: CheckLocation,
}

struct FailureLog {
    /// `None` before `MPI_Init`, and if the job is not recorded.
    journal_path: Option<PathBuf>,
    /// The first failure of each check.
    failures: Vec<CheckFailure>,
}

static LOG: Mutex<FailureLog> = Mutex::new(FailureLog { journal_path: None, failures: Vec::new() });

/// Sets the journal's path, and records the failures from before `MPI_Init`.
pub fn open_journal(context: &RankContext, journal_path: Option<PathBuf>) {
    let mut log = LOG.lock();
    log.journal_path = journal_path;
    if !log.failures.is_empty() {
        log.record_failures(context, &log.failures);
    }
}

pub fn has_failed(check_name: &str) -> bool {
    LOG.lock().contains(check_name)
}

/// Reports a failure, unless the same check has already failed.
pub fn report_failure(check_name: &str, message: String, site: Option<&FailureSite>) {
    let mut log = LOG.lock();
    if log.contains(check_name) {
        return;
    }
    let context = get_context();
    let origin =
        context.map_or("before MPI_Init".into(), |context| format!("rank {}", context.rank));
    let suffix = site.map_or_default(|site| {
        format!(" ({} at {})", site.function.name(), site.location.description)
    });
    os::log_line(format_args!("check: {origin}: {message}{suffix}"));
    let sites = site.iter().map(|site| site.location.site).collect();
    let failure = CheckFailure { name: check_name.into(), message, sites };
    if let Some(context) = context {
        log.record_failures(context, std::slice::from_ref(&failure));
    }
    log.failures.push(failure);
}

impl FailureLog {
    fn contains(&self, check_name: &str) -> bool {
        self.failures.iter().any(|failure| failure.name == check_name)
    }

    fn record_failures(&self, context: &RankContext, failures: &[CheckFailure]) {
        if let Some(path) = &self.journal_path
            && let Err(error) = journal::append_failures(path, failures)
        {
            os::log_line(format_args!("cannot write {}: {error}", path.display()));
            context.header.set_flag(HeaderFlag::DiskFull);
        }
        if context.settings.on_failure == FailureAction::Abort {
            os::log_line(format_args!("rank {} ends the job (invivo.on_failure)", context.rank));
            // This thread may not be allowed to call MPI_Abort. The launcher ends the other ranks.
            os::exit_immediately(1);
        }
    }
}
