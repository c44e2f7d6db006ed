//! Runs each simulated thread as a coroutine, in a seeded order and on a simulated clock.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use jitter_trace::{MILLISECOND, Nanos};

use super::collectives::CollectiveTable;
use super::messages::Network;
use crate::oracle::NEVER;
use crate::types::{Communicator, MAX_RANKS};
use crate::verdict::{has_violation, require};
use crate::workload::Scenario;

/// A job in which no thread ends a step of its program for this long is hung.
const HANG_TIMEOUT: Nanos = 20_000 * MILLISECOND;
/// Calls get slower while no step ends, up to this, so that timeouts take few calls.
const MAX_CALL_DURATION: Nanos = MILLISECOND / 2;

pub struct Thread {
    pub rank: usize,
    /// [`NEVER`] before it is spawned and after it has ended.
    pub wake_time: Nanos,
    /// The MPI function that the program has last called.
    pub function_name: &'static str,
    /// How often the program's error handler has been invoked on it.
    pub handler_call_count: u32,
}

/// What a schedule's threads share.
pub struct World {
    pub network: Network,
    pub collectives: CollectiveTable,
    /// The main threads in rank order, and then any second threads.
    pub threads: Vec<Thread>,
    pub current_thread: usize,
    pub freed_communicators: [Vec<Communicator>; MAX_RANKS],
    pub are_handlers_muted: [bool; MAX_RANKS],
    pub has_self_handler: bool,
    /// Rule 7: only a replay may sleep in a poll.
    pub may_sleep_in_polls: bool,
    /// Rule 12.
    pub may_synchronize_collectives: bool,
    last_progress_time: Nanos,
    idle_call_count: u64,
    remaining_slice: usize,
}

impl World {
    pub fn new(scenario: &Scenario) -> Self {
        let Scenario { rank_count, config, .. } = scenario;
        let create_thread = |index| Thread {
            rank: index % rank_count,
            wake_time: if index < *rank_count { 0 } else { NEVER },
            function_name: "MPI_Init",
            handler_call_count: 0,
        };
        let network = Network::new(scenario);
        Self {
            last_progress_time: network.now,
            network,
            collectives: CollectiveTable::new(*rank_count, scenario.model.synchronizes_collectives),
            threads: (0..rank_count * scenario.threads.len()).map(create_thread).collect(),
            current_thread: 0,
            freed_communicators: Default::default(),
            are_handlers_muted: Default::default(),
            has_self_handler: scenario.has_self_handler,
            may_sleep_in_polls: !scenario.forced.is_empty(),
            may_synchronize_collectives: config.collective.synchronize.is_enabled()
                && config.probability.is_enabled(),
            idle_call_count: 0,
            remaining_slice: 0,
        }
    }

    pub fn get_thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current_thread]
    }

    pub fn get_rank(&self) -> usize {
        self.threads[self.current_thread].rank
    }

    /// Notes that a thread has ended a step of its program.
    pub fn mark_progress(&mut self) {
        self.last_progress_time = self.network.now;
        self.idle_call_count = 0;
    }

    /// Lets the time of one call pass, and returns whether the current time slice has ended.
    fn charge_call(&mut self) -> bool {
        self.idle_call_count += 1;
        let duration = self.network.model.call_duration + self.idle_call_count.pow(2);
        self.network.advance_clock(self.network.now + duration.min(MAX_CALL_DURATION));
        self.remaining_slice = self.remaining_slice.saturating_sub(1);
        self.remaining_slice == 0
    }

    /// Draws the next thread to run. `None` if all have ended, or the job is hung.
    fn select_thread(&mut self) -> Option<usize> {
        let first_wake_time = self.threads.iter().map(|thread| thread.wake_time).min()?;
        if first_wake_time == NEVER {
            return None;
        }
        let now = self.network.now.max(first_wake_time);
        self.network.advance_clock(now);
        if now - self.last_progress_time > HANG_TIMEOUT {
            self.report_hang("the job is hung");
            return None;
        }
        self.remaining_slice = self.network.random.draw_below(2 * self.network.model.time_slice);
        loop {
            self.current_thread = self.network.random.draw_below(self.threads.len());
            if self.get_thread().wake_time <= now {
                return Some(self.current_thread);
            }
        }
    }

    pub fn report_hang(&self, symptom: &str) {
        let function_names: Vec<_> =
            self.threads.iter().map(|thread| thread.function_name).collect();
        self.network.oracle.report_hang(&format!("{symptom} in {function_names:?}"));
    }

    fn check_final_state(&mut self) {
        self.network.advance_clock(self.network.now + HANG_TIMEOUT);
        self.network.oracle.check_final_state();
        self.network.requests.check_final_state();
        self.collectives.check_final_state();
    }
}

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
    /// That of the running coroutine, or null.
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(std::ptr::null()) };
    /// Mapping new stacks would take as long as a schedule.
    static FREE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Runs `action`, which must not reach a scheduling point.
pub fn with_world<T>(action: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| action(world.as_mut().expect("no schedule is running")))
}

fn suspend_thread() {
    let yielder = YIELDER.replace(std::ptr::null());
    // SAFETY: a pointer that is not null belongs to the running coroutine, whose stack holds it.
    unsafe { yielder.as_ref() }.expect("no simulated thread is running").suspend(());
    YIELDER.set(yielder);
}

/// A scheduling point, after which `action` runs atomically.
pub fn run_call<T>(action: impl FnOnce(&mut World) -> T) -> T {
    if with_world(World::charge_call) {
        suspend_thread();
    }
    with_world(action)
}

/// A scheduling point that ends the time slice.
pub fn yield_thread() {
    with_world(World::charge_call);
    suspend_thread();
}

/// Yields until `poll` returns a result.
pub fn wait_until<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    loop {
        match poll() {
            Some(result) => return result,
            None => yield_thread(),
        }
    }
}

/// Suspends the thread for `duration`, and returns the time at which that began.
pub fn sleep_for(duration: Nanos) -> Nanos {
    let start_time = with_world(|world| {
        world.get_thread().wake_time = world.network.now + duration;
        world.network.now
    });
    yield_thread();
    start_time
}

/// Runs `run_thread` with the index of each thread of `world`, until all end or a rule is violated.
pub fn run_threads(world: World, run_thread: &dyn Fn(usize)) {
    let thread_count = world.threads.len();
    WORLD.set(Some(world));
    let create_coroutine = |index| {
        let stack = FREE_STACKS.with_borrow_mut(Vec::pop).unwrap_or_default();
        let body = move |yielder: &Yielder<(), ()>, ()| {
            YIELDER.set(yielder);
            run_thread(index);
            YIELDER.set(std::ptr::null());
            with_world(|world| world.get_thread().wake_time = NEVER);
        };
        // SAFETY: the coroutine borrows only `run_thread`, and ends before this function returns.
        unsafe { Coroutine::with_stack_unchecked(stack, body) }
    };
    let mut coroutines: Vec<_> = (0..thread_count).map(create_coroutine).collect();
    while !has_violation()
        && let Some(index) = with_world(World::select_thread)
    {
        let result = catch_unwind(AssertUnwindSafe(|| coroutines[index].resume(())));
        require!(Termination, result.is_ok(), "thread {index} has panicked");
    }
    YIELDER.set(std::ptr::null());
    with_world(World::check_final_state);
    for mut coroutine in coroutines {
        coroutine.force_unwind();
        FREE_STACKS.with_borrow_mut(|stacks| stacks.push(coroutine.into_stack()));
    }
}
