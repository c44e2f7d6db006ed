//! Compatibility with what earlier releases stored: format version 1, and the values that a replay
//! recomputes from a seed. A difference here breaks users' replays, so never update a golden file.

use std::fmt::{Debug, Write};
use std::path::Path;
use std::process::Command;

use jitter_config::{Config, Share};
use jitter_trace::journal::Journal;
use jitter_trace::*;

const SEEDS: [u64; 6] = [0, 1, 7, 1000, 1 << 32, u64::MAX];
const STORED_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored");

fn run_tar(mode: &str, members: &[&str]) -> Vec<u8> {
    let archive = Path::new(STORED_DIRECTORY).join("format-1.tar.gz");
    let output = Command::new("tar").arg(mode).arg(archive).args(members).output().unwrap();
    assert!(output.status.success(), "tar {mode} failed for {members:?}");
    output.stdout
}

fn read_fixture(path: &str) -> Vec<u8> {
    run_tar("-xzOf", &[&format!("./{path}")])
}

fn read_records(trace: &[u8]) -> Vec<Record> {
    let mut reader = TraceReader::new(trace).unwrap();
    std::iter::from_fn(|| reader.read_record().unwrap()).collect()
}

/// Compares the line that `compute_value` gives for each seed with the golden file `name`.
#[track_caller]
fn assert_golden<T: Debug>(name: &str, compute_value: impl Fn(u64) -> T) {
    let mut actual = String::new();
    for seed in SEEDS {
        writeln!(actual, "{seed}: {:?}", compute_value(seed)).unwrap();
    }
    let expected = std::fs::read_to_string(format!("{STORED_DIRECTORY}/golden/{name}.txt"));
    assert_eq!(actual, expected.unwrap());
}

#[test]
fn hashes_are_stable() {
    assert_golden("hashes", |seed| {
        [
            hash_words([seed]),
            hash_words([seed, 0]),
            hash_words([1, seed, 3]),
            hash_text(&format!("MPI_Recv é {seed}")),
        ]
    });
}

#[test]
fn draws_are_stable_in_each_domain() {
    use RngDomain::*;
    let domains = [
        Admit,
        Delay,
        Pick,
        Priority,
        ChangePoint,
        Backoff,
        NotYet,
        Perturbation,
        Skew,
        Operands,
        Batch,
        Focus,
    ];
    // A generator may reduce a small, a large and a nearly full range in different ways.
    let bounds = [3, 100_000, 1 << 40, u64::MAX / 3 * 2];
    assert_golden("draws", |seed| {
        let draw = |domain, bound| SeededRng(seed).draw_below(bound, domain, &[2, bound]);
        domains.map(|domain| bounds.map(|bound| draw(domain, bound)))
    });
    assert_golden("chances", |seed| {
        let draw = |key| SeededRng(seed).draw_bool(Share(0.3).into(), Admit, &[key]);
        (0..64).map(|key| if draw(key) { '1' } else { '0' }).collect::<String>()
    });
}

#[test]
fn perturbations_of_a_seed_are_stable() {
    let template = String::from_utf8(read_fixture("jitter.toml")).unwrap();
    let config = Config::parse("the stored template", &template).unwrap();
    assert_golden("perturbations", |seed| {
        (0..24)
            .map(|offset| PerturbationSet::from_seed(&config, seed.wrapping_add(offset)).0)
            .collect::<Vec<_>>()
    });
}

#[test]
fn site_keys_are_stable() {
    let mut site_count = 0;
    for record in read_records(&read_fixture("deadlock/failing/job-0/rank-0.trace")) {
        if let Record::Definition(definition) = record
            && let Definition::Site(expected) = *definition
        {
            let mut site = SiteInfo::new(&expected.call);
            // The dynamic loader gives the main program no name.
            expected.frames.iter().for_each(|&frame| site.push_frame(frame, ""));
            assert_eq!(site, expected);
            site_count += 1;
        }
    }
    assert!(site_count >= 3);
    assert_golden("library-sites", |offset| {
        let mut site = SiteInfo::new("MPI_Waitany");
        site.push_frame(Frame { module: ModuleId(0), offset }, "libsolver.so.3");
        site.key
    });
}

#[test]
fn every_version_1_trace_decodes_and_round_trips_through_version_2() {
    let listing = String::from_utf8(run_tar("-tzf", &[])).unwrap();
    let paths: Vec<_> = listing.lines().filter(|path| path.ends_with(".trace")).collect();
    assert!(paths.len() > 100);
    for path in paths {
        let trace = run_tar("-xzOf", &[path]);
        let header = RankHeader::read_from(&trace[..]).unwrap();
        assert_eq!(header.version(), FormatVersion::V1);
        assert_eq!(header.to_bytes(), trace[..256]);

        let mut records = read_records(&trace);
        records.retain(|record| !matches!(record, Record::CheckFailure(_)));
        let mut writer = TraceWriter::new(Rank(0), 1);
        for record in &records {
            match record {
                Record::Event(event) => writer.write_event(*event),
                Record::Definition(definition) => writer.write_definition(definition),
                _ => panic!("{path} has the unexpected record {record:?}"),
            }
        }
        assert_eq!(read_records(&writer.to_bytes()), records, "{path}");
    }
}

#[test]
fn version_1_trace_yields_its_check_failures() {
    let is_send_buffer_failure = |record: &Record| match record {
        Record::CheckFailure(failure) => failure.name == "send_buffer",
        _ => false,
    };
    let traces = run_tar("-tzf", &["--wildcards", "./send-buffer/failing/*.trace"]);
    let paths = String::from_utf8(traces).unwrap();
    let records: Vec<_> =
        paths.lines().flat_map(|path| read_records(&run_tar("-xzOf", &[path]))).collect();
    assert!(records.iter().any(is_send_buffer_failure));
}

#[test]
fn version_1_journals_decode() {
    for path in ["assertion/failing/job-0/rank-0.checks", "operation/failing/job-0/rank-3.checks"] {
        let bytes = read_fixture(path);
        let journal = Journal::from_bytes(&bytes, FormatVersion::V1).unwrap();
        assert_eq!(journal.failures.len(), 1, "{path}");
        // Version 2 frames the same payload.
        assert!(journal::encode_failure(&journal.failures[0]).ends_with(&bytes), "{path}");
    }
}
