//! Builds a [`RankExecution`] from a stream of records, and validates every id in them.

use std::io::Read;

use jitter_trace::{
    CommunicatorIndex, DecisionKind, Definition, Event, HeaderField, Picks, Rank, Record, SiteId,
    SkippedRecord, Tag, TraceError, TraceReader,
};

use super::decision::{Candidate, Decision};
use super::ids::OperationIndex;
use super::operation::{Operation, OperationKind, Step};
use super::rank::RankExecution;

/// A decision's index exceeds the number of those recorded only by the receives still pending.
const MAX_PENDING_RECEIVES: u64 = 1 << 24;

/// A record refers to an id that is undefined, or contradicts an earlier record.
struct InvalidRecord;

#[inline]
fn require(condition: bool) -> Result<(), InvalidRecord> {
    if condition { Ok(()) } else { Err(InvalidRecord) }
}

#[derive(Default)]
struct Loader {
    rank: RankExecution,
    world_size: u64,
    /// The trace's numbers, ascending, of the operations that `rank.operations` omits.
    omitted_operations: Vec<u64>,
    /// The operation of the last `Matched` or `Cancelled`, unless a decision has claimed it.
    last_matched: Option<OperationIndex>,
    /// The first of `rank.candidates` that no decision has claimed.
    first_unclaimed_candidate: u32,
    /// Whether the next decision record is another pick of the last decision.
    expects_more_picks: bool,
}

impl RankExecution {
    /// Reads a rank's trace, of any supported version, as a stream.
    pub fn from_trace(input: impl Read) -> Result<Self, TraceError> {
        let mut reader = TraceReader::new(input)?;
        let world_size = reader.header().get(HeaderField::WorldSize);
        let mut loader = Loader { world_size, ..Loader::default() };
        loop {
            let result = match reader.read_buffered_event() {
                Some(event) => loader.add_event(event),
                None => match reader.read_record()? {
                    Some(record) => loader.add_record(record),
                    None => break,
                },
            };
            result.map_err(|InvalidRecord| TraceError::Corrupt(reader.offset()))?;
        }
        let mut rank = Self { header: reader.into_header(), ..loader.rank };
        rank.decisions.sort_by_key(|decision| (decision.kind, decision.index));
        Ok(rank)
    }
}

impl Loader {
    #[inline(never)]
    fn add_record(&mut self, record: Record) -> Result<(), InvalidRecord> {
        match record {
            Record::Event(event) => self.add_event(event)?,
            Record::Definition(definition) => self.add_definition(*definition)?,
            Record::CheckFailure(failure) => {
                failure.sites.iter().try_for_each(|&site| self.validate_site(site))?;
                self.rank.check_failures.push(*failure);
            }
            Record::Skipped(SkippedRecord::Operation) => self.omit_operation(),
            Record::Skipped(SkippedRecord::Decision) => {
                self.rank.unanalyzed_record_count += 1;
                self.last_matched = None;
                self.first_unclaimed_candidate = self.rank.candidates.len() as u32;
            }
            Record::Skipped(SkippedRecord::Other) => self.rank.unanalyzed_record_count += 1,
        }
        Ok(())
    }

