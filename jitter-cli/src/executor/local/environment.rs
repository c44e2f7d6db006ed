//! Passes the library and its config to the ranks.
//!
//! Hydra and `srun` forward the whole environment by default. Open MPI forwards to other nodes only
//! the variables named `OMPI_*`, and those that the user lists.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use jitter_config::{CONFIG_VAR, FORWARDED_CONFIG_VAR, SEED_VAR};

use crate::executor::options::LaunchOptions;
use crate::process::StdioMode;

const PRELOAD_VAR: &str = "LD_PRELOAD";
const ASAN_VAR: &str = "ASAN_OPTIONS";
/// AddressSanitizer rejects any preload ahead of itself, although this one replaces no allocator.
const ASAN_OPTION: &str = "verify_asan_link_order=0";
const SLURM_EXPORT_VAR: &str = "SLURM_EXPORT_ENV";
/// By default, Open MPI waits a second or two before it reports a failed job.
const KILL_TIMEOUT_VAR: &str = "OMPI_MCA_odls_base_sigkill_timeout";
/// The variables that name the node daemons of Open MPI 4 and 5, and their defaults.
const LAUNCH_AGENTS: [(&str, &str); 2] =
    [("OMPI_MCA_orte_launch_agent", "orted"), ("PRTE_MCA_prte_launch_agent", "prted")];

#[derive(Debug, thiserror::Error)]
#[error("the command is empty")]
struct EmptyCommandError;

/// The user's command, set up so that its ranks read the config at `config_path`.
pub fn build_command(options: &LaunchOptions, config_path: &Path) -> Result<Command> {
    let (program, arguments) = options.command.argv.split_first().context(EmptyCommandError)?;
    let mut command = Command::new(program);
    command.current_dir(&options.command.working_directory).env(CONFIG_VAR, config_path);
    let preload_entry =
        options.library.as_deref().map(|library| add_preload(&mut command, library));
    let variable_names: Vec<_> =
        command.get_envs().map(|(name, _)| name.to_string_lossy()).collect();
    let rewriter = ArgumentRewriter { variable_names: variable_names.join(","), preload_entry };

    command.args(rewriter.rewrite_arguments(program, arguments));
    if let Ok(export_list) = std::env::var(SLURM_EXPORT_VAR) {
        command.env(SLURM_EXPORT_VAR, rewriter.rewrite_export_list(&export_list));
    }
    if let Some(library) = &options.library {
        wrap_launch_agents(&mut command, library);
    }
    command.env(FORWARDED_CONFIG_VAR, config_path).env_remove(SEED_VAR);
    if options.stdio_mode == StdioMode::Detached && !is_set(KILL_TIMEOUT_VAR) {
        command.env(KILL_TIMEOUT_VAR, "0");
    }
    Ok(command)
}

