//! Source locations and call stacks, as findings store them.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::text::sanitize_text;

/// Parts of the paths of system headers and third-party packages.
const THIRD_PARTY_PATHS: [&str; 6] = [
    "/usr/include/",
    "/include/c++/",
    "/.cargo/registry/",
    "/rustc/",
    "-packages/",
    "/include/openmpi/",
];

/// One frame of a stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceLocation {
    /// A source file or, without debug information, a module.
    pub file: String,
    /// The line number, if `file` is a source file.
    pub line: Option<u32>,
    /// The offset into `file`, if that is a module.
    pub offset: Option<u64>,
    pub function: Option<String>,
    /// The text of the line when the finding was made.
    pub text: Option<String>,
}

impl SourceLocation {
    fn is_user_code(&self) -> bool {
        self.line.is_some() && !THIRD_PARTY_PATHS.iter().any(|part| self.file.contains(part))
    }

    pub fn is_fortran(&self) -> bool {
        let extension = Path::new(&self.file).extension();
        extension.is_some_and(|extension| extension.to_string_lossy().starts_with(['f', 'F']))
    }

    pub fn get_sanitized_text(&self) -> Option<String> {
        self.text.as_deref().map(sanitize_text)
    }

    /// Whether the `site` of an `[[accept]]` entry names this location: as a path suffix with an
    /// optional line number, or exactly as the location is printed.
    pub fn matches_site(&self, site: &str) -> bool {
        let (file, line) = if let Some((file, line)) = site.rsplit_once(':')
            && let Ok(line) = line.parse()
        {
            (file, Some(line))
        } else {
            (site, None)
        };
        let is_same_file =
            !file.is_empty() && Path::new(&self.file).ends_with(file.trim_start_matches("./"));
        site == self.to_string() || (is_same_file && (line.is_none() || line == self.line))
    }
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let file_name = sanitize_text(self.file.rsplit('/').next().unwrap_or_default());
        match self.line {
            Some(line) => write!(formatter, "{file_name}:{line}"),
            None => write!(formatter, "{file_name}+{:#x}", self.offset.unwrap_or(0)),
        }
    }
}

/// An MPI call and its stack, innermost frame first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub stack: Vec<SourceLocation>,
}

impl Call {
    pub fn without_stack(name: &str) -> Self {
        Self { name: name.into(), stack: Vec::new() }
    }

    /// The stack from its innermost frame in the user's own code, or all of it if there is none.
    pub fn get_user_stack(&self) -> &[SourceLocation] {
        &self.stack[self.stack.iter().position(SourceLocation::is_user_code).unwrap_or(0)..]
    }

    pub fn get_location(&self) -> Option<&SourceLocation> {
        self.get_user_stack().first()
    }

    pub fn format_location(&self) -> String {
        self.get_location().map_or("an unknown location".into(), SourceLocation::to_string)
    }

    /// The location and, if `other` has the same one, the first caller that differs.
    pub fn format_distinct_location(&self, other: Option<&Self>) -> String {
        if let Some(other) = other
            && other.get_location() == self.get_location()
            && let Some((caller, _)) =
                self.stack.iter().zip(&other.stack).find(|(own, other)| own != other)
        {
            return format!("{} via {caller}", self.format_location());
        }
        self.format_location()
    }
}

/// `MPI_Recv at solver.c:166`.
impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} at {}", self.name, self.format_location())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_location(file: &str, line: u32) -> SourceLocation {
        SourceLocation {
            file: file.into(),
            line: Some(line),
            offset: None,
            function: None,
            text: None,
        }
    }

    #[test]
    fn a_site_matches_whole_path_components_and_an_optional_line() {
        let location = make_location("/work/src/solver.c", 166);
        for site in ["solver.c", "solver.c:166", "./src/solver.c:166"] {
            assert!(location.matches_site(site), "{site}");
        }
        for site in ["", "olver.c", "solver.c:16", "lib/solver.c"] {
            assert!(!location.matches_site(site), "{site}");
        }
    }

    #[test]
    fn calls_at_one_location_are_distinguished_by_their_callers() {
        let [first, second] = [10, 20].map(|caller_line| Call {
            name: "MPI_Send".into(),
            stack: vec![
                make_location("/usr/include/mpi.hpp", 1),
                make_location("io.c", 5),
                make_location("main.c", caller_line),
            ],
        });
        assert_eq!(first.to_string(), "MPI_Send at io.c:5");
        assert_eq!(first.format_distinct_location(Some(&second)), "io.c:5 via main.c:10");
    }
}
