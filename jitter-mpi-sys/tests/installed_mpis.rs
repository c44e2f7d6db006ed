//! Compares the crate's constants and its list of functions with each installed MPI.

use std::ffi::CString;
use std::process::Command;

use jitter_mpi_sys::imports::is_known_function;
use jitter_mpi_sys::{Handle, UNDEFINED, get_abi, load_library};

/// Names the library of constants in the test's child process.
const LIBRARY_VARIABLE: &str = "JITTER_TEST_CONSTANTS";

/// Two MPIs cannot share a process, so the test starts itself once for each.
#[test]
fn every_constant_equals_the_one_in_mpi_h() {
    if let Ok(library) = std::env::var(LIBRARY_VARIABLE) {
        let expected = read_header_constants(library);
        load_library(false).unwrap();
        return assert_eq!(list_abi_constants(), expected);
    }
    for mpi in jitter_tests::list_selected_mpis() {
        let library = mpi.compile_source(
            "tests/programs/abi_constants.c",
            "constants.so",
            &["-shared", "-fPIC"],
        );
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg("every_constant").env(LIBRARY_VARIABLE, library).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("ok. 1 passed"), "{}: {report}", mpi.name);
    }
}

fn read_header_constants(library: String) -> Vec<isize> {
    type WriteConstants = extern "C" fn(*mut isize) -> usize;
    let mut constants = [0_isize; 64];
    // SAFETY: the library is the test's own, and its function writes fewer than 64 words.
    let count = unsafe {
        let library = libc::dlopen(CString::new(library).unwrap().as_ptr(), libc::RTLD_NOW);
        let function = libc::dlsym(library, c"constants".as_ptr());
        std::mem::transmute::<*mut libc::c_void, WriteConstants>(function)(constants.as_mut_ptr())
    };
    constants[..count].to_vec()
}

/// In the order of `abi_constants.c`.
fn list_abi_constants() -> Vec<isize> {
    let abi = get_abi();
    let mut constants = vec![abi.handle_size; 3];
    constants.push(abi.status_size);
    constants.extend([0, 4, 8].map(|offset| abi.status_source_offset + offset));
    constants.extend([size_of::<i64>(), abi.status_ignore, abi.status_ignore, abi.in_place]);
    let wildcards = [abi.any_source, abi.any_tag, abi.proc_null, UNDEFINED];
    let codes = [abi.thread_multiple, abi.err_in_status, abi.err_pending, abi.mode_rdonly];
    constants.extend([wildcards, codes].concat().into_iter().map(|value| value as usize));
    constants.extend([abi.comm_world, abi.comm_self, abi.comm_null].map(Handle::to_raw));
    constants.push(abi.request_null.to_raw());
    constants.extend([abi.datatype_null, abi.packed, abi.int].map(Handle::to_raw));
    constants.extend(abi.operations.map(Handle::to_raw));
    constants.into_iter().map(usize::cast_signed).collect()
}

#[test]
fn every_standard_function_is_intercepted_or_known_to_be_local() {
    for mpi in jitter_tests::list_selected_mpis() {
        let output = Command::new("nm").args(["-D", "--defined-only"]).arg(&mpi.library).output();
        let symbols = String::from_utf8(output.unwrap().stdout).unwrap();
        let names = symbols.split_whitespace().filter_map(|word| word.strip_prefix('P'));
        let names: Vec<&str> = names.filter(|name| name.starts_with("MPI_")).collect();
        let unknown: Vec<_> = names.iter().filter(|name| !is_known_function(name)).collect();
        assert!(names.len() > 400 && unknown.is_empty(), "{}: {unknown:?}", mpi.name);
    }
}
