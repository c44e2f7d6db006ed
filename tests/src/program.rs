//! The command line of an MPI job.

/// The behaviour that a program's first line declares, after `expect:`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expectation {
    /// `clean`: it is correct in every order.
    Clean,
    /// `wrong`: it exits with an error status in some order.
    WrongResult,
    /// `crash`: a rank is killed or aborts in some order.
    Crash,
    /// `hang`: it does not terminate in some order.
    Hang,
    /// `differ`: its output depends on the order.
    DifferentOutput,
    /// `check`: an assertion or an in vivo check fails.
    FailedCheck,
}

impl Expectation {
    pub(crate) fn from_keyword(keyword: &str) -> Option<Self> {
        Some(match keyword {
            "clean" => Self::Clean,
            "wrong" => Self::WrongResult,
            "crash" => Self::Crash,
            "hang" => Self::Hang,
            "differ" => Self::DifferentOutput,
            "check" => Self::FailedCheck,
            _ => return None,
        })
    }
}

/// A compiled program and the arguments that launch it.
#[derive(Clone)]
pub struct Program {
    /// The stem of its source file.
    pub name: String,
    /// The behaviour that its source declares.
    pub expectation: Expectation,
    /// The command that each rank runs.
    pub rank_command: Vec<String>,
    pub(crate) launcher: String,
    pub(crate) rank_count: u32,
    /// The arguments between the rank count and `rank_command`.
    pub(crate) wrapper: Vec<String>,
}

impl Program {
    /// The whole command line, starting with the launcher.
    pub fn launch_command(&self) -> Vec<String> {
        let launcher = [self.launcher.clone(), "-n".into(), self.rank_count.to_string()];
        [&launcher[..], &self.wrapper, &self.rank_command].concat()
    }

    /// The whole command line as unquoted shell text.
    pub fn to_shell_command(&self) -> String {
        self.launch_command().join(" ")
    }

    /// A copy with `arguments` appended to each rank's command.
    pub fn with_arguments(&self, arguments: &[&str]) -> Self {
        let mut program = self.clone();
        program.rank_command.extend(arguments.iter().map(|&argument| argument.into()));
        program
    }

    /// A copy that runs on `rank_count` ranks.
    pub fn with_rank_count(&self, rank_count: u32) -> Self {
        Self { rank_count, ..self.clone() }
    }

    /// A copy in which each rank runs `rank_command`.
    pub fn with_rank_command(&self, rank_command: Vec<String>) -> Self {
        Self { rank_command, ..self.clone() }
    }

    /// A copy with `wrapper` inserted directly after the rank count: launcher options, or a
    /// command that starts each rank.
    pub fn with_wrapper(&self, wrapper: &[impl AsRef<str>]) -> Self {
        let mut program = self.clone();
        program.wrapper.splice(..0, wrapper.iter().map(|argument| argument.as_ref().into()));
        program
    }
}
