//! Runs concurrent launches on this machine, each supervised by its own thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::Result;
use jitter_analysis::search::Plan;
use jitter_config::Config;

use super::runner::LocalRunner;
use crate::executor::interface::{
    Executor, FinishedLaunch, LaunchRequest, LaunchRunner, StatusCallback,
};
use crate::executor::options::LaunchOptions;
use crate::storage::create_numbered_directory;

#[derive(Debug, thiserror::Error)]
#[error("internal error: the thread of a launch panicked")]
struct PanicError;

/// Dropping it terminates the launches in flight.
pub struct LocalExecutor {
    runner: Arc<dyn LaunchRunner>,
    work_directory: PathBuf,
    max_in_flight: usize,
    in_flight_count: usize,
    is_cancelled: Arc<AtomicBool>,
    sender: Sender<Result<FinishedLaunch>>,
    receiver: Receiver<Result<FinishedLaunch>>,
}

impl LocalExecutor {
    pub fn new(work_directory: PathBuf, max_in_flight: usize) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self {
            runner: Arc::new(LocalRunner),
            work_directory,
            max_in_flight,
            in_flight_count: 0,
            is_cancelled: Arc::default(),
            sender,
            receiver,
        }
    }
}

impl Executor for LocalExecutor {
    fn in_flight_count(&self) -> usize {
        self.in_flight_count
    }

    fn has_capacity(&self) -> bool {
        self.in_flight_count < self.max_in_flight
    }

    fn submit_launch(
        &mut self,
        options: &LaunchOptions,
        base_config: &Config,
        plan: Plan,
    ) -> Result<()> {
        let directory = create_numbered_directory(&self.work_directory, "launch")?;
        let options = options.clone();
        let config = plan.build_config(base_config);
        let runner = self.runner.clone();
        let is_cancelled = self.is_cancelled.clone();
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            let request = LaunchRequest {
                options: &options,
                directory: &directory,
                config: &config,
                schedule: &plan.forced,
            };
            let run_launch = || runner.run_launch(request, &|| is_cancelled.load(Relaxed));
            // The executor waits for one result from each thread, even after a panic.
            let result = catch_unwind(AssertUnwindSafe(run_launch))
                .unwrap_or_else(|_| Err(PanicError.into()));
            let _ = sender.send(result.map(|record| FinishedLaunch { plan, directory, record }));
        });
        self.in_flight_count += 1;
        Ok(())
    }

    fn wait_for_launch(
        &mut self,
        _report_status: StatusCallback,
    ) -> Result<Option<FinishedLaunch>> {
        if self.in_flight_count == 0 {
            return Ok(None);
        }
        self.in_flight_count -= 1;
        self.receiver.recv()?.map(Some)
    }

    fn get_trial_runner(&self) -> Arc<dyn LaunchRunner> {
        self.runner.clone()
    }

    fn cancel_launches(&mut self) {
        self.is_cancelled.store(true, Relaxed);
        self.receiver.iter().take(std::mem::take(&mut self.in_flight_count)).for_each(drop);
    }
}

impl Drop for LocalExecutor {
    fn drop(&mut self) {
        self.cancel_launches();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::StdioMode;
    use crate::storage::{CommandSpec, LaunchRecord};

    struct PanickingRunner;

    impl LaunchRunner for PanickingRunner {
        fn run_launch(&self, _: LaunchRequest, _: &dyn Fn() -> bool) -> Result<LaunchRecord> {
            panic!("injected")
        }
    }

    #[test]
    fn a_panic_in_a_launch_is_an_error() {
        let directory = tempfile::tempdir().unwrap();
        let command =
            CommandSpec { preload: false, ..CommandSpec::new(Vec::new(), directory.path().into()) };
        let options = LaunchOptions::new(command, StdioMode::Detached).unwrap();
        let mut executor = LocalExecutor::new(directory.path().into(), 2);
        executor.runner = Arc::new(PanickingRunner);
        for seed in 0..2 {
            executor.submit_launch(&options, &Config::default(), Plan::unperturbed(seed)).unwrap();
        }
        let error = executor.wait_for_launch(&|_| {}).err().unwrap();
        assert!(error.is::<PanicError>(), "{error}");
        executor.cancel_launches();
        assert_eq!(executor.in_flight_count(), 0);
    }
}
