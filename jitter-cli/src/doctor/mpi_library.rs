//! Loads an MPI library at run time. Only calls without handles are used, which suit every ABI.
#![expect(unsafe_code, reason = "loads a C library and calls it")]

use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::Result;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

/// Above each ABI's `MPI_MAX_LIBRARY_VERSION_STRING`.
const VERSION_BUFFER_SIZE: usize = 1 << 14;
const MPI_SUCCESS: c_int = 0;

type GetLibraryVersion = unsafe extern "C" fn(*mut u8, *mut c_int) -> c_int;
type Init = unsafe extern "C" fn(*mut c_int, *mut *mut *mut c_char) -> c_int;
type Finalize = unsafe extern "C" fn() -> c_int;

fn has_symbol(library: &Library, name: &str) -> bool {
    // SAFETY: the address is not used.
    unsafe { library.get::<*const ()>(name) }.is_ok()
}

/// Whether some library of this process defines `MPI_Init`.
pub fn is_mpi_init_defined() -> bool {
    has_symbol(&Library::this(), "MPI_Init")
}

/// Calls the first `MPI_Init` and `MPI_Finalize` in this process. Returns whether both succeeded.
pub fn initialize_and_finalize() -> Result<bool> {
    let process = Library::this();
    // SAFETY: these are the calls' signatures, and MPI_Init accepts null (MPI 4.1, 11.2.1).
    Ok(unsafe {
        process.get::<Init>("MPI_Init")?(null_mut(), null_mut()) == MPI_SUCCESS
            && process.get::<Finalize>("MPI_Finalize")?() == MPI_SUCCESS
    })
}

/// An MPI library or a PMPI tool. It is never unloaded.
pub struct MpiLibrary {
    pub path: PathBuf,
    library: ManuallyDrop<Library>,
}

impl MpiLibrary {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: an MPI's constructors are meant to run in any program.
        let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) }?;
        Ok(Self { path: path.into(), library: ManuallyDrop::new(library) })
    }

    pub fn get_abi_name(&self) -> Option<&'static str> {
        let is_abi_library = self.path.to_string_lossy().contains("libmpi_abi");
        if is_abi_library && has_symbol(&self.library, "MPI_Abi_get_version") {
            Some("the MPI 5 standard ABI")
        } else if has_symbol(&self.library, "ompi_mpi_comm_world") {
            Some("Open MPI")
        } else {
            has_symbol(&self.library, "MPIR_Dup_fn").then_some("MPICH")
        }
    }

    /// The first clause of the library's version string.
    pub fn get_version(&self) -> String {
        let mut buffer = vec![0; VERSION_BUFFER_SIZE];
        // SAFETY: that is the call's signature, and it may precede MPI_Init (MPI 4.1, 9.1.1).
        unsafe {
            if let Ok(get_version) =
                self.library.get::<GetLibraryVersion>("MPI_Get_library_version")
            {
                get_version(buffer.as_mut_ptr(), &mut 0);
            }
        }
        let text = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy();
        let first_clause = text.split([',', '\n']).next().unwrap_or_default();
        first_clause.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
