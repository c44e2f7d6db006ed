use std::assert_matches;

use super::framed::{self, FramedDecision, RecordType};
use super::opcode;
use crate::journal::{self, Journal};
use crate::*;

const MAX_SITE: SiteId = SiteId(u32::MAX);

fn create_decision(kind: DecisionKind, index: u64, pick: u32, misses: PollMisses) -> Event {
    let site = SiteId(0);
    Event::Decision { kind, index, site, pick, misses, has_more_picks: false, in_scope: true }
}

/// Every event. Those with the most fields have their longest encoding.
fn list_events() -> Vec<Event> {
    let (site, communicator, window) = (MAX_SITE, CommunicatorIndex(1), WindowIndex(u32::MAX));
    let misses = PollMisses { count: u32::MAX, site, denied: true };
    let mut events = vec![
        Event::Send {
            site,
            communicator,
            destination: Rank(299),
            tag: u32::MAX >> 1,
            mode: SendMode::MadeSynchronous,
        },
        Event::Post { site, communicator, source: None, tag: Some(0), is_probe: true },
        Event::Post { site, communicator, source: Some(Rank(0)), tag: None, is_probe: false },
        Event::Matched { age: 0, source: Rank(3), tag: 0 },
        Event::Collective { site, communicator, flow: CollectiveFlow::ToRoot, is_root: true },
        Event::Candidate { age: 2, array_index: 7 },
        Event::Completed { age: 2 },
        Event::Cancelled { age: 1 },
        Event::ThreadSwitch { thread: ThreadId(200) },
        Event::WindowAccess(WindowAccess {
            site,
            window,
            target: Rank(5),
            kind: WindowAccessKind::CompareAndSwap,
        }),
        Event::WindowSync(WindowSync { site, window, peer: None, kind: WindowSyncKind::Flush }),
        Event::FileAccess(FileAccess {
            site,
            path: PathId(1),
            kind: FileAccessKind::Rename(PathId(2)),
            error_number: 17,
        }),
        Event::ByteRange(ByteRange {
            age: u64::MAX,
            space: AddressSpace::TargetWindow,
            is_write: true,
            offset: u64::MAX,
            block_length: u64::MAX,
            block_count: u32::MAX,
            stride: u64::MAX,
        }),
        Event::PayloadHash(PayloadHash { age: u64::MAX, hash: 1, norm_bits: Some(u64::MAX) }),
    ];
    for kind in DecisionKind::ALL {
        events.push(create_decision(kind, 1 << 62, 3, PollMisses::default()));
        events.push(create_decision(kind, 2, CANCELLED_PICK, misses));
    }
    events
}

fn list_definitions() -> Vec<Definition> {
    let mut site = SiteInfo::new("MPI_Recv");
    site.push_frame(Frame { module: ModuleId(0), offset: 0x1234 }, "libsolver.so");
    site.python_frames.push(("solver.py".into(), 12));
    vec![
        Definition::Module("/lib/libsolver.so".into()),
        Definition::Site(site),
        Definition::Communicator { id: CommunicatorId(u64::MAX), member_count: 300 },
        Definition::ReorderedReduction(SiteId(0)),
        Definition::Window(WindowInfo {
            id: 7,
            communicator: CommunicatorIndex(0),
            base_address: 1 << 46,
            size: 4096,
            displacement_unit: 8,
        }),
        Definition::Path(b"/scratch/\xff".to_vec()),
    ]
}

fn write_sample_trace() -> Vec<u8> {
    let mut writer = TraceWriter::new(Rank(0), 300);
    list_definitions().iter().for_each(|definition| writer.write_definition(definition));
    list_events().into_iter().for_each(|event| writer.write_event(event));
    writer.to_bytes()
}

fn write_raw_trace(records: &[u8]) -> Vec<u8> {
    let mut writer = TraceWriter::new(Rank(0), 1);
    writer.write_bytes(records);
    writer.to_bytes()
}

fn read_records(trace: &[u8]) -> Result<Vec<Record>, TraceError> {
    let mut reader = TraceReader::new(trace)?;
    std::iter::from_fn(|| reader.read_record().transpose()).collect()
}

fn encode_event(event: Event) -> Vec<u8> {
    let mut bytes = [0; MAX_EVENT_BYTES];
    let length = EventEncoder::default().encode(event, &mut bytes);
    bytes[..length].to_vec()
}

#[test]
fn every_record_round_trips() {
    let definitions = list_definitions().into_iter().map(Box::new).map(Record::Definition);
    let expected: Vec<_> =
        definitions.chain(list_events().into_iter().map(Record::Event)).collect();
    assert_eq!(read_records(&write_sample_trace()).unwrap(), expected);
}

#[test]
fn records_round_trip_across_buffer_refills() {
    let long_path = Definition::Path(vec![b'x'; 200_000]);
    let events = list_events().repeat(2000);
    let mut writer = TraceWriter::new(Rank(0), 1);
    events.iter().for_each(|&event| writer.write_event(event));
    writer.write_definition(&long_path);
    let mut expected: Vec<_> = events.into_iter().map(Record::Event).collect();
    expected.push(Record::Definition(Box::new(long_path)));
    assert!(read_records(&writer.to_bytes()).unwrap() == expected);
}

#[test]
fn wildcard_decision_takes_three_bytes_up_to_128_ranks_and_four_up_to_16384() {
    let create_event = |pick| create_decision(DecisionKind::Match, 0, pick, PollMisses::default());
    assert_eq!([127, 16_383].map(|pick| encode_event(create_event(pick)).len()), [3, 4]);
}

#[test]
fn uncommitted_bytes_of_a_killed_rank_are_ignored() {
    let trace = write_sample_trace();
    let extended = [&trace[..], &[0x10, 0x80, 0, 0, 0]].concat();
    assert_eq!(read_records(&extended).unwrap(), read_records(&trace).unwrap());
}

