//! `jitter report`. The ignored tests need a browser: `make report-browser`.

use jitter_tests::{Program, source_path};
use serde_json::{Value, json};

use crate::support::sources::WILDCARD_STEALS_NAMED;
use crate::support::{Suite, TestContext};

const FINDING: &str = "out/sweep-1/finding-1";
const MARKUP: &str = "tests/programs/report_markup.c";
const MANY_MESSAGES: &str = "tests/programs/report_many_messages.c";
const MAX_PAGE_BYTES: usize = 8 << 20;
const RECEIVE_KIND: i64 = 1;

pub fn register(suite: &mut Suite) {
    // The report reads only traces, so one MPI is enough.
    suite
        .add(race_is_marked_in_both_runs_and_program_text_is_escaped)
        .on_first_mpi()
        .timing_sensitive();
    suite.add(deadlock_shows_the_blocked_calls).on_first_mpi();
    suite.add(rank_that_dies_in_a_receive_ends_after_the_message).on_first_mpi().timing_sensitive();
    suite.add(long_run_is_cut_to_the_start_the_race_and_the_end).on_first_mpi().timing_sensitive();
    suite.add(decision_trace_is_drawn_and_a_corrupt_one_is_rejected).on_first_mpi();
    suite.add(browser_renders_a_small_page).on_first_mpi().exclusive().ignore_by_default();
    suite
        .add(browser_renders_a_million_calls_on_64_ranks)
        .on_first_mpi()
        .exclusive()
        .set_timeout(600)
        .ignore_by_default();
}

/// A page, and the data of its diagrams.
struct Report {
    html: String,
    data: Value,
}

