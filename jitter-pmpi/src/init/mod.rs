//! `MPI_Init`: rank 0 reads the settings, the ranks agree on them, and each creates its state.

mod broadcast;
mod job;
mod rank;

use jitter_mpi_sys::{MpiResult, RawCall, get_library, os};

use crate::diagnostics::abort_with_error;
use crate::guard::JOB;
use crate::{loader, signals};

/// `MPI_Init` and `MPI_Init_thread`.
#[cold]
pub fn initialize(call: &RawCall) -> MpiResult {
    loader::ensure_mpi_loaded();
    std::panic::set_hook(Box::new(|panic| {
        abort_with_error(format_args!("internal error: {panic}"))
    }));
    let thread_ids_before = os::list_thread_ids();
    signals::identify_mpi_handlers(|| call.forward())?;
    if JOB.get().is_none() && !get_library().is_redundant {
        os::with_saved_float_environment(|| {
            rank::start_rank(thread_ids_before).unwrap_or_else(|error| abort_with_error(error));
        });
    }
    Ok(())
}
