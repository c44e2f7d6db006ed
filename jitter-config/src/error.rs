//! Errors in a config. Each message names the location and the correction.

use crate::values::ConfigDuration;

/// A config that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{location}: {kind}")]
pub struct ConfigError {
    /// A file with an optional line number, an environment variable or a PnMPI argument.
    location: String,
    kind: ErrorKind,
}

impl ConfigError {
    pub(crate) fn new(location: impl Into<String>, kind: ErrorKind) -> Self {
        Self { location: location.into(), kind }
    }

    /// An error on the line that holds the byte `offset` of `content`.
    pub(crate) fn at_offset(name: &str, content: &[u8], offset: usize, kind: ErrorKind) -> Self {
        Self::new(format!("{name}:{}", get_line_index(content, offset) + 1), kind)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ErrorKind {
    #[error("cannot read the settings: {0}; correct the path, or write a file with `jitter init`")]
    Unreadable(std::io::Error),
    #[error("over 1 MiB, too large for settings; correct the path")]
    TooLarge,
    #[error("this is not UTF-8 text; save the file as UTF-8")]
    NotUtf8,
    #[error(
        "`{line}` is not valid TOML: {message}; write key = value, with text and durations \
         in straight quotes, as in max_hold = \"250ms\""
    )]
    Syntax { line: String, message: String },
    #[error("{key}: {message}")]
    InvalidKey { key: String, message: String },
    #[error("{0}")]
    InvalidValue(String),
    #[error(
        "send.min_delay ({min}) is above send.max_delay ({max}); lower min_delay or raise max_delay"
    )]
    EmptyDelayRange { min: ConfigDuration, max: ConfigDuration },
}

/// The zero-based index of the line that holds the byte `offset` of `content`.
pub(crate) fn get_line_index(content: &[u8], offset: usize) -> usize {
    content.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}
