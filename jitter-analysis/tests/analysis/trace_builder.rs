//! Writes small traces, one MPI call at a time.

use jitter_analysis::execution::{Execution, OperationId, OperationIndex, RankExecution};
use jitter_trace::*;

pub const SITE: SiteId = SiteId(0);
const WORLD: CommunicatorIndex = CommunicatorIndex(0);

/// One rank's trace. It defines one site and one communicator, and every tag is 0.
pub struct TraceBuilder {
    pub writer: TraceWriter,
    decision_counts: DecisionKindMap<u64>,
}

impl TraceBuilder {
    pub fn new(rank: u32, world_size: u32) -> Self {
        let mut writer = TraceWriter::new(Rank(rank), world_size);
        writer.write_definition(&Definition::Site(SiteInfo::new("MPI_Barrier")));
        let id = CommunicatorId(1);
        writer.write_definition(&Definition::Communicator { id, member_count: world_size });
        Self { writer, decision_counts: DecisionKindMap::default() }
    }

    pub fn write_event(&mut self, event: Event) -> &mut Self {
        self.writer.write_event(event);
        self
    }

    pub fn complete_operation(&mut self, age: u64) -> &mut Self {
        self.write_event(Event::Completed { age })
    }

    pub fn write_decision(&mut self, kind: DecisionKind, pick: u32) -> &mut Self {
        let index = self.decision_counts[kind];
        self.decision_counts[kind] += 1;
        let misses = PollMisses::default();
        self.write_event(Event::Decision {
            kind,
            index,
            site: SITE,
            pick,
            misses,
            has_more_picks: false,
            in_scope: true,
        })
    }

    pub fn send_message(&mut self, destination: u32, mode: SendMode) -> &mut Self {
        let destination = Rank(destination);
        self.write_event(Event::Send { site: SITE, communicator: WORLD, destination, tag: 0, mode })
            .complete_operation(0)
    }

    pub fn post_receive(&mut self, source: Option<u32>) -> &mut Self {
        let source = source.map(Rank);
        self.write_event(Event::Post {
            site: SITE,
            communicator: WORLD,
            source,
            tag: Some(0),
            is_probe: false,
        })
    }

    pub fn receive_from(&mut self, source: u32) -> &mut Self {
        self.post_receive(Some(source)).complete_operation(0)
    }

    /// A blocking wildcard receive that matches `source`.
    pub fn receive_wildcard(&mut self, source: u32) -> &mut Self {
        self.post_receive(None)
            .write_event(Event::Matched { age: 0, source: Rank(source), tag: 0 })
            .write_decision(DecisionKind::Match, source)
            .complete_operation(0)
    }

    pub fn probe_source(&mut self, source: u32) -> &mut Self {
        let source = Some(Rank(source));
        self.write_event(Event::Post {
            site: SITE,
            communicator: WORLD,
            source,
            tag: Some(0),
            is_probe: true,
        })
        .complete_operation(0)
    }

    pub fn call_collective(
        &mut self,
        site: SiteId,
        flow: CollectiveFlow,
        is_root: bool,
    ) -> &mut Self {
        self.write_event(Event::Collective { site, communicator: WORLD, flow, is_root })
            .complete_operation(0)
    }

    pub fn load_rank(&self) -> Result<RankExecution, TraceError> {
        RankExecution::from_trace(&self.writer.to_bytes()[..])
    }
}

pub fn create_builders<const WORLD_SIZE: usize>() -> [TraceBuilder; WORLD_SIZE] {
    std::array::from_fn(|rank| TraceBuilder::new(rank as u32, WORLD_SIZE as u32))
}

pub fn load_execution(traces: &[TraceBuilder]) -> Execution {
    Execution::new(traces.iter().map(|trace| trace.load_rank().unwrap()).collect()).unwrap()
}

pub fn create_operation_id(rank: u32, index: usize) -> OperationId {
    OperationId { rank: Rank(rank), index: OperationIndex::new(index) }
}
