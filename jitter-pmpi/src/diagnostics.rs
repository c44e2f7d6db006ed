//! What the layer tells the user on stderr, and the `jitter` command through files.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use jitter_core::backend::{BufferFault, Diagnostic};
use jitter_mpi_sys::Call;
use jitter_mpi_sys::os::{exit_immediately, log_line};
use jitter_trace::{
    BlockedCall, CheckFailure, HeaderField, HeaderFlag, Perturbation, Rank, RankHeader, STOP_FILE,
    SiteId, journal,
};

use crate::sites::SiteTable;

/// The exit status of a rank whose settings are invalid.
pub const USAGE_STATUS: i32 = 2;
/// The exit status of a rank in which the layer cannot work.
pub const UNTESTED_STATUS: i32 = 3;

/// The `trace` setting, if there is one.
pub static TRACE_DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
/// This rank's journal, and the header in which a failure to write it is flagged.
pub static JOURNAL: OnceLock<(PathBuf, &'static RankHeader)> = OnceLock::new();

/// Tells the `jitter` command why the layer is ending the job.
pub fn write_stop_file(reason: &str) {
    if let Some(directory) = TRACE_DIRECTORY.get() {
        _ = std::fs::write(directory.join(STOP_FILE), reason);
    }
}

/// Ends this rank because the layer cannot work. The launcher then ends the others.
pub fn abort_with_error(error: impl Display) -> ! {
    let message = error.to_string();
    log_line(&message);
    write_stop_file(&message);
    exit_immediately(UNTESTED_STATUS)
}

pub fn report_diagnostic(sites: &SiteTable, rank: Rank, diagnostic: Diagnostic) {
    let describe_call = |call: BlockedCall| {
        let (name, location) = (sites.get_call_name(call.site), sites.format_location(call.site));
        format!("rank {rank} is in {name}{} at {location}", call.format_envelope())
    };
    match diagnostic {
        Diagnostic::UnknownImport { function_name } => log_line(format_args!(
            "the program imports {function_name}, which jitter does not know, so its nonblocking \
             operations are left to the MPI"
        )),
        Diagnostic::Stalled { call, cause, timeout } => {
            let outcome = match cause {
                Perturbation::SyncSends | Perturbation::SyncCollectives => "letting it go on",
                _ => "if it never goes on, the program relies on leaving that call early",
            };
            let (call, description, key) =
                (describe_call(call), cause.description(), cause.config_key());
            log_line(format_args!(
                "{call}, and has been stalled for {timeout} by {description} ({key}); {outcome}"
            ));
        }
        Diagnostic::Deadlocked { call } => {
            let remedy = call.cause.map_or_default(|cause| {
                let (description, key) = (cause.description(), cause.config_key());
                format!("; MPI allows {description}, and `{key} = false` switches them off")
            });
            log_line(format_args!("deadlock: {}{remedy}", describe_call(call)));
        }
        Diagnostic::DeadlockedInNativeCall { rank, function_index } => {
            log_line(format_args!(
                "deadlock: rank {rank} is in {}",
                Call::NAMES[function_index as usize]
            ));
        }
        Diagnostic::SendBufferFault { fault, send_site, completion_site } => {
            let message = match fault {
                BufferFault::Modified => {
                    "a send buffer changed before its nonblocking send completed"
                }
                BufferFault::Freed => {
                    "a send buffer was freed before its nonblocking send completed"
                }
            };
            report_check_failure(
                sites,
                rank,
                "send_buffer",
                message,
                vec![send_site, completion_site],
            );
        }
    }
}

/// The faulty call is the first of `site_ids`.
fn report_check_failure(
    sites: &SiteTable,
    rank: Rank,
    name: &str,
    message: &str,
    site_ids: Vec<SiteId>,
) {
    let describe_site = |&site: &SiteId| {
        format!("{} at {}", sites.get_call_name(site), sites.format_location(site))
    };
    let calls: Vec<String> = site_ids.iter().map(describe_site).collect();
    log_line(format_args!("check: rank {rank}: {message} ({})", calls.join(", then ")));
    let failure = CheckFailure { name: name.into(), message: message.into(), sites: site_ids };
    if let Some((path, header)) = JOURNAL.get()
        && let Err(error) = journal::append_failures(path, &[failure])
    {
        log_line(format_args!("cannot write {}: {error}", path.display()));
        header.set_flag(HeaderFlag::DiskFull);
    }
}

/// The line that `counters = true` asks for.
pub fn report_counters(rank: Rank, header: &RankHeader) {
    log_line(format_args!(
        "rank {rank}: {} wildcard calls, {} with a real choice, {} uncontrolled, {:.1?} added",
        header.get(HeaderField::WildcardCount),
        header.get(HeaderField::ChoiceCount),
        header.get(HeaderField::UncontrolledCount),
        Duration::from_nanos(header.get(HeaderField::AddedNanos)),
    ));
}
