//! The collectives with which the ranks start. Unlike messages, they match no receive of the program.
#![allow(unsafe_code)]

use jitter_mpi_sys::Route::Pmpi;
use jitter_mpi_sys::{MpiResult, Request, functions, get_abi, os};
use jitter_trace::{MILLISECOND, Rank};

use super::job::{InitBroadcast, VERSION, prepare_job};

/// The first broadcast has this size, and starts with the length of the payload.
const FIRST_PART_BYTES: usize = 2048;
const LENGTH_BYTES: usize = size_of::<u32>();
const MAX_PAYLOAD_BYTES: usize = 1 << 24;
const BASE_TIMEOUT_SECONDS: u64 = 20;
const RANKS_PER_EXTRA_SECOND: u64 = 100;

#[derive(Debug, thiserror::Error)]
pub enum AgreementError {
    #[error(
        "some ranks have not started the layer after {seconds} s, so only part of the job has it; \
         make the launcher pass LD_PRELOAD to every rank"
    )]
    Timeout { seconds: u64 },
    #[error("rank 0 does not have this version of the layer; give every rank the same")]
    VersionMismatch,
}

/// What [`prepare_job`] returns on rank 0. If that fails, every rank finalizes and exits.
pub fn broadcast_job(rank: Rank, world_size: u32) -> Result<InitBroadcast, AgreementError> {
    let mut payload = Vec::new();
    if rank == Rank(0) {
        let job = prepare_job()
            .inspect_err(|error| os::log_line(error))
            .map_err(|error| error.get_exit_status());
        payload = postcard::to_vec(&job).expect("it holds only text and numbers");
    }
    let mut bytes = [&(payload.len() as u32).to_le_bytes()[..], &payload].concat();
    bytes.resize(bytes.len().max(FIRST_PART_BYTES), 0);
    broadcast_bytes(&mut bytes[..FIRST_PART_BYTES], world_size)?;
    let length =
        LENGTH_BYTES + u32::from_le_bytes(*bytes.first_chunk().expect("it was resized")) as usize;
    if (FIRST_PART_BYTES + 1..MAX_PAYLOAD_BYTES).contains(&length) {
        bytes.resize(length, 0);
        broadcast_bytes(&mut bytes[FIRST_PART_BYTES..], world_size)?;
    }
    match postcard::from_bytes::<Result<InitBroadcast, i32>>(&bytes[LENGTH_BYTES..]) {
        Ok(Ok(job)) if job.version == VERSION => Ok(job),
        Ok(Err(exit_status)) => {
            // SAFETY: the function takes no pointer.
            _ = unsafe { functions::Finalize(Pmpi) };
            os::exit_immediately(exit_status)
        }
        _ => Err(AgreementError::VersionMismatch),
    }
}

fn broadcast_bytes(bytes: &mut [u8], world_size: u32) -> Result<(), AgreementError> {
    let (address, count, abi) = (bytes.as_mut_ptr().cast(), (bytes.len() as i32).into(), get_abi());
    // SAFETY: the bytes outlive the request, or else the process ends without another MPI call.
    run_with_timeout(world_size, |request| unsafe {
        functions::Ibcast(Pmpi, address, count, abi.packed, 0, abi.comm_world, request)
    })
}

pub fn wait_for_all_ranks(world_size: u32) -> Result<(), AgreementError> {
    // SAFETY: the pointer comes from a reference.
    run_with_timeout(world_size, |request| unsafe {
        functions::Ibarrier(Pmpi, get_abi().comm_world, request)
    })
}

/// Runs a nonblocking collective on the world. A rank without the layer would never enter it.
fn run_with_timeout(
    world_size: u32,
    start: impl FnOnce(&mut Request) -> MpiResult,
) -> Result<(), AgreementError> {
    let seconds = BASE_TIMEOUT_SECONDS + u64::from(world_size) / RANKS_PER_EXTRA_SECOND;
    let deadline = os::get_monotonic_time() + seconds * 1000 * MILLISECOND;
    let mut request = Request::default();
    _ = start(&mut request);
    while request.test(Pmpi, None).is_none() {
        if os::get_monotonic_time() > deadline {
            return Err(AgreementError::Timeout { seconds });
        }
        std::thread::yield_now();
    }
    Ok(())
}
