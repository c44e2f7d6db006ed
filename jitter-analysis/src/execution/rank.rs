//! One rank's part of an execution.

use std::ops::Index;

use jitter_trace::{
    CheckFailure, CommunicatorId, DecisionKind, DecisionKindMap, ForcedDecision, Picks, RankHeader,
    SiteId, SiteInfo, Timing,
};

use super::decision::{Candidate, Decision, MissSequence};
use super::ids::{OperationIndex, StepIndex};
use super::operation::{Operation, Step};

/// The content of one rank's trace and journal.
#[derive(Debug, Default)]
pub struct RankExecution {
    /// The trace's header.
    pub header: RankHeader,
    /// The path of each module.
    pub modules: Vec<String>,
    /// Each call site.
    pub sites: Vec<SiteInfo>,
    /// The failures of its checks.
    pub check_failures: Vec<CheckFailure>,
    /// The sites of the reductions whose operands were permuted.
    pub reordered_reductions: Vec<SiteId>,
    /// Its operations, in order of start.
    pub operations: Vec<Operation>,
    /// Their starts and completions, in program order.
    pub steps: Vec<Step>,
    /// Its decisions, sorted by kind and then by index.
    pub decisions: Vec<Decision>,
    /// The number of records that were skipped, or that start an operation of no `OperationKind`.
    pub unanalyzed_record_count: u64,
    pub(super) candidates: Vec<Candidate>,
    pub(super) communicators: Vec<CommunicatorId>,
}

impl RankExecution {
    /// Adds the `failures` of the rank's journal, without the sites that the trace does not define.
    pub fn add_check_failures(&mut self, failures: impl IntoIterator<Item = CheckFailure>) {
        for mut failure in failures {
            failure.sites.retain(|&site| self.get_site(site).is_some());
            self.check_failures.push(failure);
        }
    }

    /// A site that the header or journal names. A trace that reached its limit may lack it.
    pub fn get_site(&self, site: SiteId) -> Option<&SiteInfo> {
        self.sites.get(site.as_usize())
    }

    /// The step at `index`, or `None` at the end.
    #[inline]
    pub fn get_step(&self, index: StepIndex) -> Option<Step> {
        self.steps.get(index.as_usize()).copied()
    }

    /// The index one past the last step.
    #[inline]
    pub fn end_step(&self) -> StepIndex {
        StepIndex::new(self.steps.len())
    }

    /// Each operation with its index.
    pub fn enumerate_operations(&self) -> impl Iterator<Item = (OperationIndex, &Operation)> {
        let operations = self.operations.iter().enumerate();
        operations.map(|(index, operation)| (OperationIndex::new(index), operation))
    }

    /// The decision with `kind` and `index`.
    pub fn find_decision(&self, kind: DecisionKind, index: u64) -> Option<&Decision> {
        let get_key = |decision: &Decision| (decision.kind, decision.index);
        let position = self.decisions.binary_search_by_key(&(kind, index), get_key).ok()?;
        Some(&self.decisions[position])
    }

    /// The recorded requests of `decision`, an any or some call of this rank.
    pub fn get_candidates(&self, decision: &Decision) -> &[Candidate] {
        &self.candidates[decision.candidates.start as usize..decision.candidates.end as usize]
    }

    /// For each kind, the misses that no success followed.
    pub fn list_trailing_misses(&self) -> impl Iterator<Item = MissSequence> {
        DecisionKind::ALL.into_iter().filter_map(|kind| {
            let end = self.decisions.partition_point(|decision| decision.kind <= kind);
            let last = self.decisions[..end].last().filter(|decision| decision.kind == kind);
            let index = last.map_or(0, |decision| decision.index + 1);
            let misses = self.header.get_misses(kind);
            let sequence = MissSequence { kind, index, count: misses.count, site: misses.site };
            (misses.count > 0).then_some(sequence)
        })
    }

    /// The misses before each success of a poll, even if there were none, then the trailing ones.
    pub fn list_miss_sequences(&self) -> impl Iterator<Item = MissSequence> {
        let polls = self.decisions.iter().filter(|decision| decision.kind.has_misses());
        polls.map(Decision::to_miss_sequence).chain(self.list_trailing_misses())
    }

    /// Forces the picks of every decision, and leaves the timing of polls free.
    pub fn force_picks(&self) -> Vec<ForcedDecision> {
        let decisions = self.decisions.iter().filter(|decision| decision.kind.has_picks());
        decisions.map(|decision| decision.to_forced(Timing::Free)).collect()
    }

    /// Forces the decisions that satisfy `is_kept`, with the exact misses before each. The misses
    /// before the first other decision of each kind are forced too, since the control flow that
    /// reaches later decisions may depend on them.
    pub fn force_exactly(&self, is_kept: impl Fn(&Decision) -> bool) -> Vec<ForcedDecision> {
        let mut forced = Vec::new();
        let mut first_unforced = DecisionKindMap::<Option<MissSequence>>::default();
        for decision in &self.decisions {
            if is_kept(decision) {
                forced.push(decision.to_exact_forced());
            } else {
                first_unforced[decision.kind].get_or_insert(decision.to_miss_sequence());
            }
        }
        for misses in self.list_trailing_misses() {
            first_unforced[misses.kind].get_or_insert(misses);
        }
        for &MissSequence { kind, index, count, .. } in first_unforced.values().flatten() {
            if count > 0 {
                let timing = Timing::AtLeast(count);
                forced.push(ForcedDecision { kind, index, picks: Picks::new(), timing });
            }
        }
        forced
    }
}

impl Index<OperationIndex> for RankExecution {
    type Output = Operation;

    #[inline]
    fn index(&self, index: OperationIndex) -> &Operation {
        &self.operations[index.as_usize()]
    }
}

impl Index<SiteId> for RankExecution {
    type Output = SiteInfo;

    #[inline]
    fn index(&self, site: SiteId) -> &SiteInfo {
        &self.sites[site.as_usize()]
    }
}
