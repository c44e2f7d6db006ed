//! The checks of `jitter doctor`, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jitter_analysis::search::Schedule;
use jitter_config::{Config, Seed};
use tempfile::TempDir;

use super::error::DoctorError;
use super::launcher::MpiLauncher;
use super::mpi_library::MpiLibrary;
use super::probe::{RankProblem, RankReport, parse_reports};
use super::program::Program;
use crate::console::print_stdout;
use crate::executor::local::LocalRunner;
use crate::executor::{LaunchOptions, LaunchRequest, LaunchRunner, Timeout};
use crate::exit_status;
use crate::library::find_library;
use crate::process::{CtrlCAction, StdioMode, install_signal_handlers, is_interrupted};
use crate::storage::{self, CommandSpec, Launch, OutputStream};
use crate::termination::Termination;
use crate::text::{format_count, quote_command, sanitize_text};

const PROBE_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_LAUNCHERS: [&str; 3] = ["mpirun", "mpiexec", "srun"];
const MAX_NAMED_HOSTS: usize = 8;

fn print_row(label: &str, text: impl std::fmt::Display) {
    print_stdout(&sanitize_text(&format!("{label:9} {text}")));
}

/// Checks the launcher command `argv`, which may be empty or end with a program. Returns the exit
/// status.
pub fn run_checks(argv: &[String]) -> Result<u8> {
    print_row(
        "jitter",
        format_args!("{}, {}", env!("CARGO_PKG_VERSION"), find_library()?.display()),
    );
    let launcher = match argv.first() {
        Some(name) => {
            MpiLauncher::from_name(name).context(DoctorError::LauncherNotFound(name.clone()))
        }
        None => DEFAULT_LAUNCHERS
            .into_iter()
            .find_map(MpiLauncher::from_name)
            .context(DoctorError::NoLauncher),
    }?;
    install_signal_handlers(CtrlCAction::Interrupt)?;
    let (program, reports) = find_program(argv)?.unzip();
    if program.as_ref().is_none_or(|program| program.argument_index > 0) {
        print_row("launcher", &launcher);
    }
    let mut libraries = Vec::new();
    if let Some(program) = &program {
        print_row("program", program.path.display());
        program.check_preloadable()?;
        libraries = program.list_tools();
        libraries.iter().for_each(|tool| print_row("tool", tool.display()));
    }
    let mpi_path = check_mpi(&launcher, program.as_ref())?;
    if argv.is_empty() {
        print_row("ranks", "not tried; name a launcher, as in: jitter doctor -- mpirun -n 2");
        return Ok(if mpi_path.is_some() { exit_status::CLEAN } else { exit_status::UNTESTED });
    }

    let launcher_argv = &argv[..program.map_or(argv.len(), |program| program.argument_index)];
    let reports = reports.map_or_else(|| collect_reports(launcher_argv), Ok)?;
    check_reports(&reports)?;
    if let Some(mpi_path) = mpi_path {
        libraries.push(mpi_path);
        check_initialization(launcher_argv, &libraries, reports.len())?;
    }
    Ok(exit_status::CLEAN)
}

