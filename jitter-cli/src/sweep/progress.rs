//! Output during a sweep: a progress bar on a terminal, and plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use jitter_analysis::search::{Coverage, Plan};
use jitter_config::{FindingKind, Strategy};

use super::options::UNLIMITED_LAUNCHES;
use super::summary::FindingGroup;
use crate::console::{ResultPrinter, log};
use crate::executor::StallObserver;
use crate::finding::explain::format_blocked_ranks;
use crate::storage::Launch;
use crate::termination::Termination;
use crate::text::format_count;

const TICK_INTERVAL: Duration = Duration::from_millis(120);

pub struct ProgressDisplay {
    /// `None` if stderr is not a terminal.
    bar: Option<ProgressBar>,
    printer: ResultPrinter,
}

fn create_bar(max_launches: u64) -> ProgressBar {
    let template = match max_launches {
        UNLIMITED_LAUNCHES => "{spinner} {pos} launches, {elapsed}  {wide_msg}",
        _ => "{spinner} [{bar:24}] {pos}/{len} launches, {elapsed}  {wide_msg}",
    };
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = ProgressBar::new(max_launches).with_style(style.progress_chars("=> "));
    bar.enable_steady_tick(TICK_INTERVAL);
    bar.with_message("running unperturbed")
}

/// The strategy of a launch, and the perturbations that it applied.
fn describe_plan(launch_number: u64, plan: &Plan, launch: &Launch) -> String {
    let forced_count: usize = plan.forced.values().map(Vec::len).sum();
    let mut parts = vec![match plan.strategy {
        _ if launch_number == 1 => "unperturbed".into(),
        Strategy::Native if forced_count > 0 => {
            format!("{} forced", format_count(forced_count, "decision"))
        }
        strategy => strategy.to_string(),
    }];
    parts.extend(
        launch
            .get_applied_perturbations()
            .iter()
            .map(|perturbation| perturbation.config_key().into()),
    );
    parts.join(", ")
}

impl ProgressDisplay {
    pub fn new(max_launches: u64, printer: ResultPrinter) -> Self {
        Self { bar: std::io::stderr().is_terminal().then(|| create_bar(max_launches)), printer }
    }

    pub fn show_launch(
        &self,
        launch_number: u64,
        plan: &Plan,
        launch: &Launch,
        failure_kind: Option<FindingKind>,
        coverage: &Coverage,
    ) {
        if let Some(bar) = &self.bar {
            let Coverage { schedule_count, alternatives_tried, alternatives_seen, .. } = coverage;
            let schedules = format_count(*schedule_count, "schedule");
            bar.set_position(launch_number);
            bar.set_message(format!(
                "{schedules}, {alternatives_tried} of {alternatives_seen} alternatives"
            ));
            return;
        }
        let verdict = match (failure_kind, launch.termination) {
            (Some(kind), _) => &kind.to_string(),
            (None, Termination::TooSlow(_)) => "too slow for its timeout",
            (None, _) => "passed",
        };
        let description = describe_plan(launch_number, plan, launch);
        log!("launch {launch_number} ({description}): {verdict}, {:.2} s", launch.seconds);
    }

    /// An observer that prints the state of each rank of a stalled launch.
    pub fn make_stall_observer(&self) -> Arc<StallObserver> {
        let bar = self.bar.clone().unwrap_or_else(ProgressBar::hidden);
        Arc::new(move |executions, idle_time| {
            let ranks = format_blocked_ranks(executions);
            if !ranks.is_empty() {
                let seconds = idle_time.as_secs();
                bar.suspend(|| {
                    log!("no MPI call has made progress for {seconds} s; still waiting:\n{ranks}")
                });
            }
        })
    }

    pub fn show_status(&self, status: &str) {
        match &self.bar {
            Some(bar) => bar.set_message(status.to_string()),
            None => log!("{status}"),
        }
    }

    pub fn show_finding(&self, group: &FindingGroup) {
        let text = group.format_text();
        let text = if group.is_accepted {
            format!("Accepted: {}", text.lines().next().unwrap_or_default())
        } else {
            format!("\nFound: {text}\n")
        };
        match &self.bar {
            Some(bar) => bar.suspend(|| self.printer.print_text(&text)),
            None => self.printer.print_text(&text),
        }
    }

    pub fn clear_bar(&self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
