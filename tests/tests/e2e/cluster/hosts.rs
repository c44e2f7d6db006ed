//! Three hosts made of namespaces, which share the file system. Every launcher communicates over
//! TCP, and so does every MPI except Debian's MPICH.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use jitter_tests::{Program, path_to_string, source_path};

use crate::support::{CommandOutput, TestContext, build_jitter_command, jitter_path};

const UNSHARE_OPTIONS: [&str; 7] =
    ["--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--uts", "--mount"];

const HOST_VARIABLES: [(&str, &str); 15] = [
    ("OMPI_MCA_plm_rsh_agent", "/run/ssh"),
    ("PRTE_MCA_plm_ssh_agent", "/run/ssh"),
    // Each host would bind its ranks as if no other host used the same cores.
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    // Debian disables the only one-sided component that works over TCP.
    ("OMPI_MCA_osc", "^ucx"),
    ("HYDRA_LAUNCHER", "rsh"),
    ("HYDRA_LAUNCHER_EXEC", "/run/ssh"),
    ("I_MPI_HYDRA_BOOTSTRAP", "rsh"),
    ("I_MPI_HYDRA_BOOTSTRAP_EXEC", "/run/ssh"),
    // MPICH 4.0 hangs in MPI_Finalize over UCX's TCP, with or without jitter.
    ("UCX_TLS", "sysv,self"),
    ("FI_PROVIDER", "tcp"),
    ("I_MPI_FABRICS", "shm:ofi"),
    ("TMPDIR", "/run/tmp"),
    ("SLURM_CONF", "/run/slurm.conf"),
];

/// Dropping it terminates every process on the hosts.
pub struct Hosts<'a> {
    pub context: &'a TestContext,
    init_process: Child,
}

impl<'a> Hosts<'a> {
    /// Needs [`Requirement::Namespaces`](crate::support::Requirement::Namespaces).
    pub fn start(context: &'a TestContext) -> Self {
        let mut init_process = Command::new("unshare")
            .args(UNSHARE_OPTIONS)
            .args(["bash", &source_path("tests/cluster/hosts.sh")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(init_process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n", "hosts.sh failed");
        Self { context, init_process }
    }

    /// Also starts Slurm, with four processors on each host.
    pub fn start_with_slurm(context: &'a TestContext) -> Self {
        let hosts = Self::start(context);
        hosts.run_command(&["bash", &source_path("tests/cluster/slurm.sh")]).assert_exit_code(0);
        hosts
    }

    /// Runs `command_line` on node1.
    #[track_caller]
    pub fn run_command(&self, command_line: &[impl AsRef<str>]) -> CommandOutput {
        let network_module = if self.context.mpi.name == "mpich4" { "ucx" } else { "ofi" };
        let extra_variables =
            [("MPIR_CVAR_CH4_NETMOD", network_module), ("JITTER", &jitter_path())];
        let process_id = self.init_process.id().to_string();
        let pid_option = format!("--pid=/proc/{process_id}/ns/pid_for_children");
        let directory = path_to_string(self.context.directory());
        let mut arguments = vec![
            "nsenter",
            "-t",
            &process_id,
            "-m",
            "-n",
            "-u",
            &pid_option,
            "env",
            "-C",
            &directory,
        ];
        arguments.extend(command_line.iter().map(AsRef::as_ref));
        self.context
            .run_with_environment(&[&HOST_VARIABLES[..], &extra_variables].concat(), &arguments)
    }

    /// Runs the Bash `script` on node1. `$JITTER` is the command's path.
    #[track_caller]
    pub fn run_script(&self, script: &str, arguments: &[String]) -> CommandOutput {
        self.run_command(&[&["bash", "-ec", script, "bash"].map(String::from), arguments].concat())
    }

    /// Runs `jitter ARGUMENTS -- LAUNCH_COMMAND` on node1.
    #[track_caller]
    pub fn run_jitter(&self, arguments: &[&str], launch_command: &[String]) -> CommandOutput {
        self.run_command(&build_jitter_command(arguments, launch_command))
    }

    /// The launch command that maps `program`'s ranks round-robin to node2, node3 and node1.
    pub fn distribute_ranks(&self, program: &Program) -> Vec<String> {
        let mapping_options: &[&str] = if self.context.mpi.is_open_mpi() {
            &["-H", "node2:99,node3:99,node1:99", "--map-by", "node"]
        } else {
            &["-hosts", "node2,node3,node1", "-ppn", "1"]
        };
        program.with_wrapper(mapping_options).launch_command()
    }
}

impl Drop for Hosts<'_> {
    fn drop(&mut self) {
        // `wait` closes the process's stdin, on which it exits.
        let _ = self.init_process.wait();
    }
}
