//! Extracts the files and commands of a how-to page, so that a test can run it as written.

use jitter_tests::read_source;

use super::context::TestContext;

/// Writes the files of `docs/{page_name}` to the test's directory, and returns its commands.
///
/// A code block holds commands if its language is `sh`, and a file if the text before it ends in
/// "`FILE`:". Every page may use the demo program.
pub fn extract_howto_page(context: &TestContext, page_name: &str) -> String {
    context.write_file("two_phases.c", read_source("examples/two_phases.c"));
    let page = read_source(&format!("docs/{page_name}"));
    let sections: Vec<&str> = page.split("```").collect();
    let mut commands = String::new();
    for [prose, block] in sections.as_chunks().0 {
        let (language, code) = block.split_once('\n').expect("a code block has several lines");
        if language == "sh" {
            commands.push_str(code);
        } else if let Some(prose) = prose.trim_end().strip_suffix("`:") {
            let file_name = prose.rsplit(['`', '/']).next().unwrap_or(prose);
            context.write_file(file_name, code);
        }
    }
    commands
}
