//! The limit on the time that one rank's checks add to the job.

use jitter_trace::{Nanos, Rank};

/// Time that accrues while the job runs, and is spent on checks. A check's cost is known only
/// afterwards, so one may start whenever the balance is not negative.
pub struct TimeBudget {
    start_time: Nanos,
    /// The fraction of elapsed time that accrues.
    accrual_rate: f64,
    /// The initial balance minus all charges.
    balance: i64,
}

impl TimeBudget {
    pub fn new(start_time: Nanos, initial_balance: Nanos, accrual_rate: f64) -> Self {
        Self { start_time, accrual_rate, balance: initial_balance as i64 }
    }

    /// One rank's part of a job's `max_overhead`. A stalled rank stalls those that wait for it, so
    /// stalls add up and each rank gets 1/N. The ranks' first checks are staggered over
    /// `estimated_check_cost`, because all N would otherwise start one with a zero balance.
    pub fn for_rank(
        max_overhead: f64,
        rank: Rank,
        world_size: u32,
        start_time: Nanos,
        estimated_check_cost: Nanos,
    ) -> Self {
        let mut budget = Self::new(start_time, 0, max_overhead / f64::from(world_size));
        budget.charge_time(estimated_check_cost * u64::from(rank.0) / u64::from(world_size));
        budget
    }

    pub fn allows_check(&self, now: Nanos) -> bool {
        let elapsed = now.saturating_sub(self.start_time) as i64;
        let accrued = (elapsed as f64 * self.accrual_rate) as i64;
        self.accrual_rate > 0.0 && self.balance + accrued >= 0
    }

    pub fn charge_time(&mut self, cost: Nanos) {
        self.balance -= cost as i64;
    }
}

#[cfg(test)]
mod tests {
    use jitter_trace::MILLISECOND;

    use super::*;

    /// The total cost of ten seconds in which each rank starts every 1 ms check that it may.
    fn simulate_total_cost(max_overhead: f64, world_size: u32) -> Nanos {
        let mut total_cost = 0;
        for rank in (0..world_size).map(Rank) {
            let mut budget = TimeBudget::for_rank(max_overhead, rank, world_size, 0, MILLISECOND);
            for step in 0..10_000 {
                if budget.allows_check(step * MILLISECOND) {
                    budget.charge_time(MILLISECOND);
                    total_cost += MILLISECOND;
                }
            }
        }
        total_cost
    }

    #[test]
    fn a_job_of_any_size_spends_exactly_its_max_overhead() {
        let expected = 195 * MILLISECOND..=205 * MILLISECOND;
        for world_size in [1, 4, 1000] {
            assert!(expected.contains(&simulate_total_cost(0.02, world_size)), "{world_size}");
        }
        assert_eq!(simulate_total_cost(0.0, 4), 0);
    }
}