/// Lets concurrent job steps share a Slurm allocation. By default the first `srun` takes all of it.
pub fn share_allocation(command: &mut Command) {
    if is_set("SLURM_JOB_ID") && !is_set("SLURM_EXACT") && !is_set("SLURM_OVERLAP") {
        command.env("SLURM_EXACT", "1");
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}

/// Prepends `entry` to the colon-separated list in `variable`.
fn prepend_entry(command: &mut Command, variable: &str, entry: impl AsRef<OsStr>) {
    let mut value = OsString::from(&entry);
    if let Some(inherited) = std::env::var_os(variable).filter(|inherited| !inherited.is_empty()) {
        value.push(":");
        value.push(inherited);
    }
    command.env(variable, value);
}

/// Preloads `library`, and returns its entry in `LD_PRELOAD`.
fn add_preload(command: &mut Command, library: &Path) -> String {
    let entry = match (library.parent(), library.file_name()) {
        // The loader splits LD_PRELOAD at spaces, but not the search path.
        (Some(directory), Some(file_name)) if directory.to_string_lossy().contains(' ') => {
            prepend_entry(command, "LD_LIBRARY_PATH", directory);
            file_name
        }
        _ => library.as_os_str(),
    };
    prepend_entry(command, PRELOAD_VAR, entry);
    prepend_entry(command, ASAN_VAR, ASAN_OPTION);
    entry.to_string_lossy().into()
}

/// Preloads `library` into Open MPI's node daemons, from which the ranks inherit it. Open MPI's own
/// variable list is no alternative: it makes a user's `-x` an error.
fn wrap_launch_agents(command: &mut Command, library: &Path) {
    // The agent's command may or may not pass through a shell, so it cannot be quoted.
    let is_shell_safe =
        |character: char| character.is_alphanumeric() || "/._+-@".contains(character);
    let Some(path) = library.to_str().filter(|path| path.chars().all(is_shell_safe)) else {
        return;
    };
    for (variable, default_agent) in LAUNCH_AGENTS {
        let agent = std::env::var(variable).unwrap_or(default_agent.into());
        command.env(variable, format!("env {PRELOAD_VAR}={path} {ASAN_VAR}={ASAN_OPTION} {agent}"));
    }
}

/// Rewrites the launcher arguments that would replace or drop jitter's variables.
struct ArgumentRewriter {
    /// The variables that must reach the ranks, separated by commas.
    variable_names: String,
    /// The library's entry in `LD_PRELOAD`.
    preload_entry: Option<String>,
}

impl ArgumentRewriter {
    /// Prepends the library to `libraries`. An empty list is deliberate, and stays empty.
    fn rewrite_preload_list(&self, libraries: &str) -> String {
        match &self.preload_entry {
            Some(entry) if !libraries.is_empty() && !libraries.contains("libjitter") => {
                format!("{entry}:{libraries}")
            }
            _ => libraries.into(),
        }
    }

    /// Adds the library to `argument` if that assigns `LD_PRELOAD`.
    fn rewrite_assignment(&self, argument: &str) -> String {
        match argument.split_once('=') {
            Some((PRELOAD_VAR, libraries)) => {
                format!("{PRELOAD_VAR}={}", self.rewrite_preload_list(libraries))
            }
            _ => argument.into(),
        }
    }

    /// Adds jitter's variables, and no others, to a value of `srun --export`.
    fn rewrite_export_list(&self, export_list: &str) -> String {
        let mut items: Vec<String> =
            export_list.split(',').map(|item| self.rewrite_assignment(item)).collect();
        if !items.iter().any(|item| item.eq_ignore_ascii_case("ALL")) {
            items.retain(|item| !item.eq_ignore_ascii_case("NONE") && !item.is_empty());
            // Of two items for one variable, the later one applies.
            items.insert(0, self.variable_names.clone());
        }
        items.join(",")
    }

    fn rewrite_arguments(&self, program: &str, arguments: &[String]) -> Vec<String> {
        let is_srun = Path::new(program).ends_with("srun");
        let rewrite_argument = |(index, argument): (usize, &String)| {
            let get_preceding =
                |distance| index.checked_sub(distance).map_or("", |index| &arguments[index]);
            match (get_preceding(2), get_preceding(1), argument.strip_prefix("--export=")) {
                ("-genv" | "-env", PRELOAD_VAR, _) => self.rewrite_preload_list(argument),
                (_, "-genvlist" | "-envlist", _) => format!("{argument},{}", self.variable_names),
                (_, "--export", _) if is_srun => self.rewrite_export_list(argument),
                (_, _, Some(list)) if is_srun => {
                    format!("--export={}", self.rewrite_export_list(list))
                }
                _ => self.rewrite_assignment(argument),
            }
        };
        arguments.iter().enumerate().map(rewrite_argument).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_arguments_that_would_drop_the_library_are_rewritten() {
        let rewriter =
            ArgumentRewriter { variable_names: "A,B".into(), preload_entry: Some("/j.so".into()) };
        for (command, expected) in [
            ("mpirun -x LD_PRELOAD=t.so -x C app", "-x LD_PRELOAD=/j.so:t.so -x C app"),
            ("mpirun -genv LD_PRELOAD t.so app", "-genv LD_PRELOAD /j.so:t.so app"),
            ("mpirun -x LD_PRELOAD app", "-x LD_PRELOAD app"),
            ("mpirun -genvlist C app", "-genvlist C,A,B app"),
            ("mpirun app --export=NONE", "app --export=NONE"),
            ("srun --export=NONE app", "--export=A,B app"),
            ("srun --export ALL,LD_PRELOAD=t.so app", "--export ALL,LD_PRELOAD=/j.so:t.so app"),
            ("env LD_PRELOAD= app", "LD_PRELOAD= app"),
        ] {
            let argv: Vec<String> = command.split(' ').map(Into::into).collect();
            assert_eq!(rewriter.rewrite_arguments(&argv[0], &argv[1..]).join(" "), expected);
        }
    }
}
