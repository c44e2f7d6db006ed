//! `JITTER_ASSERT`.

use jitter_mpi_sys::os;

use crate::context::is_forked_process;
use crate::findings::{self, FailureSite};
use crate::sandbox;

/// Reports that `condition` is false. `source_line` is a file name and a line number.
pub fn report_assertion(
    condition: &str,
    source_line: Option<(&str, usize)>,
    locate: impl FnOnce() -> Option<FailureSite>,
) {
    let position = source_line.map_or_default(|(file, line)| format!(" at {file}:{line}"));
    let message = format!("the assertion `{condition}`{position} is false");
    if sandbox::is_inside() {
        sandbox::fail_assertion(message);
    }
    let check_name = format!("assertion: {condition}{position}");
    if is_forked_process() {
        // Another thread may have held any lock when the program forked.
        os::log_line(format_args!("check: in a child process: {message}"));
    } else if !findings::has_failed(&check_name) {
        findings::report_failure(&check_name, message, locate().as_ref());
    }
}
