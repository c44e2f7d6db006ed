//! The data of the diagrams, bounded to a size that a browser loads at once.

use jitter_analysis::execution::{Execution, RankExecution};
use jitter_analysis::shrink::ExecutionPair;
use jitter_trace::{HeaderField, HeaderFlag, Peer, Rank, WaitState};
use serde::Serialize;

use super::calls::{CallEntry, CallIndex, CallTable, MAX_CALL_STACKS};
use super::input::{PASSING_TITLE, ReportInput};
use super::race::{RaceMark, mark_race};
use super::rows::{Row, list_start_times};
use super::timeline::{LogicalTime, Timeline, has_only_decisions};
use super::window::{RowHistogram, TimeWindow};

/// The number of rows on the whole page, at about 35 bytes each.
const MAX_ROWS: u32 = 160_000;
const MAX_JOBS: usize = 8;
const MAX_RACES: usize = 12;
const MAX_OVERVIEW_BINS: u32 = 256;

#[derive(Serialize)]
pub struct PageData {
    jobs: Vec<JobDiagrams>,
    calls: Vec<CallEntry>,
    /// What the page omits, beyond the notes of each diagram.
    notes: Vec<String>,
}

/// One MPI job, in each launch that has it.
#[derive(Serialize)]
struct JobDiagrams {
    job: usize,
    runs: Vec<Diagram>,
}

