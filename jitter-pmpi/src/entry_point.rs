//! The calling convention between an exported stub and a Rust function.
//!
//! MPI passes only integers and pointers, so a stub is free to pass the return address, the stack
//! pointer and the index of the call in the first three floating-point registers.

/// The address of a function that a stub can jump to. It calls `$wrapper` with the `RawCall` of the
/// function that `$get_call` returns for the stub's index.
macro_rules! entry_point {
    ($get_call:expr, $wrapper:expr) => {
        std::cfg_select! {
            target_arch = "x86_64" => {
                crate::entry_point::entry_point!(@[a b c d e f] $get_call, $wrapper)
            }
            target_arch = "aarch64" => {
                crate::entry_point::entry_point!(@[a b c d e f g h] $get_call, $wrapper)
            }
        }
    };
    (@[$($register:ident)*] $get_call:expr, $wrapper:expr) => {{
        // `C-unwind` lets a C++ error handler throw through the layer. A panic never gets this far,
        // because the panic hook ends the process.
        #[allow(unsafe_code, clippy::too_many_arguments, clippy::redundant_closure_call)]
        unsafe extern "C-unwind" fn enter(
            return_address: f64,
            stack_pointer: f64,
            call_index: f64,
            $($register: usize),*
        ) -> i32 {
            let caller = jitter_mpi_sys::Caller {
                call: ($get_call)(call_index.to_bits() as usize),
                return_address: return_address.to_bits() as usize,
                stack_pointer: stack_pointer.to_bits() as usize,
            };
            let arguments = {
                // SAFETY: only a stub jumps here, with the arguments of the program's call.
                unsafe { jitter_mpi_sys::RegisterArguments::new(caller, [$($register),*]) }
            };
            jitter_mpi_sys::to_return_value($wrapper(&arguments.load_stack_arguments()))
        }
        enter as *mut ()
    }};
}
pub(crate) use entry_point;
