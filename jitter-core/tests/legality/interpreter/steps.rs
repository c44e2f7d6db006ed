//! Runs the steps of a thread in order.

use jitter_core::backend::MpiResult;
use jitter_trace::{HeaderField, HeaderFlag, Nanos};

use super::context::{Interpreter, OpenRequest, with_oracle};
use crate::layer::LayerThread;
use crate::oracle::{NEVER, Role};
use crate::simulator::runtime::{World, sleep_for, with_world};
use crate::types::{ANY_TAG, Envelope, PROC_NULL};
use crate::verdict::{Situation, record_situation, require};
use crate::workload::Step;

const JOIN_POLL_INTERVAL: Nanos = 200_000;

/// Runs `steps` on the thread `mpi`. A main thread also initializes and finalizes its rank.
pub fn run_thread(mpi: LayerThread, steps: &[Step]) {
    let mut interpreter = Interpreter { mpi, open_requests: Vec::new(), uncontrolled_count: 0 };
    if mpi.is_main_thread() {
        mpi.initialize_rank();
    }
    for &step in steps {
        let result = interpreter.run_step(step);
        require!(Status, result.is_ok(), "{step:?} returns {result:?}");
        with_world(World::mark_progress);
    }
    interpreter.check_counters();
    if mpi.is_main_thread() {
        let result = mpi.finalize_rank();
        require!(Status, result.is_ok(), "MPI_Finalize returns {result:?}");
    }
}

impl Interpreter<'_> {
    /// Only an error that the step does not expect is returned.
    fn run_step(&mut self, step: Step) -> MpiResult {
        let (mpi, process) = (self.mpi, self.mpi.process);
        let second_thread = process.rank + process.scenario.rank_count;
        match step {
            Step::Send(send) => self.run_send(send)?,
            Step::Receive(receive) => self.run_receive(receive)?,
            Step::SendReceive { to, from, byte_count, is_replace } => {
                self.run_send_receive(to, from, byte_count, is_replace)?
            }
            Step::Complete(completion) => {
                let open_requests = std::mem::take(&mut self.open_requests);
                if !open_requests.is_empty() {
                    self.complete_requests(&open_requests, completion);
                }
                open_requests
                    .into_iter()
                    .filter(|open| open.is_persistent)
                    .try_for_each(|open| self.free_request(open))?;
            }
            Step::Collective(collective, communicator) => {
                let order = mpi.run_collective(collective, communicator)?;
                if let Some((kind, order)) = collective.get_reduction_kind().zip(order) {
                    with_oracle(|oracle| oracle.check_reduction(communicator, kind, order));
                }
            }
            Step::Ibarrier(communicator) => {
                let envelope = Envelope { peer: PROC_NULL, tag: ANY_TAG, communicator };
                let buffer = self.start_operation(Role::Collective, envelope, 0);
                let mut open = OpenRequest { handle: 0, buffer, is_persistent: false };
                mpi.ibarrier(communicator, open.view_handle())?;
                self.open_requests.push(open);
            }
            Step::Duplicate { parent, child } => mpi.duplicate_communicator(parent, child)?,
            Step::FreeCommunicator(communicator) => {
                let is_deferred = with_oracle(|oracle| oracle.has_deferred_receive(process.rank));
                record_situation(Situation::CommunicatorFreedWhileDeferred, is_deferred);
                mpi.free_communicator(communicator)?;
            }
            Step::Compute(duration) => _ = sleep_for(duration),
            Step::Pcontrol(level) => mpi.set_profiling_level(level),
            Step::SpawnThread => with_world(|world| world.threads[second_thread].wake_time = 0),
            Step::JoinThread => {
                while with_world(|world| world.threads[second_thread].wake_time != NEVER) {
                    sleep_for(JOIN_POLL_INTERVAL);
                }
            }
        }
        Ok(())
    }

    /// Rule 14: what is left to the MPI is flagged, and counted if it would have been held.
    fn check_counters(&self) {
        let process = self.mpi.process;
        let (header, scenario, config) =
            (process.get_header(), process.scenario, &process.scenario.config);
        require!(
            Fallback,
            !process.has_several_callers.get() || header.has_flag(HeaderFlag::Threads),
            "the second thread is not flagged"
        );
        require!(
            Fallback,
            !scenario.has_unknown_import || header.has_flag(HeaderFlag::UnknownCall),
            "the unknown import is not flagged"
        );
        let mut steps = scenario.threads.iter().flat_map(|programs| &programs[process.rank]);
        let holds_every_wildcard = config.probability.0 == 1.0
            && config.recv.nonblocking
            && config.scope.ranks.is_empty()
            && !steps.any(|step| matches!(step, Step::Pcontrol(_)));
        let (count, expected) =
            (header.get(HeaderField::UncontrolledCount), self.uncontrolled_count);
        require!(
            Fallback,
            !holds_every_wildcard || count >= expected,
            "{count} calls count as uncontrolled, not {expected}"
        );
    }
}
