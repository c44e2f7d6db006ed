//! Measures the cost of checks, for `invivo.max_overhead`.
//!
//! The stall in the fork is the smallest part. The child competes for a processor, and the rank
//! takes a copy-on-write fault for each page that it writes, long after the child has exited.

use std::hint::black_box;

use jitter_mpi_sys::memory::MIN_PAGE_SIZE;
use jitter_mpi_sys::os::get_monotonic_time;
use jitter_trace::{MILLISECOND, Nanos};

use crate::context::RankContext;
use crate::policy::TimeBudget;

const PROBE_PAGE_COUNT: usize = 9;
const ESTIMATED_CHECK_COST: Nanos = 2 * MILLISECOND;

pub struct OverheadMeter {
    budget: TimeBudget,
    /// The duration of one copy-on-write fault, which is measured after the first fork.
    fault_cost: Option<Nanos>,
    probe_pages: Vec<u8>,
    /// The process's number of minor faults when they were last charged.
    last_fault_count: u64,
    /// The maximum number of further faults that the last fork can cause.
    chargeable_fault_count: u64,
}

#[allow(unsafe_code)]
fn get_resource_usage() -> libc::rusage {
    // SAFETY: zeroes are a valid `rusage`, which the call fills in.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    }
}

impl OverheadMeter {
    /// `None` if `invivo.max_overhead` is not set.
    pub fn new(context: &RankContext) -> Option<Self> {
        let max_overhead = context.settings.max_overhead?.0;
        Some(Self {
            budget: TimeBudget::for_rank(
                max_overhead,
                context.rank,
                context.world_size,
                get_monotonic_time(),
                ESTIMATED_CHECK_COST,
            ),
            fault_cost: None,
            probe_pages: vec![1; PROBE_PAGE_COUNT * MIN_PAGE_SIZE],
            last_fault_count: 0,
            chargeable_fault_count: 0,
        })
    }

    /// Charges the faults since the last fork, and returns whether a check may start.
    pub fn admit_check(&mut self, now: Nanos) -> bool {
        if !self.budget.allows_check(now) {
            return false;
        }
        let fault_count = get_resource_usage().ru_minflt as u64;
        let new_fault_count =
            fault_count.saturating_sub(self.last_fault_count).min(self.chargeable_fault_count);
        self.budget.charge_time(new_fault_count * self.fault_cost.unwrap_or(0));
        self.last_fault_count = fault_count;
        self.chargeable_fault_count -= new_fault_count;
        self.budget.allows_check(now)
    }

    /// Must be called right after a fork.
    pub fn record_fork(&mut self) {
        let max_resident_bytes = get_resource_usage().ru_maxrss as u64 * 1024;
        self.chargeable_fault_count = max_resident_bytes / MIN_PAGE_SIZE as u64;
        self.fault_cost.get_or_insert_with(|| measure_median_fault_cost(&mut self.probe_pages));
    }

    pub fn charge_time(&mut self, cost: Nanos) {
        self.budget.charge_time(cost);
    }
}

fn measure_median_fault_cost(probe_pages: &mut [u8]) -> Nanos {
    let mut durations: [Nanos; PROBE_PAGE_COUNT] = std::array::from_fn(|page_index| {
        let start_time = get_monotonic_time();
        *black_box(&mut probe_pages[page_index * MIN_PAGE_SIZE]) = 0;
        get_monotonic_time() - start_time
    });
    durations.sort_unstable();
    durations[PROBE_PAGE_COUNT / 2]
}
