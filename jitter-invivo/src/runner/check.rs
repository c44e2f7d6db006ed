//! The identity of a check, and the wording of its failure.

use std::io;
use std::path::{Path, PathBuf};

use jitter_trace::Rank;

use crate::findings::{self, FailureSite};

enum CheckKind {
    Test,
    Reducer { test_case_path: PathBuf },
    Operation,
}

pub struct Check {
    /// Identifies its finding, in stored sweeps too.
    pub(super) name: String,
    /// The subject of messages about it.
    pub(super) title: String,
    kind: CheckKind,
}

impl Check {
    pub fn for_test(name: &str) -> Self {
        Self {
            name: format!("test: {name}"),
            title: format!("the in vivo test `{name}`"),
            kind: CheckKind::Test,
        }
    }

    pub fn for_reducer(name: &str, test_case_directory: &Path) -> Self {
        let file_stem = name.replace(|character: char| !character.is_alphanumeric(), "_");
        Self {
            name: format!("reducer: {name}"),
            title: format!("the reducer `{name}`"),
            kind: CheckKind::Reducer { test_case_path: test_case_directory.join(file_stem + ".c") },
        }
    }

    pub fn for_operation(id: u64) -> Self {
        Self {
            name: format!("operation: {id:x}"),
            title: "the user operation".into(),
            kind: CheckKind::Operation,
        }
    }

    /// Whether it generates inputs, so that a crash is not a finding.
    pub(super) fn is_search(&self) -> bool {
        !matches!(self.kind, CheckKind::Test)
    }

    /// Whether it uses so little of the program's state that parked threads do not matter.
    pub(super) fn tolerates_parked_threads(&self) -> bool {
        matches!(self.kind, CheckKind::Operation)
    }

    /// `description` is the predicate of a sentence whose subject is the check's title.
    pub fn report_failure(&self, description: &str, site: Option<&FailureSite>) {
        findings::report_failure(&self.name, format!("{} {description}", self.title), site);
    }

    /// Writes a reducer's test case. Returns a suffix for the failure's description.
    pub(super) fn save_test_case(&self, source: &str, rank: Rank) -> String {
        let CheckKind::Reducer { test_case_path } = &self.kind else { return String::new() };
        match write_atomically(test_case_path, source, rank) {
            Ok(()) => format!("; test case: {}", test_case_path.display()),
            Err(error) => {
                format!("; cannot write the test case {}: {error}", test_case_path.display())
            }
        }
    }
}

/// Several ranks may write at once, and any one's test case will do.
fn write_atomically(path: &Path, contents: &str, rank: Rank) -> io::Result<()> {
    if let Some(directory) = path.parent() {
        std::fs::create_dir_all(directory)?;
    }
    let temporary_path = path.with_extension(format!("{rank}.part"));
    std::fs::write(&temporary_path, contents)?;
    std::fs::rename(&temporary_path, path)
}