#[derive(Serialize)]
struct Diagram {
    name: &'static str,
    #[serde(rename = "passing")]
    is_passing: bool,
    length: LogicalTime,
    /// The number of rows, including omitted ones.
    #[serde(rename = "total")]
    row_count: u32,
    /// Their distribution over `length`.
    bins: Vec<u32>,
    /// The times whose rows are included.
    windows: Vec<TimeWindow>,
    /// The fields of each included row, by rank and then by time.
    rows: Vec<i32>,
    ends: Vec<RankEnd>,
    /// One for each race, in the same order in both runs.
    marks: Vec<Option<RaceMark>>,
    notes: Vec<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum EndState {
    Finalized,
    Aborted,
    Polling,
    Blocked,
    Stopped,
}

/// The end of a rank's trace.
#[derive(Serialize)]
struct RankEnd {
    time: LogicalTime,
    state: EndState,
    /// The call that the rank is in.
    call: Option<CallIndex>,
    /// The peer and the tag of that call, as text.
    envelope: String,
    /// The rank that it waits for.
    peer: Option<Rank>,
}

impl RankEnd {
    fn new(trace: &RankExecution, time: LogicalTime, calls: &mut CallTable) -> Self {
        let is_finalized = trace.header.has_flag(HeaderFlag::Finalized);
        let blocked_call = if is_finalized { None } else { trace.header.get_blocked_call() };
        Self {
            time,
            state: match blocked_call {
                _ if is_finalized => EndState::Finalized,
                _ if trace.header.has_flag(HeaderFlag::Aborted) => EndState::Aborted,
                Some(call) if call.state == WaitState::Polling => EndState::Polling,
                Some(_) => EndState::Blocked,
                None => EndState::Stopped,
            },
            call: blocked_call.map(|call| calls.intern_site(trace, call.site)),
            envelope: blocked_call.map(|call| call.format_envelope()).unwrap_or_default(),
            peer: match blocked_call.and_then(|call| call.peer) {
                Some(Peer::Rank(rank)) => Some(rank),
                Some(Peer::Any) | None => None,
            },
        }
    }
}

fn is_clean(execution: &Execution) -> bool {
    execution.ranks.iter().all(|trace| {
        // The field holds 1 plus the status.
        let exit_status = trace.header.get(HeaderField::ExitStatus).saturating_sub(1);
        trace.header.has_flag(HeaderFlag::Finalized)
            && exit_status == 0
            && trace.check_failures.is_empty()
    })
}

pub fn build_diagrams(input: &ReportInput) -> PageData {
    let races = input.finding.as_ref().map_or(&[][..], |finding| &finding.decisions);
    let list_races =
        |job: usize| races.iter().take(MAX_RACES).filter(move |race| race.job.as_usize() == job);
    let executions = &input.launch.executions;
    let mut job_indices: Vec<usize> = (0..executions.len()).collect();
    job_indices.sort_by_key(|&job| (list_races(job).next().is_none(), is_clean(&executions[job])));
    job_indices.truncate(MAX_JOBS);

    let max_rows = MAX_ROWS / (job_indices.len() * input.iter_launches().count()) as u32;
    let pair = ExecutionPair {
        failing: executions,
        passing: input.passing.as_ref().map_or(&[], |passing| &passing.executions),
    };
    let mut calls = CallTable::new(input);
    let build_job = |job: usize| {
        let passing = pair.passing.get(job).map(Timeline::new);
        let failing = Timeline::new(&executions[job]);
        let (passing_marks, failing_marks) =
            list_races(job).map(|race| mark_race(race, pair, passing.as_ref(), &failing)).unzip();
        let mut runs = Vec::new();
        if let Some(passing) = &passing {
            let diagram =
                build_diagram(PASSING_TITLE, passing, passing_marks, max_rows, &mut calls);
            runs.push(Diagram { is_passing: true, ..diagram });
        }
        runs.push(build_diagram(
            input.get_launch_title(),
            &failing,
            failing_marks,
            max_rows,
            &mut calls,
        ));
        JobDiagrams { job, runs }
    };
    let jobs = job_indices.into_iter().map(build_job).collect();

    let mut notes = Vec::new();
    if races.len() > MAX_RACES {
        notes.push(format!("Only the first {MAX_RACES} of the finding’s decisions are marked."));
    }
    if executions.len() > MAX_JOBS {
        notes.push(format!(
            "Only {MAX_JOBS} of the command’s {} MPI jobs are shown.",
            executions.len()
        ));
    }
    if calls.entries.len() > MAX_CALL_STACKS {
        notes.push(format!("Only {MAX_CALL_STACKS} call sites have their stacks."));
    }
    if input.finding.is_some() && input.passing.is_none() {
        notes.push("The finding has no passing run to compare with.".into());
    }
    PageData { jobs, calls: calls.entries, notes }
}

fn build_diagram(
    name: &'static str,
    timeline: &Timeline,
    marks: Vec<Option<RaceMark>>,
    max_rows: u32,
    calls: &mut CallTable,
) -> Diagram {
    let ranks = timeline.execution.enumerate_ranks();
    let length = timeline.get_length();
    let ends: Vec<RankEnd> = ranks
        .clone()
        .map(|(rank, trace)| RankEnd::new(trace, timeline.get_end_time(rank), calls))
        .collect();
    let mut anchors = vec![0, length];
    // The first rank to block may be far behind the others.
    anchors.extend(ends.iter().filter(|end| end.call.is_some()).map(|end| end.time).min());
    anchors.extend(marks.iter().flatten().flat_map(RaceMark::list_times));
    let histogram =
        RowHistogram::new(length, ranks.flat_map(|(rank, _)| list_start_times(timeline, rank)));
    let windows = histogram.select_windows(anchors, max_rows);
    Diagram {
        name,
        is_passing: false,
        length,
        row_count: histogram.count_all_rows(),
        bins: histogram.compute_bins(MAX_OVERVIEW_BINS),
        rows: encode_rows(timeline, &windows, calls),
        windows,
        ends,
        marks,
        notes: describe_limitations(timeline.execution),
    }
}

/// The fields of the rows that start in one of `windows`.
fn encode_rows(timeline: &Timeline, windows: &[TimeWindow], calls: &mut CallTable) -> Vec<i32> {
    let is_included = |time: LogicalTime| {
        windows
            .get(windows.partition_point(|&(_, last)| last < time))
            .is_some_and(|&(first, _)| first <= time)
    };
    let mut fields = Vec::new();
    for (rank, trace) in timeline.execution.enumerate_ranks() {
        let mut call_by_site = vec![None; trace.sites.len()];
        for (index, start) in
            list_start_times(timeline, rank).enumerate().filter(|&(_, start)| is_included(start))
        {
            let row = Row::new(timeline, rank, index, start);
            let call = *call_by_site[row.site.as_usize()]
                .get_or_insert_with(|| calls.intern_site(trace, row.site));
            fields.extend(row.encode_fields(rank, call));
        }
    }
    fields
}

/// What the traces of `execution` lack.
fn describe_limitations(execution: &Execution) -> Vec<&'static str> {
    let has_flag = |flag| execution.ranks.iter().any(|trace| trace.header.has_flag(flag));
    let notes = [
        (
            execution.ranks.iter().all(has_only_decisions),
            "The trace holds no messages, so only its decisions are drawn, one stream after \
             another. Record with trace_detail = \"full\" to see messages.",
        ),
        (
            has_flag(HeaderFlag::LimitReached),
            "The trace reached trace_limit_mib, and later calls are missing.",
        ),
        (has_flag(HeaderFlag::DiskFull), "The disk was full, and later calls are missing."),
        (has_flag(HeaderFlag::Threads), "The calls of a rank’s threads share one line."),
    ];
    notes.into_iter().filter_map(|(is_applicable, note)| is_applicable.then_some(note)).collect()
}
