//! The wrappers of collectives, and of the calls that create and free communicators.

use std::cell::Cell;

use jitter_core::backend::{MpiResult, RequestArray};
use jitter_core::collectives::{self, CollectiveArguments, CollectiveShape, CreationKind};

use super::call::{Call, Replacements};
use super::thread::LayerThread;
use crate::simulator::{Form, Requests, native};
use crate::types::{Collective, Communicator};

impl LayerThread<'_> {
    /// A blocking collective whose operand is the rank. Returns the operands in the order in which
    /// the MPI has combined them, if this rank can know it.
    pub fn run_collective(
        self,
        collective: Collective,
        communicator: Communicator,
    ) -> MpiResult<Option<Vec<u64>>> {
        let (function_name, shape, root) = match collective {
            Collective::Barrier => ("MPI_Barrier", CollectiveShape::Barrier, None),
            Collective::Broadcast { root } => {
                ("MPI_Bcast", CollectiveShape::FromRoot, Some(root as i32))
            }
            Collective::Reduce { root, .. } => {
                ("MPI_Reduce", CollectiveShape::Reduce, Some(root as i32))
            }
            Collective::Allreduce { .. } => ("MPI_Allreduce", CollectiveShape::Allreduce, None),
            _ => unreachable!("{collective:?} is not a collective of the program"),
        };
        let operands = Cell::new(None);
        let native = |replaced: Replacements| {
            let operand = replaced.operand.unwrap_or(self.process.rank as u64);
            native::run_collective(collective, communicator, operand)
                .map(|result| operands.set(result))
        };
        let arguments = CollectiveArguments {
            communicator,
            shape,
            root,
            has_data: collective != Collective::Barrier,
        };
        Call::with_native(
            self.enter_function(function_name),
            Some((collective, communicator)),
            &native,
            |call| {
                self.run_call(call, |guard, call| collectives::run_blocking(guard, call, arguments))
            },
        )?;
        Ok(operands.take())
    }

    pub fn ibarrier(self, communicator: Communicator, request: Requests) -> MpiResult {
        let native = |_: Replacements| {
            request.set(
                0,
                native::start_collective(Collective::Barrier, Form::Nonblocking, communicator, 0).0,
            );
            Ok(())
        };
        let arguments = CollectiveArguments {
            communicator,
            shape: CollectiveShape::Barrier,
            root: None,
            has_data: false,
        };
        self.run_general_path(self.enter_function("MPI_Ibarrier"), &native, |guard, call| {
            collectives::start_nonblocking(guard, call, arguments, request)
        })
    }

    pub fn duplicate_communicator(self, parent: Communicator, child: Communicator) -> MpiResult {
        let native =
            |_: Replacements| native::run_collective(Collective::Duplicate, parent, 0).map(drop);
        self.run_general_path(self.enter_function("MPI_Comm_dup"), &native, |guard, call| {
            collectives::create_communicator(guard, call, CreationKind::Duplicate, parent, || {
                Some(child)
            })
        })
    }

    pub fn free_communicator(self, communicator: Communicator) -> MpiResult {
        let native =
            |_: Replacements| native::run_collective(Collective::Free, communicator, 0).map(drop);
        self.run_general_path(self.enter_function("MPI_Comm_free"), &native, |guard, call| {
            Ok(collectives::free_communicator(guard, call, communicator)?)
        })
    }
}
