//! Compares normalized output with the files in `snapshots/`.

use jitter_tests::{path_to_string, profile_directory, source_path, target_directory};
use regex::Regex;
use serde_json::Value;

use super::context::TestContext;

/// Applies each pair of a regular expression and its replacement to `text`, in order.
pub fn replace_patterns(text: &str, replacements: &[(&str, &str)]) -> String {
    replacements.iter().fold(text.into(), |text, (pattern, replacement)| {
        Regex::new(pattern).unwrap().replace_all(&text, *replacement).into()
    })
}

/// Asserts that `text` equals `snapshots/{name}.snap`, apart from paths and measured times.
pub fn assert_snapshot(context: &TestContext, name: &str, text: &str) {
    let text = text
        .replace(&path_to_string(context.directory()), "[TMP]")
        .replace(&path_to_string(profile_directory()), "[BUILD]")
        .replace(&path_to_string(target_directory().join("programs")), "[PROGRAMS]")
        .replace(&source_path("tests"), "tests");
    let text = replace_patterns(
        &text,
        &[(r"\b\d+\.\d+ s\b", "[TIME] s"), (r#" time="[\d.]+""#, r#" time="[TIME]""#)],
    );
    insta::with_settings!({
        snapshot_path => source_path("tests/tests/e2e/snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, text);
    });
}

/// Lists the path and type of each leaf of `value`, one on each line, sorted and deduplicated.
pub fn describe_json_shape(value: &Value) -> String {
    let mut lines = list_leaves("", value);
    lines.sort();
    lines.dedup();
    lines.join("\n")
}

fn list_leaves(path: &str, value: &Value) -> Vec<String> {
    let type_name = match value {
        Value::Object(fields) if !fields.is_empty() => {
            let list_field = |(key, field)| list_leaves(&format!("{path}.{key}"), field);
            return fields.iter().flat_map(list_field).collect();
        }
        Value::Array(elements) if !elements.is_empty() => {
            let list_element = |element| list_leaves(&format!("{path}[]"), element);
            return elements.iter().flat_map(list_element).collect();
        }
        Value::Object(_) => "empty object",
        Value::Array(_) => "empty array",
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    vec![format!("{path}: {type_name}")]
}
