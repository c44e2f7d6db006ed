//! What a rank needs from its process: time, threads, call stacks and output.

use jitter_config::ConfigDuration;
use jitter_trace::{BlockedCall, CallSite, Nanos, Perturbation, Rank, SiteId};

use super::types::BufferFault;
use crate::recorder::{Recorder, TraceSink};

/// Which function the program has called, and from where.
pub trait Caller: Copy {
    /// The function's name without `_c`, as `scope.calls` lists it.
    fn get_function_name(self) -> &'static str;

    /// A number for the function, which [`Diagnostic::DeadlockedInNativeCall`] hands back.
    fn get_function_index(self) -> u32;

    /// Whether the function is a send, a receive, a blocking probe, `MPI_Wait` or `MPI_Waitall`.
    fn moves_message(self) -> bool;
}

/// The site of a call.
#[derive(Clone, Copy, Default)]
pub struct ResolvedSite {
    /// The site, as the native stack identifies it.
    pub site: CallSite,
    /// Whether mpi4py made the call, so that a Python stack identifies it better.
    pub is_from_python: bool,
}

/// Something that a rank has to tell the user.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Diagnostic<'a> {
    /// The program imports an unknown function, so its nonblocking operations are left to the MPI.
    UnknownImport { function_name: &'a str },
    /// Only the perturbation `cause` makes `call` wait, and it has waited for `timeout`.
    Stalled { call: BlockedCall, cause: Perturbation, timeout: ConfigDuration },
    /// This rank's part in a proven deadlock.
    Deadlocked { call: BlockedCall },
    /// The part of another rank, which cannot report it because it is inside the MPI.
    DeadlockedInNativeCall { rank: Rank, function_index: u32 },
    /// A check failure, found when the send was completed.
    SendBufferFault { fault: BufferFault, send_site: SiteId, completion_site: SiteId },
}

/// The process that a rank runs in.
pub trait Platform: Copy + 'static {
    /// The origin of one call of the program.
    type Caller: Caller;
    /// Numbers the call sites.
    type SiteTable: Default;
    /// Where the trace goes.
    type Sink: TraceSink;

    /// The site of `caller`. A new site is defined in the trace.
    fn find_site(
        sites: &mut Self::SiteTable,
        caller: Self::Caller,
        recorder: &mut Recorder<Self::Sink>,
    ) -> ResolvedSite;

    /// The calling thread's Python files and lines, innermost first. This takes the GIL.
    fn read_python_stack() -> Vec<(String, u32)>;

    /// The site that `python_stack` makes of `site`. It has the same key.
    fn find_python_site(
        sites: &mut Self::SiteTable,
        site: CallSite,
        python_stack: Vec<(String, u32)>,
        recorder: &mut Recorder<Self::Sink>,
    ) -> CallSite;

    /// The time on a monotonic clock that the ranks of a node share.
    fn get_time() -> Nanos;

    /// Sleeps for at least `duration`.
    fn sleep(duration: Nanos);

    /// Waits for `duration` without overshooting, and returns the time at which the wait began.
    fn sleep_precisely(duration: Nanos, is_oversubscribed: bool) -> Nanos;

    /// Offers the processor to another process.
    fn yield_processor();

    /// Whether the process `pid` has ended.
    fn has_exited(pid: u32) -> bool;

    /// Whether several threads are allowed to call MPI at once, so that the state has a lock.
    fn is_locking() -> bool;

    /// Whether the program has threads besides the caller. `true` if that is unknown.
    fn has_other_threads() -> bool;

    /// Whether one of those threads can run without the caller waking it. `true` if that is unknown.
    fn can_other_threads_run() -> bool;

    /// Tells the user of `diagnostic`, which `rank` has made.
    fn report_diagnostic(sites: &Self::SiteTable, rank: Rank, diagnostic: Diagnostic);

    /// Leaves a proven deadlock for the `jitter` command to find, and then aborts if `should_abort`.
    fn conclude_deadlock(should_abort: bool);
}
