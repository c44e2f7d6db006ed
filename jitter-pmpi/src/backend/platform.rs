//! The core's `Platform` on Linux.

use std::time::Duration;

use jitter_core::backend::{Diagnostic, Platform, ResolvedSite};
use jitter_core::recorder::Recorder;
use jitter_mpi_sys::{Route, functions, get_abi, os};
use jitter_trace::{CallSite, MILLISECOND, Nanos, Rank, STOP_DEADLOCK};

use super::types::{NativeCaller, NativeMpi};
use crate::sites::SiteTable;
use crate::trace_file::TraceFile;
use crate::{diagnostics, lock, python, threads};

/// The launcher may drop output that is still in transit when the job ends.
const OUTPUT_DRAIN_TIME: Nanos = 20 * MILLISECOND;
const DEADLOCK_STATUS: i32 = 1;

impl Platform for NativeMpi {
    type Caller = NativeCaller;
    type SiteTable = SiteTable;
    type Sink = TraceFile;

    #[inline(always)]
    fn find_site(
        sites: &mut SiteTable,
        caller: NativeCaller,
        recorder: &mut Recorder<TraceFile>,
    ) -> ResolvedSite {
        sites.find_site(caller.0, recorder)
    }

    fn read_python_stack() -> Vec<(String, u32)> {
        python::read_python_stack()
    }

    fn find_python_site(
        sites: &mut SiteTable,
        site: CallSite,
        python_stack: Vec<(String, u32)>,
        recorder: &mut Recorder<TraceFile>,
    ) -> CallSite {
        sites.find_python_site(site, python_stack, recorder)
    }

    fn get_time() -> Nanos {
        os::get_monotonic_time()
    }

    fn sleep(duration: Nanos) {
        std::thread::sleep(Duration::from_nanos(duration));
    }

    fn sleep_precisely(duration: Nanos, is_oversubscribed: bool) -> Nanos {
        os::sleep_precisely(
            duration,
            if is_oversubscribed { std::thread::yield_now } else { std::hint::spin_loop },
        )
    }

    fn yield_processor() {
        std::thread::yield_now();
    }

    fn has_exited(pid: u32) -> bool {
        os::has_exited(pid)
    }

    #[inline]
    fn is_locking() -> bool {
        lock::is_locking()
    }

    fn has_other_threads() -> bool {
        threads::has_other_threads()
    }

    fn can_other_threads_run() -> bool {
        threads::can_other_threads_run()
    }

    fn report_diagnostic(sites: &SiteTable, rank: Rank, diagnostic: Diagnostic) {
        diagnostics::report_diagnostic(sites, rank, diagnostic);
    }

    #[allow(unsafe_code)]
    fn conclude_deadlock(should_abort: bool) {
        diagnostics::write_stop_file(STOP_DEADLOCK);
        if should_abort {
            Self::sleep(OUTPUT_DRAIN_TIME);
            // SAFETY: the function takes no pointer.
            _ = unsafe { functions::Abort(Route::Pmpi, get_abi().comm_world, DEADLOCK_STATUS) };
            os::exit_immediately(DEADLOCK_STATUS);
        }
    }
}
