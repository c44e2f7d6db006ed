use super::*;

fn parse_samples(comparison: &Comparison, texts: &[&str]) -> OutputSamples {
    let parse = |text: &&str| {
        let mut output = LaunchOutput::default();
        comparison.add_text(&mut output, "stdout", text).unwrap();
        OutputSamples::from(output)
    };
    let mut samples = parse(&texts[0]);
    texts[1..].iter().for_each(|text| samples.merge_samples(&parse(text)));
    samples
}

/// Each list holds the outputs of launches of one schedule.
fn find_difference_with(rules: CompareRules, passing: &[&str], failing: &[&str]) -> Option<String> {
    let comparison = Comparison::without_reference(rules).unwrap();
    let [passing, failing] = [passing, failing].map(|texts| parse_samples(&comparison, texts));
    comparison.compare_samples(&passing, &failing).map(|difference| difference.to_string())
}

fn find_difference(passing: &[&str], failing: &[&str]) -> Option<String> {
    find_difference_with(CompareRules::default(), passing, failing)
}

#[test]
fn interleaving_is_ignored_but_values_stay_with_their_lines() {
    let passing = ["rank 0: 5\nrank 1: 7\n"];
    assert_eq!(find_difference(&passing, &["rank 1:   7\r\nrank 0: 5"]), None);
    let swapped = find_difference(&passing, &["rank 0: 7\nrank 1: 5"]).unwrap();
    assert_eq!(swapped, "stdout has `rank 0: 7` where the passing run has `rank 0: 5`");
}

#[test]
fn a_timing_is_noise_and_the_result_beside_it_is_not() {
    let passing = ["sum 12 in 0.31 s", "sum 12 in 1.4e-2 s", "sum 12 in 0.9 s"];
    assert_eq!(find_difference(&passing, &["sum 12 in 9 s"]), None);
    assert!(find_difference(&passing, &["sum 13 in 0.31 s"]).is_some());
}

#[test]
fn a_result_with_the_template_of_a_timing_is_compared() {
    let passing = ["1.0\n0.1", "1.0\n0.2", "1.0\n1.7"];
    assert_eq!(find_difference(&passing, &["1.0\n0.4", "1.0\n2.2"]), None);
    assert!(find_difference(&passing, &["2.0\n0.1", "2.0\n0.3"]).is_some());
}

#[test]
fn a_value_that_varies_little_with_timing_and_much_with_order_differs() {
    let passing = ["energy 1000.00005", "energy 1000.0012"];
    assert_eq!(find_difference(&passing, &["energy 1000.0031", "energy 1000.0033"]), None);
    assert!(find_difference(&passing, &["energy 2000.00005", "energy 2000.00006"]).is_some());
}

#[test]
fn later_rows_of_a_table_of_timings_are_noise() {
    let make_table = |slow_row: usize| {
        let format_row =
            |row| format!("step {row} took {}\n", if row == slow_row { "0.2" } else { "0.0" });
        (0..20).map(format_row).collect::<String>()
    };
    assert_eq!(find_difference(&[&make_table(99), &make_table(0)], &[&make_table(15)]), None);
}

#[test]
fn a_varying_number_of_lines_hides_no_changed_line() {
    let passing = ["7\n0.1", "7\n0.2\n0.3"];
    assert_eq!(find_difference(&passing, &["7\n0.4", "7"]), None);
    assert!(find_difference(&passing, &["8\n0.4", "8"]).is_some());
}

#[test]
fn varying_addresses_are_noise() {
    assert_eq!(find_difference(&["at 0x7f10", "at 0x7fa0"], &["at 0x55b1"]), None);
    assert!(find_difference(&["at 0x7f10"], &["at 0x55b1"]).is_some());
}

#[test]
fn every_ignored_value_is_listed() {
    let mut comparison = Comparison::without_reference(CompareRules::default()).unwrap();
    comparison.reference = parse_samples(&comparison, &["sum 12 in 0.3 s"]);
    comparison.extend_reference(&parse_samples(&comparison, &["sum 12 in 10.5 s"]));
    comparison.log_ignored(&parse_samples(&comparison, &["sum 12 in 2 s"]));
    let ignored: Vec<String> = comparison.list_ignored().iter().map(ToString::to_string).collect();
    assert_eq!(ignored, ["stdout: value 2 of `sum # in # s`: 0.3, 2, 10.5"]);
}

#[test]
fn a_column_that_a_stored_finding_excludes_is_not_compared() {
    let rules = CompareRules {
        excluded_columns: [(Template::from_line("stdout", "sum 1 in 2 s"), Some(1))].into(),
        ..CompareRules::default()
    };
    assert_eq!(find_difference_with(rules.clone(), &["sum 1 in 2 s"], &["sum 1 in 900 s"]), None);
    assert!(find_difference_with(rules, &["sum 1 in 2 s"], &["sum 2 in 2 s"]).is_some());
}

#[test]
fn tolerance_is_relative_and_reads_fortran_exponents() {
    let rules = CompareRules { tolerance: 1e-5, ..CompareRules::default() };
    let compare = |text| find_difference_with(rules.clone(), &["e = 1.000000D+03"], &[text]);
    assert_eq!(compare("e = 1000.001"), None);
    assert!(compare("e = 1000.1").is_some());
    assert!(compare("e = NaN").unwrap().contains("`e = NaN`"));
}

#[test]
fn integers_beyond_a_double_still_differ() {
    assert!(find_difference(&["9007199254740993"], &["9007199254740992"]).is_some());
}

#[test]
fn ignored_lines_are_not_compared() {
    let rules = CompareRules { ignore_patterns: vec!["^worker".into()], ..CompareRules::default() };
    assert_eq!(find_difference_with(rules, &["ok\nworker 1 won"], &["worker 2 lost\nok"]), None);
}

#[test]
fn a_missing_file_takes_precedence_over_its_missing_lines() {
    let comparison = Comparison::without_reference(CompareRules::default()).unwrap();
    let mut passing = LaunchOutput::default();
    passing.add_file_marker("out.txt");
    passing.add_lines("out.txt", ["! header"]);
    let difference = comparison.compare_samples(&passing.into(), &OutputSamples::default());
    let expected = "out.txt was not written, and the passing run wrote it";
    assert_eq!(difference.unwrap().to_string(), expected);
}

#[test]
fn a_template_is_stored_as_its_source_and_text() {
    let template = Template::from_line("stdout", "sum 1 in   2.5 s");
    assert_eq!(serde_json::to_string(&template).unwrap(), r#""stdout\tsum # in # s""#);
}
