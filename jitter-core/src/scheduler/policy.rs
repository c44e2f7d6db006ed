//! The state of the scheduler, and the admission of calls by scope and probability.

use std::ops::RangeInclusive;

use jitter_config::Config;
use jitter_trace::{
    CallPoint, CallSite, Clock, DecisionKind, DecisionKindMap, Fraction, Nanos, Perturbation,
    PerturbationSet, Rank, RankHeader, ReplaySchedule, RngDomain, SeededRng, SiteId, Tag,
    hash_words,
};
use rustc_hash::FxHashMap;

use crate::budget::{Budget, BudgetUsage};
use crate::fault::Fault;
use crate::strategy::{Strategy, create_strategy};

/// A call site counts as new, and has priority, for this many holds or polls.
pub(super) const NEW_SITE_LIMIT: u32 = 32;
/// The values of `focus_quarters` in [`BudgetConfig::new`] that a seed draws from.
const FOCUS_QUARTERS: [u64; 6] = [0, 0, 1, 2, 3, 8];

/// The inputs of a [`Scheduler`].
pub struct SchedulerSetup {
    /// The job's settings.
    pub config: Config,
    /// The job's seed.
    pub seed: u64,
    /// This rank.
    pub rank: Rank,
    /// The number of ranks.
    pub world_size: u32,
    /// This rank's forced decisions.
    pub schedule: ReplaySchedule,
    /// What the node has spent.
    pub budget_usage: &'static BudgetUsage,
    /// This rank's counters.
    pub header: &'static RankHeader,
    /// The node's clock.
    pub clock: Clock,
}

/// The properties of a call that the scope is matched against.
pub struct ScopeQuery<'a> {
    /// The function's name, without `_c`.
    pub function_name: &'a str,
    /// The tag, if the call has one.
    pub tag: Option<Tag>,
    /// Returns the communicator's name, if there is one. Called only if the scope lists names.
    pub get_communicator_name: &'a dyn Fn() -> Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct SiteStatistics {
    call_count: u64,
    pub hold_count: u32,
    /// 0, 1 or 2, if the site's last decision had one, two, or more candidates.
    pub last_outcome: usize,
    /// Consecutive holds that found one candidate, for each preceding `last_outcome`. A loop over
    /// n senders has a choice n - 1 times and then none, and this learns to skip that last hold.
    pub futile_hold_counts: [u32; 3],
    /// The "not yet" answers since the site's last success.
    pub denial_count: u32,
    /// The calls that a slowdown has paused.
    pub pause_count: u32,
}

/// One rank's policy.
pub struct Scheduler {
    pub(crate) config: Config,
    pub(crate) perturbations: PerturbationSet,
    /// Whether the program is inside a region that may be perturbed.
    pub(crate) is_in_region: bool,
    pub(super) rng: SeededRng,
    probability: Fraction,
    /// This rank's part of the key of each draw for `probability`.
    admission_salt: u64,
    pub(super) send_delays: RangeInclusive<Nanos>,
    pub(super) has_default_delays: bool,
    pub(super) slowdown_end_time: Option<Nanos>,
    rank: Rank,
    is_rank_in_scope: bool,
    pub(super) strategy: Option<Box<dyn Strategy>>,
    pub(super) schedule: ReplaySchedule,
    /// The number of forced decisions that could not be met.
    pub(super) divergence_count: u32,
    /// Holds have been counted as added time up to here.
    pub(super) counted_until: Nanos,
    pub(super) budget: Budget,
    pub(super) header: &'static RankHeader,
    pub(super) clock: Clock,
    /// Indexed by [`SiteId`].
    sites: Vec<SiteStatistics>,
    pub(super) next_indices: DecisionKindMap<u64>,
    /// How often each candidate was passed over since it was last picked.
    pub(super) bypass_counts: FxHashMap<(DecisionKind, u32), u32>,
}

impl Scheduler {
    /// A scheduler that has made no decision.
    pub fn new(setup: SchedulerSetup) -> Self {
        let SchedulerSetup {
            config,
            seed,
            rank,
            world_size,
            schedule,
            budget_usage,
            header,
            clock,
        } = setup;
        let rng = SeededRng(seed);
        let focus_index = match config.strategy {
            jitter_config::Strategy::Reverse => 0,
            _ => rng.draw_below(FOCUS_QUARTERS.len() as u64, RngDomain::Focus, &[]) as usize,
        };
        let mut perturbations = PerturbationSet::from_seed(&config, seed);
        if Fault::AlwaysSynchronousSends.is_injected() {
            perturbations = perturbations.iter().chain([Perturbation::SyncSends]).collect();
        }
        let (min_delay, max_delay) = config.send.get_delay_range();
        let slowdown = config.steer.as_ref().and_then(|steer| steer.slowdown.as_ref());
        let ranks = &config.scope.ranks;
        Self {
            perturbations,
            is_in_region: config.scope.start,
            rng,
            probability: config.probability.into(),
            admission_salt: hash_words([seed, RngDomain::Admit as u64, rank.0.into()]),
            send_delays: min_delay.as_nanos()..=max_delay.as_nanos(),
            has_default_delays: config.send.has_default_delays(),
            slowdown_end_time: slowdown.map(|slowdown| clock() + slowdown.duration.as_nanos()),
            rank,
            is_rank_in_scope: config.probability.is_enabled()
                && (ranks.is_empty() || ranks.iter().any(|span| span.contains(rank.0))),
            strategy: create_strategy(config.strategy, seed, rank, world_size),
            schedule,
            divergence_count: 0,
            counted_until: 0,
            budget: Budget::new(&config.budget, budget_usage, clock(), FOCUS_QUARTERS[focus_index]),
            header,
            clock,
            sites: Vec::new(),
            next_indices: DecisionKindMap::default(),
            bypass_counts: FxHashMap::default(),
            config,
        }
    }

