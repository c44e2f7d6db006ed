//! The addresses of the loaded MPI's functions, and of the next tool's.

use std::sync::OnceLock;

use crate::abi::{Abi, set_abi};
use crate::call::{Call, MAX_ARGUMENT_COUNT};
use crate::handle::{MpiResult, RawArgument, to_result};
use crate::os;
use crate::process::{Process, add_interface_prefix};

/// The exit status of the dynamic loader for an undefined symbol.
const UNDEFINED_SYMBOL_STATUS: i32 = 127;

/// Where a call goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// To the next tool or the rest of a PnMPI stack, if there is one: for the program's calls.
    NextTool,
    /// To the MPI itself, unseen by any tool: for the layer's own calls.
    Pmpi,
}

/// Why the MPI cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum LoadError {
    #[error("the program called MPI, but no MPI is loaded")]
    NoMpi,
    #[error(
        "{path} has an ABI that jitter does not know; it serves Open MPI, the MPICH family and \
         the MPI 5 standard ABI"
    )]
    UnknownAbi { path: String },
    #[error(
        "this file is both preloaded and a PnMPI module; give the jitter command --no-preload, \
         or take it out of LD_PRELOAD"
    )]
    PreloadedModule,
}

/// The loaded MPI, and the tools between it and this library.
pub struct Library {
    /// Whether another tool between this library and the MPI wraps communication calls.
    pub has_stacked_tool: bool,
    /// Whether this is a PnMPI module below a preloaded copy, which does the work.
    pub is_redundant: bool,
    /// Whether a tool wraps `MPI_Finalize`.
    pub is_finalize_wrapped: bool,
    /// Indexed by [`Route`] and [`Call`]. A function that does not exist has the address 0.
    addresses: [[usize; Call::NAMES.len()]; 2],
}

/// Every call reads it, and a `OnceLock` would test its flag each time.
// SAFETY: it holds only integers and flags, for which zeroes are valid.
static mut LIBRARY: Library = unsafe { std::mem::zeroed() };

/// Looks up the MPI, once. A thread must not use this crate's MPI items before some thread has
/// returned from here and synchronized with it.
pub fn load_library(is_pnmpi_module: bool) -> Result<(), LoadError> {
    static RESULT: OnceLock<Result<(), LoadError>> = OnceLock::new();
    let load = || {
        let (abi, library) = Library::find(is_pnmpi_module)?;
        // SAFETY: these are the only writes, and they precede every read.
        unsafe {
            set_abi(abi);
            LIBRARY = library;
        }
        Ok(())
    };
    RESULT.get_or_init(load).clone()
}

/// The library that [`load_library`] found.
#[inline(always)]
pub fn get_library() -> &'static Library {
    // SAFETY: see `load_library`.
    unsafe { (&raw const LIBRARY).as_ref_unchecked() }
}

impl Library {
    #[cold]
    fn find(is_pnmpi_module: bool) -> Result<(Abi, Self), LoadError> {
        let process = Process::scan().ok_or(LoadError::NoMpi)?;
        let mpi = process.get_mpi();
        let path = || mpi.object.path.to_string_lossy().into_owned();
        let abi = Abi::detect(&process).ok_or_else(|| LoadError::UnknownAbi { path: path() })?;
        if is_pnmpi_module && process.is_preloaded() {
            return Err(LoadError::PreloadedModule);
        }
        let pmpi = std::array::from_fn(|index| {
            mpi.find_symbol(&add_interface_prefix('P', Call::NAMES[index])).unwrap_or(0)
        });
        let next_tool: [usize; _] = std::array::from_fn(|index| {
            let name = Call::NAMES[index];
            let address = match is_pnmpi_module {
                true => process.find_symbol(0, &add_interface_prefix('X', name)),
                false => process.find_symbol((process.own_index + 1).min(process.mpi_index), name),
            };
            address.unwrap_or(pmpi[index])
        });
        let is_wrapped = |call: Call| {
            let address = next_tool[call as usize];
            address != 0 && !mpi.object.contains(address)
        };
        // An I/O profiler wraps only calls that the layer passes on unchanged.
        let is_communication = |call: Call| {
            !matches!(call, Call::Init | Call::Init_thread | Call::Finalize)
                && !call.name().starts_with("MPI_File_")
        };
        let has_preloaded_copy = process.objects[..process.mpi_index]
            .iter()
            .any(|object| object.find_symbol("PNMPI_RegistrationPoint").is_some());
        let library = Self {
            has_stacked_tool: (Call::INTERCEPTED.iter())
                .any(|&call| is_wrapped(call) && is_communication(call)),
            is_redundant: is_pnmpi_module && has_preloaded_copy,
            is_finalize_wrapped: is_wrapped(Call::Finalize),
            addresses: [next_tool, pmpi],
        };
        Ok((abi, library))
    }

    /// The address to which `route` sends `call`, if the function exists.
    #[inline(always)]
    pub fn get_address(&self, route: Route, call: Call) -> Option<usize> {
        Some(self.addresses[route as usize][call as usize]).filter(|&address| address != 0)
    }
}

/// Calls an MPI function.
///
/// # Safety
/// `arguments` must start with valid arguments of `call`.
#[inline(always)]
pub(crate) unsafe fn invoke_function(
    route: Route,
    call: Call,
    arguments: &[RawArgument],
) -> MpiResult {
    type A = RawArgument;
    type Short = unsafe extern "C-unwind" fn(A, A, A, A, A, A) -> i32;
    type Medium = unsafe extern "C-unwind" fn(A, A, A, A, A, A, A) -> i32;
    type Long = unsafe extern "C-unwind" fn(A, A, A, A, A, A, A, A, A, A, A, A, A) -> i32;
    let Some(address) = get_library().get_address(route, call) else { exit_for_missing(call) };
    let [a, b, c, d, e, f, g, h, i, j, k, l, m]: [A; MAX_ARGUMENT_COUNT] =
        std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: every argument of an MPI function takes one word, and the C calling conventions of
    // both targets let a caller pass more arguments than the function takes.
    to_result(unsafe {
        match arguments.len() {
            ..=6 => std::mem::transmute::<usize, Short>(address)(a, b, c, d, e, f),
            7 => std::mem::transmute::<usize, Medium>(address)(a, b, c, d, e, f, g),
            _ => std::mem::transmute::<usize, Long>(address)(a, b, c, d, e, f, g, h, i, j, k, l, m),
        }
    })
}

#[cold]
fn exit_for_missing(call: Call) -> ! {
    os::log_line(format_args!("the program needs {}, which this MPI does not have", call.name()));
    os::exit_immediately(UNDEFINED_SYMBOL_STATUS)
}
