//! The differences between the three ABIs. They are data, so one copy of the code serves all.

use crate::handle::{Communicator, Datatype, Operation, RawArgument, Request};
use crate::process::{Process, add_interface_prefix};

/// `MPI_UNDEFINED`, which all three ABIs share.
pub const UNDEFINED: i32 = -32766;

/// The layouts, constants and known defects of one ABI. A constant is named as in `mpi.h`.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Abi {
    pub handle_size: usize,
    /// Clears what a caller left in the upper half of a register that holds an `int` handle.
    pub handle_mask: RawArgument,
    pub status_size: usize,
    /// The offset of `MPI_SOURCE`, which `MPI_TAG` and `MPI_ERROR` follow.
    pub status_source_offset: usize,
    pub status_ignore: RawArgument,
    pub in_place: RawArgument,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub thread_multiple: i32,
    pub err_in_status: i32,
    pub err_pending: i32,
    pub mode_rdonly: i32,
    pub comm_world: Communicator,
    pub comm_self: Communicator,
    pub comm_null: Communicator,
    pub request_null: Request,
    pub datatype_null: Datatype,
    pub packed: Datatype,
    pub int: Datatype,
    /// `MPI_SUM`, `MPI_PROD` and `MPI_MIN`, then the other predefined operations.
    pub operations: [Operation; 15],
    /// Whether `MPI_Request_get_status` reports a failed request to an error handler.
    pub get_status_raises_errors: bool,
    /// As in MPICH 5: after a probe, a posted wildcard receive can lose its error; and after
    /// `MPI_Request_get_status`, a request's error goes to the handler of `MPI_COMM_SELF`.
    pub misroutes_errors: bool,
    /// Whether a probe with valid arguments can return an error, as on a revoked communicator.
    pub probe_can_fail: bool,
}

/// Every call reads it, and a `OnceLock` would test its flag each time.
// SAFETY: it holds only integers and flags, for which zeroes are valid.
static mut ABI: Abi = unsafe { std::mem::zeroed() };

/// The ABI that [`load_library`](crate::load_library) found.
#[inline(always)]
pub fn get_abi() -> &'static Abi {
    // SAFETY: see `set_abi`.
    unsafe { (&raw const ABI).as_ref_unchecked() }
}

/// # Safety
/// The call must happen before every call of [`get_abi`].
pub(crate) unsafe fn set_abi(abi: Abi) {
    // SAFETY: no reference to it exists yet.
    unsafe { ABI = abi };
}

impl Abi {
    /// The ABI of the MPI in `process`, if it is one of the three.
    pub(crate) fn detect(process: &Process) -> Option<Self> {
        let mpi = process.get_mpi();
        let is_defined = |name: &str| mpi.find_symbol(name).is_some();
        let is_mpi_5 = || is_defined(&add_interface_prefix('P', "MPI_Abi_get_version"));
        if mpi.object.get_file_name().contains("mpi_abi") && is_mpi_5() {
            Some(Self::new_standard())
        } else if is_defined("ompi_mpi_comm_world") {
            Self::new_open_mpi(process)
        } else if is_defined("MPIR_Dup_fn") {
            Some(Self { misroutes_errors: is_mpi_5(), ..Self::new_mpich() })
        } else {
            None
        }
    }

    /// `MPI_MIN`.
    pub fn get_minimum_operation(&self) -> Operation {
        self.operations[2]
    }

    /// Whether `operation` is `MPI_SUM` or `MPI_PROD`.
    pub fn is_sum_or_product(&self, operation: Operation) -> bool {
        self.operations[..2].contains(&operation)
    }

    fn new_open_mpi(process: &Process) -> Option<Self> {
        // A copy relocation may have moved these objects to the program, so the search starts there.
        let find_object = |name: &str| process.find_symbol(0, &format!("ompi_{name}"));
        let mut operations = [Operation(0); 15];
        let names = "sum prod min max land band lor bor lxor bxor minloc maxloc replace no_op null";
        for (operation, name) in operations.iter_mut().zip(names.split(' ')) {
            operation.0 = find_object(&format!("mpi_op_{name}"))?;
        }
        Some(Self {
            handle_size: 8,
            handle_mask: !0,
            status_size: 24,
            status_source_offset: 0,
            status_ignore: 0,
            in_place: 1,
            any_source: -1,
            any_tag: -1,
            proc_null: -2,
            thread_multiple: 3,
            err_in_status: 18,
            err_pending: 19,
            mode_rdonly: 2,
            comm_world: Communicator(find_object("mpi_comm_world")?),
            comm_self: Communicator(find_object("mpi_comm_self")?),
            comm_null: Communicator(find_object("mpi_comm_null")?),
            request_null: Request(find_object("request_null")?),
            datatype_null: Datatype(find_object("mpi_datatype_null")?),
            packed: Datatype(find_object("mpi_packed")?),
            int: Datatype(find_object("mpi_int")?),
            operations,
            get_status_raises_errors: false,
            misroutes_errors: false,
            probe_can_fail: process
                .find_symbol(process.mpi_index, "MPIX_Comm_is_revoked")
                .is_some(),
        })
    }

    /// Also the ABI of Intel MPI, Cray MPICH and MVAPICH.
    fn new_mpich() -> Self {
        let to_operation =
            |index: usize| Operation(if index == 0 { 0x1800_0000 } else { 0x5800_0000 + index });
        Self {
            handle_size: 4,
            handle_mask: 0xffff_ffff,
            status_size: 20,
            status_source_offset: 8,
            status_ignore: 1,
            in_place: !0,
            any_source: -2,
            any_tag: -1,
            proc_null: -1,
            thread_multiple: 3,
            err_in_status: 17,
            err_pending: 18,
            mode_rdonly: 2,
            comm_world: Communicator(0x4400_0000),
            comm_self: Communicator(0x4400_0001),
            comm_null: Communicator(0x0400_0000),
            request_null: Request(0x2c00_0000),
            datatype_null: Datatype(0x0c00_0000),
            packed: Datatype(0x4c00_010f),
            int: Datatype(0x4c00_0405),
            operations: [3, 4, 2, 1, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 0].map(to_operation),
            get_status_raises_errors: true,
            misroutes_errors: true,
            probe_can_fail: false,
        }
    }

    /// MPI 5.0, chapter 20.
    fn new_standard() -> Self {
        let operations = [
            0x21, 0x24, 0x22, 0x23, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x38, 0x39, 0x3c, 0x3d,
            0x20,
        ];
        Self {
            handle_size: 8,
            handle_mask: !0,
            status_size: 32,
            status_source_offset: 0,
            status_ignore: 0,
            in_place: 1,
            any_source: -1,
            any_tag: -2,
            proc_null: -3,
            thread_multiple: 4096,
            err_in_status: 19,
            err_pending: 18,
            mode_rdonly: 16,
            comm_world: Communicator(0x101),
            comm_self: Communicator(0x102),
            comm_null: Communicator(0x100),
            request_null: Request(0x180),
            datatype_null: Datatype(0x200),
            packed: Datatype(0x207),
            int: Datatype(0x209),
            operations: operations.map(Operation),
            get_status_raises_errors: true,
            misroutes_errors: true,
            probe_can_fail: false,
        }
    }
}
