//! The running checks of one rank, and the accounting of finished ones.

use jitter_mpi_sys::os;
use jitter_trace::{HeaderField, Nanos};

use super::check::Check;
use super::overhead::OverheadMeter;
use super::threads::ThreadMonitor;
use crate::context::RankContext;
use crate::findings::FailureSite;
use crate::policy::{CheckStatistics, SkipReason, is_fork_unsafe_for_rdma};
use crate::sandbox::{CheckResult, Outcome, Report, Sandbox};

struct RunningCheck {
    sandbox: Sandbox,
    check: Check,
    site: Option<FailureSite>,
}

pub struct RunnerState {
    running: Vec<RunningCheck>,
    free_reports: Vec<&'static Report>,
    /// The checks that would only fail, or time out, again.
    disabled_check_names: Vec<String>,
    /// Computed at the first check.
    is_rdma_unsafe: Option<bool>,
    thread_monitor: ThreadMonitor,
    pub statistics: CheckStatistics,
    pub overhead_meter: Option<OverheadMeter>,
    pub is_finalized: bool,
}

impl RunnerState {
    pub const fn new() -> Self {
        Self {
            running: Vec::new(),
            free_reports: Vec::new(),
            disabled_check_names: Vec::new(),
            is_rdma_unsafe: None,
            thread_monitor: ThreadMonitor::new(),
            statistics: CheckStatistics::new(),
            overhead_meter: None,
            is_finalized: false,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn is_at_concurrency_limit(&self, context: &RankContext) -> bool {
        self.running.len() >= context.settings.max_concurrent.get() as usize
    }

    pub fn is_disabled(&self, check: &Check) -> bool {
        self.disabled_check_names.contains(&check.name)
    }

    /// Applies the configured limits and the rules for a safe fork.
    pub fn admit_check(
        &mut self,
        context: &RankContext,
        check: &Check,
        now: Nanos,
    ) -> Result<(), SkipReason> {
        if self.is_at_concurrency_limit(context) {
            return Err(SkipReason::ConcurrencyLimit);
        }
        if self.overhead_meter.as_mut().is_some_and(|meter| !meter.admit_check(now)) {
            return Err(SkipReason::OverheadLimit);
        }
        if *self.is_rdma_unsafe.get_or_insert_with(is_fork_unsafe_for_rdma) {
            return Err(SkipReason::UnsafeRdma);
        }
        if !context.settings.with_threads
            && !self.thread_monitor.allows_fork(&context.mpi_thread_ids, check)
        {
            return Err(SkipReason::ProgramThreads);
        }
        Ok(())
    }

    /// Forks a sandbox that runs `body`.
    pub fn start_check(
        &mut self,
        context: &RankContext,
        check: Check,
        site: Option<FailureSite>,
        body: impl FnOnce() -> Outcome<'static>,
    ) -> Result<(), SkipReason> {
        let report = self
            .free_reports
            .pop()
            .or_else(Report::allocate)
            .ok_or(SkipReason::SandboxUnavailable)?;
        let time_limit = context.settings.time_limit.0;
        let Some(sandbox) =
            Sandbox::fork(report, time_limit, context.callbacks.redirect_call, body)
        else {
            self.free_reports.push(report);
            return Err(SkipReason::SandboxUnavailable);
        };
        if let Some(meter) = &mut self.overhead_meter {
            meter.record_fork();
        }
        self.running.push(RunningCheck { sandbox, check, site });
        Ok(())
    }

    pub fn charge_overhead(&mut self, cost: Nanos) {
        if let Some(meter) = &mut self.overhead_meter {
            meter.charge_time(cost);
        }
    }

    pub fn publish_statistics(&self, context: &RankContext) {
        context.header.set(HeaderField::TestedCount, self.statistics.tested_count);
        context.header.set(HeaderField::UntestedCount, self.statistics.count_untested());
    }

    /// Records the results of the sandboxes that have exited, and returns whether there were any.
    pub fn reap_sandboxes(&mut self, context: &RankContext) -> bool {
        let previous_count = self.running.len();
        for running in std::mem::take(&mut self.running) {
            let Some((result, processor_time)) = running.sandbox.try_reap() else {
                self.running.push(running);
                continue;
            };
            self.charge_overhead(processor_time);
            self.record_result(context, running.check, running.site.as_ref(), result);
            self.free_reports.push(running.sandbox.report());
        }
        self.publish_statistics(context);
        self.running.len() < previous_count
    }

    fn record_result(
        &mut self,
        context: &RankContext,
        check: Check,
        site: Option<&FailureSite>,
        result: CheckResult,
    ) {
        let description = match result {
            CheckResult::Passed => return self.statistics.tested_count += 1,
            CheckResult::Untested(reason) => return self.record_untested(context, check, reason),
            CheckResult::Terminated(_) if check.is_search() => {
                return self.record_untested(context, check, SkipReason::NoResult);
            }
            CheckResult::Terminated(description)
            | CheckResult::Failed { description, test_case: None } => description,
            CheckResult::Failed { description, test_case: Some(source) } => {
                description + &check.save_test_case(&source, context.rank)
            }
        };
        self.statistics.tested_count += 1;
        check.report_failure(&description, site);
        self.disabled_check_names.push(check.name);
    }

    fn record_untested(&mut self, context: &RankContext, check: Check, reason: SkipReason) {
        let is_new_reason = self.statistics.record_skip(reason);
        if is_new_reason || (reason.is_permanent() && !self.is_disabled(&check)) {
            os::log_line(format_args!(
                "rank {}: {} has no verdict, because {reason}",
                context.rank, check.title
            ));
        }
        if reason.is_permanent() {
            self.disabled_check_names.push(check.name);
        }
    }
}
