//! What the unit tests share: a simulated clock, and a scheduler that reads it.

use std::cell::Cell;

use jitter_config::Config;
use jitter_trace::{ForcedDecision, Nanos, Rank, RankHeader, ReplaySchedule};

use crate::scheduler::{Scheduler, SchedulerSetup, ScopeQuery};

pub const ANY_CALL: ScopeQuery =
    ScopeQuery { function_name: "MPI_Test", tag: None, get_communicator_name: &|| None };

thread_local! {
    static TIME: Cell<Nanos> = const { Cell::new(0) };
}

pub fn get_time() -> Nanos {
    TIME.get()
}

pub fn advance_clock(duration: Nanos) {
    TIME.set(get_time() + duration);
}

/// The scheduler of rank 0 of 5 under `settings`, and its counters.
pub fn create_scheduler(
    settings: &str,
    seed: u64,
    forced: &[ForcedDecision],
) -> (Scheduler, &'static RankHeader) {
    let header = Box::leak(Box::default());
    let setup = SchedulerSetup {
        config: Config::parse("test", settings).unwrap(),
        seed,
        rank: Rank(0),
        world_size: 5,
        schedule: ReplaySchedule::new(forced),
        budget_usage: Box::leak(Box::default()),
        header,
        clock: get_time,
    };
    (Scheduler::new(setup), header)
}