    fn add_definition(&mut self, definition: Definition) -> Result<(), InvalidRecord> {
        let rank = &mut self.rank;
        match definition {
            Definition::Module(path) => rank.modules.push(path),
            Definition::Site(site) => {
                let module_count = rank.modules.len();
                require(site.frames.iter().all(|frame| frame.module.as_usize() < module_count))?;
                rank.sites.push(site);
            }
            Definition::Communicator { id, .. } => rank.communicators.push(id),
            Definition::ReorderedReduction(site) => rank.reordered_reductions.push(site),
            // Only omitted operations refer to these.
            Definition::Window(_) | Definition::Path(_) => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn add_event(&mut self, event: Event) -> Result<(), InvalidRecord> {
        match event {
            Event::Send { site, communicator, destination, tag, mode } => {
                let kind = OperationKind::Send(mode);
                self.start_operation(kind, site, communicator, Some(destination), Some(tag))?;
            }
            Event::Post { site, communicator, source, tag, is_probe } => {
                let kind = if is_probe { OperationKind::Probe } else { OperationKind::Receive };
                self.start_operation(kind, site, communicator, source, tag)?;
            }
            Event::Collective { site, communicator, flow, is_root } => {
                let kind = OperationKind::Collective { flow, is_root };
                self.start_operation(kind, site, communicator, None, None)?;
            }
            Event::Matched { age, source, tag } => {
                self.validate_rank(source)?;
                self.last_matched = self.resolve_age(age)?;
                if let Some(index) = self.last_matched {
                    let operation = &mut self.rank.operations[index.as_usize()];
                    require(operation.is_receive_or_probe())?;
                    operation.set_match(source, tag);
                }
            }
            Event::Completed { age } => {
                if let Some(index) = self.resolve_age(age)? {
                    let step = self.rank.end_step();
                    let completion = &mut self.rank.operations[index.as_usize()].completion;
                    require(completion.replace(step).is_none())?;
                    self.rank.steps.push(Step::from_completion(index));
                }
            }
            Event::Cancelled { age } => {
                self.last_matched = self.resolve_age(age)?;
                if let Some(index) = self.last_matched {
                    self.rank.operations[index.as_usize()].kind = OperationKind::Cancelled;
                }
            }
            Event::Candidate { age, array_index } => {
                if let Some(operation) = self.resolve_age(age)? {
                    self.rank.candidates.push(Candidate { operation, array_index });
                }
            }
            Event::Decision { kind, index, site, pick, misses, has_more_picks, in_scope } => {
                if std::mem::replace(&mut self.expects_more_picks, has_more_picks) {
                    self.rank.decisions.last_mut().ok_or(InvalidRecord)?.picks.push(pick);
                    return Ok(());
                }
                self.validate_site(site)?;
                self.validate_site(misses.site)?;
                require(index < self.rank.decisions.len() as u64 + MAX_PENDING_RECEIVES)?;
                let operation = self.claim_operation(kind, pick);
                let candidates = self.first_unclaimed_candidate..self.rank.candidates.len() as u32;
                self.first_unclaimed_candidate = candidates.end;
                self.rank.decisions.push(Decision {
                    kind,
                    in_scope,
                    index,
                    site,
                    picks: Picks::from([pick]),
                    misses,
                    operation,
                    next_step: self.rank.end_step(),
                    candidates,
                });
            }
            Event::WindowAccess(_) | Event::WindowSync(_) | Event::FileAccess(_) => {
                self.omit_operation();
            }
            Event::ThreadSwitch { .. } | Event::ByteRange(_) | Event::PayloadHash(_) => {}
        }
        Ok(())
    }

    #[inline]
    fn validate_site(&self, site: SiteId) -> Result<(), InvalidRecord> {
        require(self.rank.get_site(site).is_some())
    }

    #[inline]
    fn validate_rank(&self, rank: Rank) -> Result<(), InvalidRecord> {
        require(u64::from(rank.0) < self.world_size)
    }

    #[inline(always)]
    fn start_operation(
        &mut self,
        kind: OperationKind,
        site: SiteId,
        communicator: CommunicatorIndex,
        peer: Option<Rank>,
        tag: Option<Tag>,
    ) -> Result<(), InvalidRecord> {
        self.validate_site(site)?;
        if let Some(peer) = peer {
            self.validate_rank(peer)?;
        }
        let rank = &mut self.rank;
        require(communicator.as_usize() < rank.communicators.len())?;
        require(rank.operations.len() < Step::MAX_OPERATION_COUNT)?;
        let operation = Operation::new(kind, site, rank.end_step(), communicator.0, peer, tag);
        rank.steps.push(Step::from_start(OperationIndex::new(rank.operations.len())));
        rank.operations.push(operation);
        Ok(())
    }

    /// The number of operations that the trace has started, including the omitted ones.
    #[inline]
    fn count_started_operations(&self) -> u64 {
        (self.rank.operations.len() + self.omitted_operations.len()) as u64
    }

    /// Counts an operation that has no `OperationKind`, so that the ages of the others stay right.
    #[cold]
    fn omit_operation(&mut self) {
        self.omitted_operations.push(self.count_started_operations());
        self.rank.unanalyzed_record_count += 1;
    }

    /// The operation with `age`, or `None` if it was omitted.
    #[inline(always)]
    fn resolve_age(&self, age: u64) -> Result<Option<OperationIndex>, InvalidRecord> {
        let started_count = self.count_started_operations();
        require(age < started_count)?;
        let number = started_count - 1 - age;
        Ok(match self.omitted_operations.binary_search(&number) {
            Ok(_) => None,
            Err(omitted_count) => Some(OperationIndex::new(number as usize - omitted_count)),
        })
    }

    /// The operation that a decision with `kind` and first `pick` refers to.
    #[inline]
    fn claim_operation(&mut self, kind: DecisionKind, pick: u32) -> Option<OperationIndex> {
        match kind {
            DecisionKind::Match | DecisionKind::Probe => self.last_matched.take(),
            DecisionKind::Any => {
                let first = self.rank.candidates.get(self.first_unclaimed_candidate as usize)?;
                (first.array_index == pick).then_some(first.operation)
            }
            DecisionKind::Poll => None,
        }
    }
}
