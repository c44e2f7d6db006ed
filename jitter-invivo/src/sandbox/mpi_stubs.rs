//! Replaces the intercepted MPI functions in a sandbox. The others only query local state, or are
//! contained by the rest of the isolation.

use jitter_mpi_sys::{Call, Route, get_library};

use super::guarded_call::interrupt_call;
use super::outcome::Interruption;

pub fn install_stubs(redirect_call: fn(Call, usize)) {
    for &call in Call::INTERCEPTED {
        let address = match call {
            Call::Comm_create_errhandler | Call::Errhandler_create => {
                get_library().get_address(Route::NextTool, call).unwrap_or(0)
            }
            Call::Pcontrol | Call::Comm_set_errhandler | Call::Errhandler_set | Call::Type_free => {
                return_success as *const () as usize
            }
            Call::Abort => intercept_abort as *const () as usize,
            _ => intercept_communication as *const () as usize,
        };
        redirect_call(call, address);
    }
}

extern "C" fn return_success() -> i32 {
    0
}

extern "C" fn intercept_abort() -> i32 {
    interrupt_call(Interruption::MpiAbort)
}

extern "C" fn intercept_communication() -> i32 {
    interrupt_call(Interruption::MpiCommunication)
}
