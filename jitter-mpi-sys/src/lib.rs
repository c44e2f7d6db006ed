//! Access to whichever MPI the process has loaded, without its header or a link-time dependency.
//!
//! [`with_signatures!`] is the table of MPI functions. It generates [`Call`], the typed arguments
//! of a [`RawCall`], the typed calls in [`functions`], and the exports of `libjitter.so`.
//!
//! A handle or a [`Buffer`] comes only from the program, from the MPI, or from an `unsafe`
//! constructor. The safe methods on them rely on it not having been freed, as MPI itself does.
#![cfg(target_os = "linux")]

mod abi;
mod arrays;
mod buffer;
mod call;
mod communicator;
mod datatype;
pub mod elf;
pub mod functions;
mod handle;
pub mod imports;
mod library;
pub mod memory;
pub mod os;
pub mod parameter;
mod process;
mod raw_call;
mod request;
mod signatures;

pub use abi::{Abi, UNDEFINED, get_abi};
pub use arrays::{HandleArray, RawStatus, StatusArray};
pub use buffer::{Buffer, MappedBuffer};
pub use call::Call;
pub use communicator::{GroupKind, with_muted_handlers};
pub use handle::{
    Communicator, Count, Datatype, ErrorCode, ErrorHandler, Group, Handle, MpiResult, Operation,
    RawArgument, Request, to_return_value,
};
pub use library::{Library, LoadError, Route, get_library, load_library};
pub use process::{Process, add_interface_prefix, is_mpi_binding};
pub use raw_call::{Caller, REGISTER_ARGUMENT_COUNT, RawCall, RegisterArguments};
