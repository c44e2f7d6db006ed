//! The simulated process: its clock, threads, call sites and trace.

use jitter_config::TraceDetail;
use jitter_core::backend::{Diagnostic, Platform, ResolvedSite};
use jitter_core::recorder::{Recorder, TraceSink};
use jitter_trace::{CallSite, Nanos, Rank, SiteId, hash_words};

use super::call::Site;
use crate::oracle::NEVER;
use crate::simulator::runtime::{run_call, sleep_for, with_world, yield_thread};
use crate::verdict::require;

/// The backend.
#[derive(Clone, Copy)]
pub struct Simulated;

/// Has every record encoded, and keeps none.
pub struct DiscardingSink {
    pub detail: Option<TraceDetail>,
    pub scratch: Vec<u8>,
}

impl TraceSink for DiscardingSink {
    fn get_detail(&self) -> Option<TraceDetail> {
        self.detail
    }

    fn reserve_bytes(&mut self, length: usize) -> Option<&mut [u8]> {
        self.scratch.resize(length, 0);
        Some(&mut self.scratch)
    }

    fn commit_bytes(&mut self, length: usize) {
        assert!(length <= self.scratch.len(), "{length} bytes exceed the reservation");
    }

    fn flush(&self) {}

    fn close(&mut self) {
        self.detail = None;
    }
}

impl Platform for Simulated {
    type Caller = Site;
    type SiteTable = Vec<Site>;
    type Sink = DiscardingSink;

    fn find_site(
        sites: &mut Vec<Site>,
        caller: Site,
        _: &mut Recorder<DiscardingSink>,
    ) -> ResolvedSite {
        let index = sites.iter().position(|&site| site == caller).unwrap_or_else(|| {
            sites.push(caller);
            sites.len() - 1
        });
        let site = CallSite { id: SiteId(index as u32), key: hash_words([index as u64]) };
        ResolvedSite { site, is_from_python: false }
    }

    fn read_python_stack() -> Vec<(String, u32)> {
        unreachable!("no call is from Python")
    }

    fn find_python_site(
        _: &mut Vec<Site>,
        _: CallSite,
        _: Vec<(String, u32)>,
        _: &mut Recorder<DiscardingSink>,
    ) -> CallSite {
        unreachable!("no call is from Python")
    }

    fn get_time() -> Nanos {
        run_call(|world| world.network.now)
    }

    fn sleep(duration: Nanos) {
        Self::sleep_precisely(duration, false);
    }

    fn sleep_precisely(duration: Nanos, _: bool) -> Nanos {
        with_world(|world| {
            let name = world.get_thread().function_name;
            let is_poll = name.starts_with("MPI_Test")
                || matches!(name, "MPI_Iprobe" | "MPI_Request_get_status");
            require!(
                Fairness,
                !is_poll || world.may_sleep_in_polls,
                "{name} sleeps for {duration} ns"
            );
        });
        sleep_for(duration)
    }

    fn yield_processor() {
        yield_thread();
    }

    fn has_exited(_: u32) -> bool {
        false
    }

    fn is_locking() -> bool {
        with_world(|world| world.threads.iter().filter(|thread| thread.rank == 0).count() > 1)
    }

    fn has_other_threads() -> bool {
        run_call(|world| {
            let own_threads = world.threads.iter().filter(|thread| thread.rank == world.get_rank());
            own_threads.filter(|thread| thread.wake_time != NEVER).count() > 1
        })
    }

    fn can_other_threads_run() -> bool {
        Self::has_other_threads()
    }

    fn report_diagnostic(_: &Vec<Site>, rank: Rank, diagnostic: Diagnostic) {
        match diagnostic {
            // Neither ends the job, and a correct program can cause both.
            Diagnostic::UnknownImport { .. } | Diagnostic::Stalled { .. } => {}
            Diagnostic::Deadlocked { .. } | Diagnostic::DeadlockedInNativeCall { .. } => {
                Self::conclude_deadlock(true)
            }
            Diagnostic::SendBufferFault { .. } => {
                require!(
                    BufferAccess,
                    false,
                    "{rank:?} reports {diagnostic:?} in a correct program"
                );
            }
        }
    }

    fn conclude_deadlock(_: bool) {
        with_world(|world| world.report_hang("the layer proves a deadlock"));
    }
}
