//! Finds imports of MPI functions that the layer knows nothing about.
//!
//! Such a function may block, take a request, or be called from any thread. Every other export of
//! an MPI is either intercepted or listed here as safe to pass through.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::call::Call;
use crate::elf::SymbolTable;
use crate::process::{Process, add_interface_prefix};

/// Families of functions that neither wait for another rank nor take a point-to-point request.
const LOCAL_PREFIXES: &str = "MPI_T_ MPI_Type_ MPI_Group_ MPI_Info_ MPI_Status_ MPI_Errhandler_ \
    MPI_Op_ MPI_Abi_ MPI_Add_error_ MPI_Remove_error_ MPI_Error_ MPI_Aint_ MPI_Attr_ MPI_Keyval_ \
    MPI_Get_ MPI_Pack MPI_Unpack MPI_Cart MPI_Graph MPI_Dist_graph_neighbors MPI_Grequest_ \
    MPI_Comm_get_ MPI_File_get_ MPI_Win_get_ MPI_Session_get_ MPI_Session_set_ MPIX_Query_ \
    MPIX_Type_ MPIX_Info_ MPIX_Op_ MPIX_Grequest_ MPIX_Delete_error_ MPIX_Comm_failure_";
const LOCAL_SUFFIXES: &str = "_c2f _f2c _toint _fromint _errhandler _errhandler_x _keyval _attr \
    _set_name _attach_buffer _iflush_buffer";
/// The other functions that are safe. Those that start an operation return a request of the MPI's
/// own, which the layer passes on unchanged.
const LOCAL_NAMES: &str = "MPI_Address MPI_Alloc_mem MPI_Free_mem MPI_Buffer_attach \
    MPI_Buffer_iflush MPI_Open_port MPI_Close_port MPI_Publish_name MPI_Unpublish_name \
    MPI_Comm_compare MPI_Comm_remote_size MPI_Dims_create MPI_Topo_test MPI_Finalized MPI_Initialized \
    MPI_Is_thread_main MPI_File_delete MPI_File_seek MPI_File_read MPI_File_read_at \
    MPI_File_write MPI_File_write_at MPI_File_iread MPI_File_iread_at MPI_File_iwrite \
    MPI_File_iwrite_at MPI_Register_datarep MPI_Mrecv MPI_Psend_init MPI_Precv_init MPI_Win_attach \
    MPI_Win_detach MPI_Win_post MPI_Win_shared_query MPI_Wtime MPI_Wtick MPIX_GPU_query_support \
    MPIX_Comm_is_revoked MPIX_Comm_get_failed MPIX_Comm_ack_failed MPIX_Comm_iagree \
    MPIX_Comm_ishrink MPIX_Comm_test_threadcomm";

/// Whether the layer intercepts the function `name`, or can safely leave it alone.
pub fn is_known_function(name: &str) -> bool {
    static EXACT_NAMES: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| Call::NAMES.iter().copied().chain(LOCAL_NAMES.split(' ')).collect());
    let name = name.strip_suffix("_c").unwrap_or(name);
    // Open MPI 4 has the persistent collectives as extensions.
    let is_persistent_collective =
        || name.ends_with("_init") && EXACT_NAMES.contains(&*name.replacen("MPIX_", "MPI_", 1));
    EXACT_NAMES.contains(name)
        || LOCAL_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
        || LOCAL_SUFFIXES.split(' ').any(|suffix| name.ends_with(suffix))
        || is_persistent_collective()
}

/// The C name of an imported C or Fortran function, if it has an MPI prefix.
fn to_c_name(import: &str) -> Option<String> {
    if import.starts_with("MPI_") || import.starts_with("MPIX_") {
        return Some(import.into());
    }
    let (prefix, rest) =
        import.split_once('_').filter(|split| matches!(split.0, "mpi" | "mpix"))?;
    let rest = rest.trim_end_matches('_').trim_end_matches("_large");
    let rest = rest.trim_end_matches("_f08ts").trim_end_matches("_f08");
    let (initial, rest) = rest.split_at_checked(1)?;
    Some(format!("{}_{}{rest}", prefix.to_uppercase(), initial.to_uppercase()))
}

/// The C name of each import of `object` that has an MPI prefix.
pub fn list_imported_calls(object: &SymbolTable) -> Vec<String> {
    object.list_imports(b"Mm").filter_map(|import| to_c_name(import.name)).collect()
}

/// Whether `name` is an MPI function of `process` that the layer does not know.
pub fn is_unknown_function(process: &Process, name: &str) -> bool {
    let mpi = process.get_mpi();
    // A library of extensions bypasses the layer if it calls the profiling names.
    let bypasses_layer = |library: &SymbolTable| {
        std::ptr::eq(library, mpi)
            || library.list_imports(b"P").any(|import| import.name[1..].starts_with("MPI_"))
    };
    // Constants have no profiling name, and neither have some extensions.
    let is_extension =
        name.strip_prefix("MPIX_").is_some_and(|rest| rest.contains(char::is_lowercase));
    let find_definer =
        || process.objects.iter().find(|library| library.find_symbol(name).is_some());
    !is_known_function(name)
        && (mpi.find_symbol(&add_interface_prefix('P', name)).is_some()
            || (is_extension && find_definer().is_some_and(bypasses_layer)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fortran_names_map_to_c_names() {
        for import in ["mpix_stream_send_", "mpix_stream_send_f08ts_", "MPIX_Stream_send"] {
            assert_eq!(to_c_name(import).as_deref(), Some("MPIX_Stream_send"));
        }
        assert_eq!(to_c_name("malloc"), None);
    }

    #[test]
    fn extensions_that_take_requests_or_communicate_are_unknown() {
        for name in ["MPIX_Wait_enqueue", "MPIX_Threadcomm_init", "MPIX_Get_notify", "MPI_Future"] {
            assert!(!is_known_function(name), "{name}");
        }
    }
}
