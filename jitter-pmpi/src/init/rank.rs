//! Creates the state of this rank, and routes each call to the cheapest path that serves it.

use std::io;
use std::path::PathBuf;

use jitter_config::{Config, TraceDetail};
use jitter_core::ThreadKey;
use jitter_core::fast_path::select_mode;
use jitter_core::recorder::TraceSink;
use jitter_core::state::{JobContext, RankSetup, RankState, needs_polling};
use jitter_mpi_sys::{Call, Route, functions, get_abi, get_library, os};
use jitter_trace::{
    Rank, ReplaySchedule, format_job_directory_name, format_schedule_file_name, journal,
};

use super::broadcast::{AgreementError, broadcast_job, wait_for_all_ranks};
use crate::call_class::CallClass;
use crate::diagnostics::{JOURNAL, TRACE_DIRECTORY};
use crate::guard::{self, JOB};
use crate::node::{self, SharedSegment};
use crate::redirection::redirect_call;
use crate::trace_file::TraceFile;
use crate::{fast_path, finalize, imports, invivo, lock, paths, session, threads};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    NoAgreement(#[from] AgreementError),
    #[error(transparent)]
    InvalidConfig(#[from] jitter_config::ConfigError),
    #[error("rank {rank} cannot record in {}: {source}; every node must be able to write there", directory.display())]
    CannotRecord { rank: Rank, directory: PathBuf, source: io::Error },
    #[error("cannot read {}: {source}", path.display())]
    InvalidSchedule { path: PathBuf, source: io::Error },
}

pub fn start_rank(thread_ids_before_init: Option<Vec<u32>>) -> Result<(), StartError> {
    let world = get_abi().comm_world;
    let (rank, world_size) = (Rank(world.get_rank()), world.get_size());
    let broadcast = broadcast_job(rank, world_size)?;
    let config = Config::parse("rank 0's settings", &broadcast.config)?;
    let job_directory = config.trace.as_ref().map(|directory| {
        TRACE_DIRECTORY
            .get_or_init(|| directory.clone())
            .join(format_job_directory_name(broadcast.job_index))
    });
    let sink = TraceFile::create(job_directory.as_deref(), &config, rank, world_size).map_err(
        |source| StartError::CannotRecord {
            rank,
            directory: job_directory.clone().unwrap_or_default(),
            source,
        },
    )?;
    let header = sink.header;
    let journal_path = job_directory.map(|directory| journal::get_path(&directory, rank));
    if let Some(path) = &journal_path {
        JOURNAL.get_or_init(|| (path.clone(), header));
    }

    let segment =
        SharedSegment::join(broadcast.job_id, rank, world_size, config.should_check_operations());
    let barrier_result = wait_for_all_ranks(world_size);
    segment.unlink_file();
    barrier_result?;
    let node = segment.to_view();

    let job = JOB.get_or_init(|| JobContext::new(&config, broadcast.has_stacked_tool, header));
    session::remove_marker();
    if config.steer.is_some() {
        paths::start_recording(
            &node.shared.paths,
            node.slot_index,
            header,
            node.slots.len() < world_size as usize,
        );
    }
    if needs_polling(&config) || sink.get_detail() >= Some(TraceDetail::Decisions) {
        imports::watch_objects();
    }
    if !needs_polling(&config) && !config.should_check_operations() {
        bypass_unrecorded_calls(sink.get_detail());
    }
    if has_thread_multiple() {
        lock::enable_locking();
    }
    let mpi_thread_ids = threads::identify_mpi_threads(thread_ids_before_init).to_vec();
    let mut state = RankState::new(RankSetup {
        schedule: read_schedule(&config, broadcast.job_index, rank)?,
        config,
        job,
        world_size,
        node,
        is_oversubscribed: node::is_oversubscribed(node.slots.len()),
        sink,
        poll_window: &lock::POLL_WINDOW,
        thread: ThreadKey(os::get_pthread_id()),
        is_thread_multiple: lock::is_locking(),
    });
    if let Some(mode) = select_mode(&state) {
        fast_path::install_fast_path(mode, header);
    }
    let early_region = jitter_invivo::initialize(jitter_invivo::Setup {
        config: state.config(),
        rank,
        world_size,
        header,
        journal_path,
        mailbox: segment.mailbox,
        is_thread_multiple: lock::is_locking(),
        mpi_thread_ids,
        callbacks: invivo::CALLBACKS,
    });
    if let Some(is_in_region) = early_region {
        state.swap_region(is_in_region);
    }
    finalize::register_delete_callback();
    guard::install_state(state);
    Ok(())
}

#[allow(unsafe_code)]
fn has_thread_multiple() -> bool {
    let mut level = 0;
    // SAFETY: the output is a local.
    _ = unsafe { functions::Query_thread(&mut level) };
    level == get_abi().thread_multiple
}

/// With nothing to perturb, a call that a trace of `detail` does not need costs one jump.
fn bypass_unrecorded_calls(detail: Option<TraceDetail>) {
    use CallClass::*;
    for &call in Call::INTERCEPTED {
        let is_needed = match CallClass::from_call(call) {
            Init | SessionInit | Finalize | Abort | Pcontrol => true,
            Imrecv | CreateErrhandler => false,
            Send(_) | Isend(_) | SendInit(_) | Pready | TypeFree | Collective(_)
            | Icollective(_) | Observed | FileOpen | Blocking => detail == Some(TraceDetail::Full),
            _ => detail >= Some(TraceDetail::Decisions),
        };
        if !is_needed && let Some(address) = get_library().get_address(Route::NextTool, call) {
            redirect_call(call, address);
        }
    }
}

fn read_schedule(
    config: &Config,
    job_index: u32,
    rank: Rank,
) -> Result<ReplaySchedule, StartError> {
    let Some(directory) = config.steer.as_ref().and_then(|steer| steer.forced.as_ref()) else {
        return Ok(ReplaySchedule::default());
    };
    let path = directory.join(format_schedule_file_name(job_index, rank));
    match std::fs::read(&path)
        .and_then(|bytes| ReplaySchedule::from_bytes(&bytes).map_err(io::Error::other))
    {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(ReplaySchedule::default()),
        result => result.map_err(|source| StartError::InvalidSchedule { path, source }),
    }
}