impl Report {
    /// Runs `jitter report` on `directory`, and asserts that the page's script runs.
    fn create(context: &TestContext, directory: &str) -> Self {
        let output = context.run_jitter(&["report", directory]).assert_exit_code(0);
        let page_path = output.stdout.trim();
        let mock_dom = source_path("tests/programs/report_mock_dom.cjs");
        context.run_command(&["node", &mock_dom, page_path]).assert_exit_code(0);
        let html = context.read_file(page_path);
        let (_, script) = html.split_once(r#"type="application/json">"#).unwrap();
        let data = serde_json::from_str(script.split_once("</script>").unwrap().0).unwrap();
        Self { html, data }
    }

    /// Sweeps `program`, and creates the report of its finding.
    fn from_sweep(context: &TestContext, program: &Program) -> Self {
        create_finding(context, program);
        Self::create(context, FINDING)
    }

    fn runs(&self) -> &[Value] {
        self.data["jobs"][0]["runs"].as_array().unwrap()
    }
}

/// One MPI call in a diagram.
#[derive(Debug)]
struct Row {
    rank: i64,
    kind: i64,
    end_time: i64,
    peer: i64,
    /// The time of the matching call on `peer`.
    peer_time: i64,
}

fn parse_rows(run: &Value) -> Vec<Row> {
    let numbers: Vec<i64> = serde_json::from_value(run["rows"].clone()).unwrap();
    let parse_row = |&[
        rank,
        kind,
        _call,
        _start_time,
        end_time,
        peer,
        _tag,
        peer_time,
        _is_wildcard,
    ]: &[i64; 9]| { Row { rank, kind, end_time, peer, peer_time } };
    numbers.as_chunks().0.iter().map(parse_row).collect()
}

fn create_finding(context: &TestContext, program: &Program) {
    context.run_jitter_on(&["sweep", "--out", "out", "--no-shrink"], program).assert_exit_code(1);
}

fn race_is_marked_in_both_runs_and_program_text_is_escaped(context: &TestContext) {
    create_finding(context, &context.mpi.build_program(MARKUP));
    let report = Report::create(context, "out");
    assert!(context.resolve_path(FINDING).join("report.html").exists());

    let [passing, failing] = report.runs() else { panic!("expected two runs") };
    for (run, matched_source, other_source) in [(passing, 1, 2), (failing, 2, 1)] {
        let mark = &run["marks"][0];
        assert_eq!(mark["position"][0], 0);
        assert_eq!(mark["taken"]["from"][0], matched_source);
        assert_eq!(mark["alternative"]["from"][0], other_source);
        assert_eq!(mark["taken"]["to"], mark["position"]);
        let mut receives = parse_rows(run);
        receives.retain(|row| row.kind == RECEIVE_KIND);
        let sources: Vec<i64> = receives.iter().map(|row| row.peer).collect();
        assert_eq!(sources, [matched_source, other_source]);
        assert!(
            receives.iter().all(|row| 0 < row.peer_time && row.peer_time < row.end_time),
            "a message was received before it was sent: {receives:?}"
        );
    }
    let finding: Value =
        serde_json::from_str(&context.read_file(&format!("{FINDING}/finding.json"))).unwrap();
    let coverage = finding["coverage"].as_array().unwrap().last().unwrap();
    for expected in [
        "&lt;img src=x onerror=document.title=&apos;ran&apos;&gt;.c:4",
        "WORLD); /* &lt;/script&gt;&lt;!--&lt;script&gt; */",
        "&lt;/script&gt; {{data}} &amp;amp;",
        "called from<td>report_markup.c:",
        &format!("alternatives tried: {}<", coverage["alternatives_tried"]),
    ] {
        assert!(report.html.contains(expected), "the page lacks {expected}");
    }
    assert!(report.data["calls"].to_string().contains("/* </script><!--<script> */"));
    assert_eq!(["<script", "</script"].map(|tag| report.html.matches(tag).count()), [2, 2]);
    for unexpected in ["<img", "<!--", "<link", "://", "url("] {
        assert!(!report.html.contains(unexpected), "the page contains {unexpected}");
    }
}

fn deadlock_shows_the_blocked_calls(context: &TestContext) {
    let report = Report::from_sweep(context, &context.mpi.build_program(WILDCARD_STEALS_NAMED));
    let [passing, failing] = report.runs() else { panic!("expected two runs") };
    assert_eq!(passing["ends"][0]["state"], "finalized");
    let blocked = &failing["ends"][0];
    assert_eq!(blocked["state"], "blocked");
    assert_eq!(blocked["peer"], 2);
    assert_eq!(
        report.data["calls"][blocked["call"].as_u64().unwrap() as usize]["name"],
        "MPI_Recv"
    );

    let trace_report = Report::create(context, &format!("{FINDING}/failing/job-0"));
    assert!(trace_report.html.contains("rank 0 is blocked in MPI_Recv from rank 2"));
    let [run] = trace_report.runs() else { panic!("expected one run") };
    assert_eq!(run["ends"][0]["envelope"], blocked["envelope"]);
}

fn rank_that_dies_in_a_receive_ends_after_the_message(context: &TestContext) {
    let report = Report::from_sweep(
        context,
        &context.mpi.build_program("tests/corpus/more/remesh_after_reduce.c"),
    );
    let failing = &report.runs()[1];
    let last_call = parse_rows(failing).into_iter().rfind(|row| row.rank == 0).unwrap();
    let end_time = failing["ends"][0]["time"].as_i64().unwrap();
    assert!(last_call.peer_time > 0 && end_time > last_call.peer_time + 1, "{last_call:?}");
    for mark in failing["marks"].as_array().unwrap() {
        let send_time = mark["taken"]["from"][1].as_u64().unwrap();
        assert!(send_time < mark["position"][1].as_u64().unwrap(), "{mark}");
    }
}

fn long_run_is_cut_to_the_start_the_race_and_the_end(context: &TestContext) {
    let program = context
        .mpi
        .build_program(MANY_MESSAGES)
        .with_rank_count(3)
        .with_arguments(&["20000", "200"]);
    let report = Report::from_sweep(context, &program);
    assert!(report.html.len() < MAX_PAGE_BYTES, "{} bytes", report.html.len());
    for run in report.runs() {
        let rows = parse_rows(run);
        assert!(run["total"].as_u64().unwrap() > 120_000);
        assert!((70_000..=80_000).contains(&rows.len()), "{} rows", rows.len());
        assert_eq!(run["windows"].as_array().unwrap().len(), 3);
        let race_position = &run["marks"][0]["position"];
        assert!(
            rows.iter().any(|row| json!([row.rank, row.end_time]) == *race_position),
            "the racing call is omitted"
        );
    }
}

fn decision_trace_is_drawn_and_a_corrupt_one_is_rejected(context: &TestContext) {
    context.write_config("probability = 0");
    context
        .run_jitter_on(&["run", "--trace", "trace"], &context.mpi.build_program(MARKUP))
        .assert_output_contains("recorded");
    let report = Report::create(context, "trace");
    let run = &report.runs()[0];
    let mut sources: Vec<i64> = parse_rows(run).iter().map(|row| row.peer).collect();
    sources.sort_unstable();
    assert_eq!(sources, [1, 2]);
    assert!(run["notes"].to_string().contains("trace_detail"));

    context
        .run_jitter(&["report", "trace", "--out", "no/page.html"])
        .assert_exit_code(3)
        .assert_output_contains("cannot write no/page.html");
    context
        .run_jitter(&["report", "."])
        .assert_exit_code(2)
        .assert_output_contains("holds no finding and no trace");
    const HEADER_BYTES: usize = 512;
    let trace_path = "trace/job-0/rank-0.trace";
    let original = std::fs::read(context.resolve_path(trace_path)).unwrap();
    let replace_byte =
        |index: usize, byte: u8| [&original[..index], &[byte], &original[index + 1..]].concat();
    for (path, content, message) in [
        (trace_path, original[..HEADER_BYTES + 4].to_vec(), "truncated"),
        (trace_path, replace_byte(HEADER_BYTES, 0x7f), "corrupt at byte"),
        (trace_path, replace_byte(8, 99), "upgrade jitter"),
        ("trace/finding.json", br#"{"version": 1, "ki"#.to_vec(), "truncated or corrupt"),
        ("trace/finding.json", br#"{"version": 99}"#.to_vec(), "upgrade jitter"),
    ] {
        context.write_file(path, content);
        context
            .run_jitter(&["report", "trace", "--out", "page.html"])
            .assert_exit_code(3)
            .assert_output_contains(path)
            .assert_output_contains(message);
        assert!(!context.resolve_path("page.html").exists());
    }
}

/// Exercises the page of `program`'s finding in Chromium, which saves screenshots under
/// `target/browser/{name}`.
fn assert_page_works_in_browser(context: &TestContext, program: &Program, name: &str) {
    create_finding(context, program);
    let report_output =
        context.run_jitter(&["report", FINDING, "--out", "page.html"]).assert_exit_code(0);
    let page_bytes = context.read_file("page.html").len();
    let browser_directory = source_path("target/browser");
    let script = source_path("tests/programs/report_browser.cjs");
    let browser_output = context
        .run_with_environment(
            &[("NODE_PATH", &format!("{browser_directory}/node_modules"))],
            &["node", &script, "page.html", &format!("{browser_directory}/{name}")],
        )
        .assert_exit_code(0);
    let seconds = report_output.elapsed.as_secs_f64();
    print!("{name}: {page_bytes} bytes, written in {seconds:.2} s; {}", browser_output.stdout);
    assert!(page_bytes < MAX_PAGE_BYTES);
}

fn browser_renders_a_small_page(context: &TestContext) {
    assert_page_works_in_browser(context, &context.mpi.build_program(MARKUP), "small");
}

fn browser_renders_a_million_calls_on_64_ranks(context: &TestContext) {
    let program = context
        .mpi
        .build_program(MANY_MESSAGES)
        .with_rank_count(64)
        .with_arguments(&["8000", "1000"]);
    assert_page_works_in_browser(context, &program, "large");
}
