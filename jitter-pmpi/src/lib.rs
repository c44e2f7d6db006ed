//! `libjitter.so`: connects a program's MPI calls to `jitter-core`, and that to the real MPI.
//!
//! Each module uses only those in the rows below it:
//!
//! | Modules | Job |
//! |---|---|
//! | `exports` | The `MPI_*` symbols |
//! | `init`, `session` | `MPI_Init`, and programs that never call it |
//! | `fast_path` | Entry points for calls that are not perturbed |
//! | `wrappers`, `finalize`, `invivo` | Decode a call's arguments, and call the core |
//! | `imports`, `loader` | The program's imports, and libraries that would bypass a preload |
//! | `guard` | Access to the rank's state |
//! | `backend` | The core's `MpiBackend` on the real MPI |
//! | The rest | One service of the process each |
#![cfg(target_os = "linux")]
#![deny(unsafe_code)]

mod backend;
mod buffers;
mod call_class;
mod diagnostics;
mod entry_point;
mod exports;
mod fast_path;
mod finalize;
mod guard;
mod imports;
mod init;
mod invivo;
mod loader;
mod lock;
mod node;
mod paths;
mod pnmpi;
mod python;
mod redirection;
mod session;
mod signals;
mod sites;
mod threads;
mod trace_file;
mod unwind;
mod wrappers;
