//! Reads, parses and validates a config file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::de::{DeTable, Deserializer};

use crate::error::{ConfigError, ErrorKind, get_line_index};
use crate::schema::Config;

/// The file that is read when no path is given.
pub const DEFAULT_FILE: &str = "jitter.toml";

const MAX_FILE_SIZE: u64 = 1 << 20;
/// The number of characters that a syntax error quotes from its line.
const MAX_QUOTED_CHARS: usize = 80;

impl Config {
    /// Reads `path`, else `./jitter.toml` if that exists, else returns the defaults.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let default_path = Path::new(DEFAULT_FILE);
        let path = match path {
            Some(path) => path,
            // A dangling link is an error, not an absent file.
            None if default_path.symlink_metadata().is_ok() => default_path,
            None => return Ok(Self::default()),
        };
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes))
            .map_err(|error| ConfigError::new(&name, ErrorKind::Unreadable(error)))?;
        if bytes.len() as u64 > MAX_FILE_SIZE {
            return Err(ConfigError::new(name, ErrorKind::TooLarge));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            ConfigError::at_offset(&name, &bytes, error.valid_up_to(), ErrorKind::NotUtf8)
        })?;
        Self::parse(&name, text)
    }

    /// Parses `text`. Errors give `name` as the file name.
    pub fn parse(name: &str, text: &str) -> Result<Self, ConfigError> {
        let make_error = |offset, kind| ConfigError::at_offset(name, text.as_bytes(), offset, kind);
        let table = DeTable::parse(text)
            .map_err(|error| make_error(get_offset(&error), describe_syntax_error(text, &error)))?;
        let min_delay_offset = (table.get_ref().get("send"))
            .and_then(|send| send.get_ref().get("min_delay"))
            .map_or(0, |value| value.span().start);
        let mut config: Self = serde_path_to_error::deserialize(Deserializer::from(table))
            .map_err(|error| {
                let key = error.path().to_string();
                let message = error.inner().message().replace("unknown field", "unknown key");
                make_error(get_offset(error.inner()), ErrorKind::InvalidKey { key, message })
            })?;
        if let Some(preset) = config.preset {
            config = preset
                .apply_defaults(text)
                .map_err(|error| make_error(0, ErrorKind::InvalidValue(error.message().into())))?;
        }
        let (min, max) = config.send.get_delay_range();
        if min > max {
            return Err(make_error(min_delay_offset, ErrorKind::EmptyDelayRange { min, max }));
        }
        Ok(config)
    }
}

fn get_offset(error: &toml::de::Error) -> usize {
    error.span().map_or(0, |span| span.start)
}