/// The argument of `argv` at which the launcher starts the probe, with the ranks' reports.
fn find_program(argv: &[String]) -> Result<Option<(Program, Vec<RankReport>)>> {
    for candidate in Program::list_candidates(argv) {
        match collect_reports(&argv[..candidate.argument_index]) {
            Ok(reports) => return Ok(Some((candidate, reports))),
            Err(error) if candidate.is_mpi_program() || is_interrupted() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(None)
}

/// Prints the version and the ABI of the MPI library, and returns its path if it was found.
fn check_mpi(launcher: &MpiLauncher, program: Option<&Program>) -> Result<Option<PathBuf>> {
    let candidates = match program.and_then(Program::get_mpi_library) {
        Some(path) => vec![path.into()],
        None => launcher.list_library_candidates(),
    };
    let Some(mpi) = candidates.iter().find_map(|path| MpiLibrary::open(path).ok()) else {
        print_row("MPI", "not found; name an MPI program after the launcher");
        return Ok(None);
    };
    print_row("MPI", format_args!("{} ({})", mpi.get_version(), mpi.path.display()));
    print_row("ABI", mpi.get_abi_name().context(DoctorError::UnknownAbi)?);
    Ok(Some(mpi.path))
}

/// Launches `jitter probe LIBRARIES` with `launcher_argv`. Returns the directory of the launch.
fn launch_probe(launcher_argv: &[String], libraries: &[PathBuf]) -> Result<TempDir> {
    let working_directory = std::env::current_dir()?;
    let executable = std::env::current_exe()?;
    let mut argv = launcher_argv.to_vec();
    argv.extend([executable.to_string_lossy().into(), "probe".into()]);
    argv.extend(libraries.iter().map(|library| library.to_string_lossy().into()));
    let directory = storage::create_scratch_directory(&working_directory)?;
    let mut options =
        LaunchOptions::new(CommandSpec::new(argv, working_directory), StdioMode::Detached)?;
    options.timeout = Timeout::Fixed(PROBE_TIMEOUT);
    let request = LaunchRequest {
        options: &options,
        directory: directory.path(),
        config: &Config { seed: Some(Seed(0)), ..Config::default() },
        schedule: &Schedule::new(),
    };
    let termination = LocalRunner.run_launch(request, &|| false)?.termination;
    ensure!(
        termination == Termination::SUCCESS,
        DoctorError::ProbeFailed {
            command: quote_command(&options.command.argv),
            termination,
            executable,
            stderr_tail: storage::read_stream_tail(directory.path(), OutputStream::Stderr),
        }
    );
    Ok(directory)
}

/// The report of each rank that `launcher_argv` starts.
fn collect_reports(launcher_argv: &[String]) -> Result<Vec<RankReport>> {
    let directory = launch_probe(launcher_argv, &[])?;
    let reports = parse_reports(&std::fs::read(OutputStream::Stdout.get_path(directory.path()))?);
    ensure!(!reports.is_empty(), DoctorError::NoRanks);
    Ok(reports)
}

/// Checks that each rank has the library and the config.
fn check_reports(reports: &[RankReport]) -> Result<()> {
    let mut hosts_by_problem = BTreeMap::<&RankProblem, Vec<&str>>::new();
    for RankReport { host, problem } in reports {
        if let Some(problem) = problem {
            hosts_by_problem.entry(problem).or_default().push(host);
        }
    }
    let describe_problem = |(problem, hosts): (&RankProblem, Vec<&str>)| {
        let rank_count = hosts.len();
        let hosts: Vec<&str> =
            BTreeSet::from_iter(hosts).into_iter().take(MAX_NAMED_HOSTS).collect();
        sanitize_text(&format!(
            "{rank_count} of {} ranks (on {}): {problem}",
            reports.len(),
            hosts.join(", ")
        ))
    };
    let problems: Vec<String> = hosts_by_problem.into_iter().map(describe_problem).collect();
    ensure!(problems.is_empty(), DoctorError::RankProblems(problems));
    let host_count = reports.iter().map(|report| &report.host).collect::<BTreeSet<_>>().len();
    let ranks = format_count(reports.len(), "rank");
    let hosts = format_count(host_count, "host");
    print_row("ranks", format_args!("the layer reaches every rank: {ranks} on {hosts}"));
    Ok(())
}

/// Checks that `rank_count` ranks initialize as one job, and that each writes a trace.
fn check_initialization(
    launcher_argv: &[String],
    libraries: &[PathBuf],
    rank_count: usize,
) -> Result<()> {
    let directory = launch_probe(launcher_argv, libraries)?;
    let executions = Launch::load(directory.path())?.executions;
    ensure!(
        matches!(&*executions, [execution] if execution.ranks.len() == rank_count),
        DoctorError::LauncherMismatch { rank_count, job_count: executions.len() }
    );
    print_row("start", "MPI_Init ran under the layer, and every rank's trace arrived");
    Ok(())
}
