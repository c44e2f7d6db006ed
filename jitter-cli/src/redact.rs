//! Removes secrets from a command line, for reports that are published.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{quote_command, sanitize_text};

const REPLACEMENT: &str = "REDACTED";
/// Any variable, and an option whose name suggests a secret.
const NAME: &str = r"[A-Za-z_][A-Za-z0-9_]*|--?[\w-]*(?i:token|passw|secret|key|credential)[\w-]*";
/// A shell word, which may have an unclosed quote.
const VALUE: &str = r#"(?:"(?:[^"\\]|\\.)*"?|'[^']*'?|\\.|[^\s"';&|])*"#;

/// An argument that is one assignment, such as those of `env`, `-x` and `--export`.
static ARGUMENT_ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(?s)^((?:-x|--?[\\w-]+=)?(?:\\w+,)*(?:{NAME})=).*"))
        .expect("a valid pattern")
});
/// An assignment inside a script, in the syntax of the shell or of Hydra.
static SCRIPT_ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r#"((?:^|[\s;&|(,="'])(?:(?:{NAME})=|--?g?env\s+\w+\s+)){VALUE}"#))
        .expect("a valid pattern")
});

/// `argv` with shell quoting, and with the value of every assignment replaced.
pub fn redact_command(argv: &[String]) -> String {
    let arguments: Vec<String> =
        (0..argv.len()).map(|index| redact_argument(argv, index)).collect();
    sanitize_text(&quote_command(&arguments))
}

fn redact_argument(argv: &[String], index: usize) -> String {
    let get_preceding = |distance| index.checked_sub(distance).map_or("", |index| &argv[index]);
    let (option, previous, argument) = (get_preceding(2), get_preceding(1), &argv[index]);
    // Hydra's `-genv NAME VALUE`.
    if option.starts_with('-')
        && matches!(option.trim_start_matches('-'), "env" | "genv")
        && !previous.contains('=')
    {
        return REPLACEMENT.into();
    }
    let is_script = previous.starts_with('-') && previous.ends_with('c');
    let is_assignment = !is_script && ARGUMENT_ASSIGNMENT.is_match(argument);
    let pattern = if is_assignment { &ARGUMENT_ASSIGNMENT } else { &SCRIPT_ASSIGNMENT };
    pattern.replace_all(argument, format!("${{1}}{REPLACEMENT}")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_assigned_values_are_replaced() {
        for command in [
            "env TOKEN=hunter2 mpirun app",
            "env 'TOKEN=a b hunter2' mpirun app",
            "mpirun -x PASSWORD=hunter2 app",
            "mpirun -genv PASSWORD hunter2 app",
            "srun --export=ALL,A=1,B=hunter2 app",
            "mpirun app --api-key=hunter2",
            r#"sh -c 'A="x hunter2" mpirun -x B=hunter2 -genv C hunter2 app'"#,
            "bash -ec 'export A=hunter2; mpirun app'",
        ] {
            let redacted = redact_command(&shlex::split(command).unwrap());
            assert!(!redacted.contains("hunter2") && redacted.contains("app"), "{redacted}");
        }
        let plain = ["mpirun", "-n", "4", "app", "--steps", "10"].map(String::from);
        assert_eq!(redact_command(&plain), "mpirun -n 4 app --steps 10");
        assert!(redact_command(&["--steps=10".into()]).contains("10"));
    }
}
