//! How a call can end other than with success.

use crate::backend::ErrorCode;

/// Why a function has not completed the program's call successfully.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallError {
    /// The call is left to the MPI, in which it cannot block or need not be observed: its peer is
    /// `MPI_PROC_NULL`, for example, or the MPI will refuse its arguments.
    Declined,
    /// The call is on a foreign communicator.
    ForeignCommunicator,
    /// The call has been made, and has returned this error.
    Mpi(ErrorCode),
}

impl From<ErrorCode> for CallError {
    #[inline]
    fn from(code: ErrorCode) -> Self {
        Self::Mpi(code)
    }
}

/// The result of a function that handles a call of the program.
pub type CallResult<T = ()> = Result<T, CallError>;
