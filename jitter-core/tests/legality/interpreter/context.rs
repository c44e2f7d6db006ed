//! The state of one thread of the program.

use jitter_core::backend::{MpiResult, RawHandle};

use crate::layer::LayerThread;
use crate::oracle::{Operation, Oracle, Role};
use crate::simulator::runtime::with_world;
use crate::types::{Buffer, Envelope};
use crate::verdict::require;

/// A request that the program has started.
#[derive(Clone, Copy)]
pub struct OpenRequest {
    pub handle: RawHandle,
    pub buffer: Buffer,
    pub is_persistent: bool,
}

pub struct Interpreter<'a> {
    pub mpi: LayerThread<'a>,
    /// Those that the next `Step::Complete` completes.
    pub open_requests: Vec<OpenRequest>,
    /// The wildcard receives whose order rule 14 has left to the MPI.
    pub uncontrolled_count: u64,
}

pub fn with_oracle<T>(action: impl FnOnce(&mut Oracle) -> T) -> T {
    with_world(|world| action(&mut world.network.oracle))
}

pub fn get_operation(buffer: Buffer) -> Operation {
    with_oracle(|oracle| oracle.operations[buffer.operation])
}

/// Checks that the program's error handler has heard of the last call exactly if it has failed.
pub fn check_error_handler(result: MpiResult) {
    let call_count = with_world(|world| std::mem::take(&mut world.get_thread().handler_call_count));
    require!(
        Status,
        result.is_err() == (call_count > 0),
        "{call_count} calls of the error handler for {result:?}"
    );
}

impl Interpreter<'_> {
    /// Tells the oracle of an operation that the next call starts, and returns its buffer.
    pub fn start_operation(&self, role: Role, envelope: Envelope, byte_count: u64) -> Buffer {
        let operation = with_world(|world| {
            let network = &mut world.network;
            network.oracle.start_operation(self.mpi.process.rank, role, envelope, network.now)
        });
        Buffer { operation, address: operation, byte_count, datatype: None }
    }
}