fn describe_syntax_error(text: &str, error: &toml::de::Error) -> ErrorKind {
    let line = text.lines().nth(get_line_index(text.as_bytes(), get_offset(error)));
    let line: String = line.unwrap_or_default().trim().chars().take(MAX_QUOTED_CHARS).collect();
    ErrorKind::Syntax {
        line: line.escape_debug().to_string().replace("\\\"", "\""),
        message: error.message().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::TEMPLATE;
    use crate::values::{CallName, ConfigDuration, InclusiveRange, Share};

    fn get_error_message(text: &str) -> String {
        Config::parse("my.toml", text).unwrap_err().to_string()
    }

    #[test]
    fn template_matches_the_defaults() {
        let mut config = Config::parse("template", TEMPLATE).unwrap();
        assert!(config.send.has_default_delays());
        config.send.max_delay = None;
        assert_eq!(config, Config::default());
    }

    #[test]
    fn errors_name_file_line_key_and_fix() {
        for (text, expected) in [
            ("\n[recv]\nwindw = 3", ["my.toml:3", "recv.windw", "`window`"]),
            ("[recv]\nmax_hold = 250", ["my.toml:2", "recv.max_hold", "\"250ms\""]),
            ("[recv]\nmax_hold = \"0\"", ["my.toml:2", "no unit", "\"0ms\""]),
            ("[recv]\n\nmax_hold = 250ms", ["my.toml:3", "max_hold", "quotes"]),
            ("[recv]\nwindow = 0", ["my.toml:2", "recv.window", "nonzero"]),
            ("probability = 50", ["my.toml:1", "probability", "from 0 to 1"]),
            ("probability = nan", ["my.toml:1", "probability", "from 0 to 1"]),
            ("preset = 'prod'", ["my.toml:1", "preset", "`production`"]),
            ("[invivo]\ntime_limit = '0s'", ["my.toml:2", "invivo.time_limit", "\"2s\""]),
            ("[invivo]\non_failure = 'stop'", ["my.toml:2", "invivo.on_failure", "`abort`"]),
            ("[invivo.tests]\ncache = 2", ["my.toml:2", "invivo.tests.cache", "from 0 to 1"]),
            ("seed = -1", ["my.toml:1", "seed", "0 or more"]),
            ("[scope]\ncalls = ['Recieve']", ["my.toml:2", "scope.calls", "MPI_Recv"]),
            (
                "[send]\nmax_delay = '1ms'\nmin_delay = '2ms'",
                ["my.toml:3", "send.min_delay (2ms)", "raise max_delay"],
            ),
        ] {
            let message = get_error_message(text);
            assert!(expected.iter().all(|part| message.contains(part)), "{message}");
        }
    }

    #[test]
    fn byte_order_mark_and_crlf_are_accepted() {
        let windows = format!("\u{feff}{}", TEMPLATE.replace('\n', "\r\n"));
        assert_eq!(Config::parse("a", &windows).unwrap(), Config::parse("b", TEMPLATE).unwrap());
    }

    #[test]
    fn min_delay_raises_the_default_max_delay() {
        let config = Config::parse("a", "send.min_delay = '1.5 ms'").unwrap();
        assert_eq!(
            config.send.get_delay_range(),
            (ConfigDuration::from_micros(1500), ConfigDuration::from_micros(1500))
        );
    }

    #[test]
    fn config_round_trips_through_toml() {
        let text = "seed = '18446744073709551615'\nsend.max_delay = '1500µs'\n\
                    [scope]\nranks = [1, '4-6']\ncalls = ['recv', 'MPI_ISEND_c']";
        let config = Config::parse("a", text).unwrap();
        assert_eq!(config.scope.ranks, [InclusiveRange(1, 1), InclusiveRange(4, 6)]);
        assert_eq!(config.scope.calls, [CallName("MPI_Recv"), CallName("MPI_Isend")]);
        assert_eq!(Config::parse("b", &config.to_toml().unwrap()).unwrap(), config);
    }

    #[test]
    fn production_preset_cannot_stall_a_job() {
        let config = Config::parse("a", "preset = 'production'").unwrap();
        assert!(config.has_perturbations() && config.trace.is_some());
        assert!(
            !config.send.synchronous.is_enabled() && !config.collective.synchronize.is_enabled()
        );
        assert!(!config.collective.poll && !config.recv.nonblocking && !config.hang.abort);
        assert!(config.send.has_default_delays(), "other delays are outside the budget");
    }

    #[test]
    fn file_keys_override_the_preset() {
        let text = "preset = 'production'\nrecv.max_hold = '3ms'\ninvivo.tests.cache = 1";
        let config = Config::parse("a", text).unwrap();
        assert_eq!(config.recv.max_hold, ConfigDuration::from_millis(3));
        assert_eq!(config.recv.remote_hold, ConfigDuration::from_millis(1));
        assert_eq!(config.invivo.max_overhead, Some(Share(0.01)));
        assert_eq!(Config::parse("b", &config.to_toml().unwrap()).unwrap(), config);
    }

    #[test]
    fn missing_and_oversized_files_are_rejected() {
        let load_error = |path| Config::load(Some(Path::new(path))).unwrap_err().to_string();
        assert!(load_error("/no/such.toml").starts_with("/no/such.toml: cannot read"));
        assert!(load_error("/dev/zero").contains("too large"));
    }
}