    /// Whether the scope excludes every call that this rank could make now.
    #[inline]
    pub(super) fn is_rank_excluded(&self) -> bool {
        !(self.is_rank_in_scope && self.is_in_region)
    }

    /// Whether the scope allows perturbing the call that `query` describes.
    #[inline(always)]
    pub(crate) fn is_in_scope(&self, query: &ScopeQuery) -> bool {
        let scope = &self.config.scope;
        let is_tag_listed = |tag| scope.tags.iter().any(|span| span.contains(tag));
        !self.is_rank_excluded()
            && (scope.calls.is_empty()
                || scope.calls.iter().any(|call| call.0 == query.function_name))
            && (scope.tags.is_empty() || query.tag.is_none_or(is_tag_listed))
            && (scope.comms.is_empty()
                || (query.get_communicator_name)().is_none_or(|name| scope.comms.contains(&name)))
    }

    /// Whether `probability` skips some calls, and no sweep or replay needs them.
    #[inline]
    pub(crate) fn is_sampling(&self) -> bool {
        self.probability != Fraction::ONE && self.config.steer.is_none()
    }

    /// Counts a call at `site`, and returns its point if it may be perturbed.
    #[inline(always)]
    pub fn admit_call(&mut self, site: CallSite, query: &ScopeQuery) -> Option<CallPoint> {
        self.count_call(site, query).filter(|&point| self.is_sampled(point))
    }

    /// Counts a call at `site` and returns `true`, unless [`Scheduler::admit_call`] would admit it.
    #[inline(always)]
    pub(crate) fn try_skip_call(&mut self, site: CallSite, query: &ScopeQuery) -> bool {
        let is_admitted = self.admit_call(site, query).is_some();
        if is_admitted {
            self.get_statistics(site.id).call_count -= 1;
        }
        !is_admitted
    }

    /// The draw for `probability`. Every call makes it, so it is a hash and not a generator.
    #[inline(always)]
    pub(super) fn is_sampled(&self, CallPoint { site, occurrence }: CallPoint) -> bool {
        let key = (self.admission_salt ^ site.key).wrapping_add(occurrence);
        self.probability.contains_hash(hash_words([key]))
    }

    /// Counts a call at `site` and returns its point, if it is in scope.
    #[inline(always)]
    pub(super) fn count_call(&mut self, site: CallSite, query: &ScopeQuery) -> Option<CallPoint> {
        if !self.is_in_scope(query) {
            return None;
        }
        let statistics = self.get_statistics(site.id);
        statistics.call_count += 1;
        Some(CallPoint { site, occurrence: statistics.call_count - 1 })
    }

    /// Returns the index of the current decision of `kind`, and advances to the next.
    #[inline]
    pub(crate) fn take_decision_index(&mut self, kind: DecisionKind) -> u64 {
        self.next_indices[kind] += 1;
        self.next_indices[kind] - 1
    }

    /// Whether this rank follows a recorded run, and has not diverged from it.
    pub(crate) fn is_replaying(&self) -> bool {
        self.divergence_count == 0 && self.config.steer.as_ref().is_some_and(|steer| steer.exact)
    }

    /// Whether a "some" call at `point` reports every complete request, or only its pick.
    pub(crate) fn reports_all_complete(&self, point: CallPoint) -> bool {
        self.draw_bool(Fraction::from_negative_exponent(1), RngDomain::Batch, point)
    }

    #[inline]
    pub(super) fn get_statistics(&mut self, site: SiteId) -> &mut SiteStatistics {
        if site.as_usize() >= self.sites.len() {
            self.sites.resize(site.as_usize() + 1, SiteStatistics::default());
        }
        &mut self.sites[site.as_usize()]
    }

    #[inline]
    pub(super) fn get_draw_key(&self, point: CallPoint) -> [u64; 3] {
        [self.rank.0.into(), point.site.key, point.occurrence]
    }

    #[inline]
    pub(super) fn draw_bool(&self, odds: Fraction, domain: RngDomain, point: CallPoint) -> bool {
        self.rng.draw_bool(odds, domain, &self.get_draw_key(point))
    }
}
