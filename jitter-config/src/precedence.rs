//! The precedence of command-line options, environment variables, PnMPI arguments and the file.
//!
//! | | Highest to lowest |
//! |---|---|
//! | File | `--config`, `JITTER_CONFIG`, `OMPI_JITTER_CONFIG` (ranks only), PnMPI's `config`, `./jitter.toml` |
//! | Seed | `--seed`, `JITTER_SEED`, the seed in a file that the environment names, PnMPI's `seed`, the seed in any other file |
//!
//! The environment overrides PnMPI's arguments, so that the `jitter` command can control a tool
//! stack.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::{ConfigError, ErrorKind};
use crate::schema::Config;
use crate::values::Seed;

/// The variable that names the config file.
pub const CONFIG_VAR: &str = "JITTER_CONFIG";
/// Replaces [`CONFIG_VAR`] on other nodes, to which Open MPI forwards only `OMPI_*` variables.
pub const FORWARDED_CONFIG_VAR: &str = "OMPI_JITTER_CONFIG";
/// The variable that overrides the seed.
pub const SEED_VAR: &str = "JITTER_SEED";

/// Parses a seed. Errors give `origin`, a variable or a PnMPI argument, as the location.
fn parse_seed(origin: &str, text: &str) -> Result<Seed, ConfigError> {
    text.parse().map_err(|message| ConfigError::new(origin, ErrorKind::InvalidValue(message)))
}

/// The config path that the environment gives to a rank.
pub fn get_rank_config_path() -> Option<PathBuf> {
    get_variable(CONFIG_VAR).or_else(|| get_variable(FORWARDED_CONFIG_VAR)).map(PathBuf::from)
}

/// An empty variable counts as unset.
fn get_variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Every source of the config path and of the seed.
#[derive(Default)]
struct Sources<'a> {
    option_path: Option<&'a Path>,
    option_seed: Option<Seed>,
    environment_path: Option<PathBuf>,
    environment_seed: Option<OsString>,
    pnmpi_path: Option<&'a Path>,
    pnmpi_seed: Option<&'a str>,
}

impl Sources<'_> {
    fn resolve_config(self) -> Result<Config, ConfigError> {
        let explicit_path = self.option_path.or(self.environment_path.as_deref());
        let mut config = Config::load(explicit_path.or(self.pnmpi_path))?;
        if let Some(text) = &self.environment_seed {
            config.seed = Some(parse_seed(SEED_VAR, &text.to_string_lossy())?);
        } else if let Some(text) = self.pnmpi_seed
            && (explicit_path.is_none() || config.seed.is_none())
        {
            config.seed = Some(parse_seed("PnMPI's `argument seed`", text)?);
        }
        config.seed = self.option_seed.or(config.seed);
        Ok(config)
    }
}

impl Config {
    /// The config of the `jitter` command, given its `--config` and `--seed` options.
    pub fn resolve_for_command(
        path: Option<&Path>,
        seed: Option<Seed>,
    ) -> Result<Self, ConfigError> {
        let sources = Sources {
            option_path: path,
            option_seed: seed,
            environment_path: get_variable(CONFIG_VAR).map(PathBuf::from),
            environment_seed: get_variable(SEED_VAR),
            ..Sources::default()
        };
        // Only the command itself may fill in this table.
        Ok(Self { steer: None, ..sources.resolve_config()? })
    }

    /// The config of a rank, given the `config` and `seed` arguments of its PnMPI module.
    pub fn resolve_for_rank(
        pnmpi_path: Option<&Path>,
        pnmpi_seed: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let sources = Sources {
            environment_path: get_rank_config_path(),
            environment_seed: get_variable(SEED_VAR),
            pnmpi_path,
            pnmpi_seed,
            ..Sources::default()
        };
        sources.resolve_config()
    }

    /// Whether the launch perturbs calls and has no seed, so that a random one must be generated.
    pub fn needs_seed(&self) -> bool {
        self.seed.is_none() && self.probability.is_enabled()
    }
}

#[cfg(test)]
mod tests {
    use tempfile::NamedTempFile;

    use super::*;

    fn write_config(text: &str) -> NamedTempFile {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        file
    }

    fn resolve_seed(sources: Sources) -> u64 {
        sources.resolve_config().unwrap().seed.unwrap().0
    }

    #[test]
    fn path_precedence_is_option_then_environment_then_pnmpi() {
        let [option, environment, pnmpi] = ["seed = 1", "seed = 2", "seed = 3"].map(write_config);
        let pnmpi = || Sources { pnmpi_path: Some(pnmpi.path()), ..Sources::default() };
        let environment =
            || Sources { environment_path: Some(environment.path().into()), ..pnmpi() };
        assert_eq!(resolve_seed(pnmpi()), 3);
        assert_eq!(resolve_seed(environment()), 2);
        assert_eq!(resolve_seed(Sources { option_path: Some(option.path()), ..environment() }), 1);
    }

    #[test]
    fn seed_precedence_is_option_then_environment_then_file() {
        let file = write_config("seed = 3");
        let environment = || Sources {
            environment_path: Some(file.path().into()),
            environment_seed: Some("2".into()),
            pnmpi_seed: Some("4"),
            ..Sources::default()
        };
        assert_eq!(resolve_seed(environment()), 2);
        assert_eq!(resolve_seed(Sources { option_seed: Some(Seed(1)), ..environment() }), 1);
    }

    #[test]
    fn pnmpi_seed_overrides_only_a_file_that_the_environment_does_not_name() {
        let [seeded, unseeded] = ["seed = 3", ""].map(write_config);
        let pnmpi = || Sources { pnmpi_seed: Some("4"), ..Sources::default() };
        let with_environment = |file: &NamedTempFile| Sources {
            environment_path: Some(file.path().into()),
            ..pnmpi()
        };
        assert_eq!(resolve_seed(Sources { pnmpi_path: Some(seeded.path()), ..pnmpi() }), 4);
        assert_eq!(resolve_seed(with_environment(&seeded)), 3);
        assert_eq!(resolve_seed(with_environment(&unseeded)), 4);
    }

    #[test]
    fn invalid_seed_error_names_its_origin() {
        let sources = Sources { environment_seed: Some("x".into()), ..Sources::default() };
        let message = sources.resolve_config().unwrap_err().to_string();
        assert!(message.starts_with("JITTER_SEED: \"x\" is not a seed"), "{message}");
    }
}
