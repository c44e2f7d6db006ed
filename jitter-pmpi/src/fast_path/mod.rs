//! Entry points for the core's fast path. Each call has its own copy of a wrapper, in which the
//! function is a constant, so that the compiler keeps the arguments in registers.

mod messages;
mod polls;

use jitter_core::fast_path::FastPathMode;
use jitter_mpi_sys::Call;
use jitter_trace::RankHeader;

use crate::entry_point::entry_point;
use crate::redirection::redirect_to_fast_path;

macro_rules! install_wrapper {
    ($wrapper:path: $($call:ident)*) => {$(
        redirect_to_fast_path(Call::$call, entry_point!(|_| Call::$call, $wrapper) as usize);
    )*};
}

pub fn install_fast_path(mode: FastPathMode, header: &'static RankHeader) {
    polls::set_header(header);
    install_wrapper!(polls::test_requests: Test Testall Testany Testsome);
    install_wrapper!(polls::probe_nonblocking: Iprobe Improbe);
    match mode {
        FastPathMode::PollsOnly => {}
        FastPathMode::Recording => {
            install_wrapper!(messages::record_recv: Recv);
            install_wrapper!(messages::record_sendrecv: Sendrecv);
            install_wrapper!(messages::record_irecv: Irecv);
            install_wrapper!(messages::record_wait: Wait Waitall);
        }
        FastPathMode::Sampling => {
            install_wrapper!(messages::sample_blocking_transfer: Send Recv Sendrecv);
            install_wrapper!(messages::sample_start: Isend Irecv);
            install_wrapper!(messages::sample_wait: Wait Waitall);
        }
    }
}