#[test]
fn truncated_foreign_and_newer_files_give_distinct_errors() {
    let mut trace = write_sample_trace();
    for length in 0..trace.len() {
        assert_matches!(read_records(&trace[..length]), Err(TraceError::Truncated));
    }
    assert_matches!(read_records(&[b'x'; 300]), Err(TraceError::NotATrace));
    trace[8] = 3;
    assert_matches!(read_records(&trace), Err(TraceError::NewerVersion(3)));
}

#[test]
fn invalid_records_are_corrupt_at_their_offset() {
    let invalid_records: [&[u8]; _] = [
        &[0],
        &[opcode::VERSION_1_NOTE, 4, 0],
        &[opcode::SEND, 0, 0],
        &[opcode::THREAD_SWITCH, 0xff, 0xff, 0xff, 0xff, 0x7f],
        &[opcode::FRAMED, 99, 5, 0],
        &[opcode::FRAMED, RecordType::Communicator as u8, 1, 0, 0],
        &[opcode::FRAMED, RecordType::Module as u8, 2, 1, 0xff],
        &[opcode::FRAMED_OPERATION, RecordType::Module as u8, 1, 0],
    ];
    for record in invalid_records {
        let trace = write_raw_trace(&[&[opcode::COMPLETED, 0], record].concat());
        assert_matches!(read_records(&trace), Err(TraceError::Corrupt(514)), "{record:?}");
    }
}

#[test]
fn unknown_record_types_and_variants_are_skipped_and_counted() {
    let records: [&[u8]; _] = [
        &[opcode::FRAMED, 0xe8, 0x07, 2, 0xff, 0xff],
        &[opcode::FRAMED_OPERATION, 99, 0],
        &[opcode::FRAMED_OPERATION, RecordType::WindowAccess as u8, 4, 0, 0, 0, 99],
        &[opcode::COMPLETED, 1],
    ];
    let trace = write_raw_trace(&records.concat());
    let mut reader = TraceReader::new(&trace[..]).unwrap();
    for expected in [SkippedRecord::Other, SkippedRecord::Operation, SkippedRecord::Operation] {
        assert_eq!(reader.read_record().unwrap(), Some(Record::Skipped(expected)));
    }
    assert_eq!(reader.read_record().unwrap(), Some(Record::Event(Event::Completed { age: 1 })));
    assert_eq!(reader.skipped_record_count(), 3);
}

#[test]
fn trailing_fields_of_framed_records_are_ignored() {
    let events = list_events().into_iter().map(encode_event);
    let records = events.chain(list_definitions().into_iter().map(|record| record.to_bytes()));
    let framed: Vec<_> = records
        .filter(|record| matches!(record[0], opcode::FRAMED | opcode::FRAMED_OPERATION))
        .collect();
    assert_eq!(framed.len(), 11);
    for record in framed {
        let mut extended = [&record[..], &[0xff, 0xff]].concat();
        extended[2] += 2;
        assert_eq!(
            read_records(&write_raw_trace(&extended.repeat(2))).unwrap(),
            read_records(&write_raw_trace(&record.repeat(2))).unwrap()
        );
    }
}

#[test]
fn opcode_of_a_framed_event_says_whether_it_starts_an_operation() {
    for event in list_events() {
        match encode_event(event)[0] {
            opcode::FRAMED => assert!(!event.starts_operation()),
            opcode::FRAMED_OPERATION => assert!(event.starts_operation()),
            _ => {}
        }
    }
}

#[test]
fn framed_decision_is_decoded_if_its_kind_is_known_and_skipped_otherwise() {
    let (index, site, pick) = (u64::MAX, MAX_SITE, u32::MAX);
    let misses = PollMisses { count: u32::MAX, site, denied: true };
    let (has_more_picks, in_scope) = (true, false);
    let round_trip = |kind_code| {
        let decision =
            FramedDecision { kind_code, index, site, pick, misses, has_more_picks, in_scope };
        let mut bytes = [0; MAX_EVENT_BYTES];
        let length = framed::encode_event(RecordType::Decision, &decision, &mut bytes);
        read_records(&write_raw_trace(&bytes[..length])).unwrap()
    };
    let kind = DecisionKind::Poll;
    let expected = Event::Decision { kind, index, site, pick, misses, has_more_picks, in_scope };
    assert_eq!(round_trip(kind.to_code()), [Record::Event(expected)]);
    assert_eq!(round_trip(u32::MAX), [Record::Skipped(SkippedRecord::Decision)]);
}

#[test]
fn journal_round_trips_and_counts_unknown_records() {
    let directory = tempfile::tempdir().unwrap();
    let path = journal::get_path(directory.path(), Rank(3));
    let read_journal = || Journal::from_file(&path, FormatVersion::CURRENT).unwrap();
    assert_eq!(read_journal(), Journal::default());

    let failures = ["first", "second"].map(|name| CheckFailure {
        name: name.into(),
        message: "the buffer changed".into(),
        sites: vec![SiteId(2), SiteId(0)],
    });
    std::fs::write(&path, [opcode::FRAMED, 99, 1, 0]).unwrap();
    journal::append_failures(&path, &failures[..1]).unwrap();
    journal::append_failures(&path, &failures[1..]).unwrap();
    assert_eq!(read_journal(), Journal { failures: failures.to_vec(), skipped_record_count: 1 });

    let bytes = journal::encode_failure(&failures[0]);
    for length in 1..bytes.len() {
        let result = Journal::from_bytes(&bytes[..length], FormatVersion::CURRENT);
        assert_matches!(result, Err(TraceError::Truncated));
    }
}
