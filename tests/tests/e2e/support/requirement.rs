//! Privileges and optional software without which a test is reported as ignored.
//!
//! Packages that `make tools` installs are not listed: a test fails if one is missing.

use std::process::Command;
use std::sync::LazyLock;

use jitter_tests::Mpi;

#[derive(Clone, Copy)]
pub enum Requirement {
    /// The privilege to create PID, network, UTS and mount namespaces.
    Namespaces,
    /// The privilege to mount a tmpfs in a user namespace.
    Mounts,
    /// A PnMPI 1.9 in `PNMPI_PREFIX`.
    Pnmpi,
    /// The test's MPI, where that is one that Debian lacks.
    OptionalMpi,
}

static CAN_CREATE_NAMESPACES: LazyLock<bool> =
    LazyLock::new(|| can_unshare("--pid --fork --mount-proc --net --uts --mount true"));
static CAN_MOUNT: LazyLock<bool> =
    LazyLock::new(|| can_unshare("--map-root-user --mount mount -t tmpfs none /tmp"));

fn can_unshare(arguments: &str) -> bool {
    let output = Command::new("unshare").args(arguments.split(' ')).output();
    output.is_ok_and(|output| output.status.success())
}

impl Requirement {
    /// Returns `None` if the requirement is met for a test on `mpi`.
    pub fn get_skip_reason(self, mpi: &Mpi) -> Option<&'static str> {
        let (is_met, reason) = match self {
            Self::Namespaces => (*CAN_CREATE_NAMESPACES, "creating namespaces needs root"),
            Self::Mounts => (*CAN_MOUNT, "no privilege to mount a tmpfs"),
            Self::Pnmpi => (std::env::var_os("PNMPI_PREFIX").is_some(), "PNMPI_PREFIX is not set"),
            Self::OptionalMpi => (mpi.is_installed(), "`make verdicts` installs this MPI"),
        };
        (!is_met).then_some(reason)
    }
}
