//! Expands each registered function into one test for each case and MPI, and runs the tests.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use jitter_tests::{Mpi, list_selected_mpis};
use libtest_mimic::{Arguments, Completion, Trial};

use super::concurrency::{LoadClass, Permit};
use super::context::TestContext;
use super::load::CpuLoad;
use super::product::build_product;
use super::requirement::Requirement;

const DEFAULT_TIMEOUT_SECONDS: u64 = 180;

type TestFunction = Arc<dyn Fn(&TestContext, &str) + Send + Sync>;
/// Given an MPI and a case, returns the reason why that MPI cannot run it.
type SkipRule = fn(&Mpi, &str) -> Option<&'static str>;

/// Which tests of a group run without `--ignored`.
#[derive(Clone, Copy)]
enum DefaultSelection {
    All,
    OneMpiPerCase,
    None,
}

/// The tests of one function. By default it runs on each MPI, and tolerates load.
pub struct TestGroup {
    name: &'static str,
    function: TestFunction,
    /// Holds one empty string if the function has no parameter.
    cases: Vec<String>,
    single_mpi: Option<Mpi>,
    load_class: LoadClass,
    default_selection: DefaultSelection,
    requirements: Vec<Requirement>,
    skip_rule: SkipRule,
    timeout_seconds: u64,
}

impl TestGroup {
    /// Runs only on the MPI called `mpi_name`, regardless of `JITTER_MPIS`.
    pub fn on_mpi(&mut self, mpi_name: &str) -> &mut Self {
        self.single_mpi = Some(Mpi::named(mpi_name));
        self
    }

    /// Runs only on the first MPI of `JITTER_MPIS`, by default Open MPI.
    pub fn on_first_mpi(&mut self) -> &mut Self {
        self.single_mpi = list_selected_mpis().into_iter().next();
        self
    }

    /// Runs only on the last MPI of `JITTER_MPIS`, by default MPICH, which starts faster.
    pub fn on_last_mpi(&mut self) -> &mut Self {
        self.single_mpi = list_selected_mpis().pop();
        self
    }

    /// See [`LoadClass::TimingSensitive`].
    pub fn timing_sensitive(&mut self) -> &mut Self {
        self.load_class = LoadClass::TimingSensitive;
        self
    }

    /// See [`LoadClass::Exclusive`].
    pub fn exclusive(&mut self) -> &mut Self {
        self.load_class = LoadClass::Exclusive;
        self
    }

    /// Runs only with `--ignored`, from a make target of its own.
    pub fn ignore_by_default(&mut self) -> &mut Self {
        self.default_selection = DefaultSelection::None;
        self
    }

    /// Assigns the cases to the MPIs round-robin. The other combinations need `--ignored`.
    pub fn alternate_mpis(&mut self) -> &mut Self {
        self.default_selection = DefaultSelection::OneMpiPerCase;
        self
    }

    pub fn require(&mut self, requirement: Requirement) -> &mut Self {
        self.requirements.push(requirement);
        self
    }

    pub fn skip_if(&mut self, skip_rule: SkipRule) -> &mut Self {
        self.skip_rule = skip_rule;
        self
    }

    /// Sets the timeout of each command.
    pub fn set_timeout(&mut self, timeout_seconds: u64) -> &mut Self {
        self.timeout_seconds = timeout_seconds;
        self
    }

    fn create_trials(&self, arguments: &Arguments) -> Vec<Trial> {
        let mpis = self.single_mpi.clone().map_or_else(list_selected_mpis, |mpi| vec![mpi]);
        let mut trials = Vec::new();
        for (case_index, case) in self.cases.iter().enumerate() {
            for (mpi_index, mpi) in mpis.iter().enumerate() {
                let is_selected = match self.default_selection {
                    DefaultSelection::All => true,
                    DefaultSelection::OneMpiPerCase => case_index % mpis.len() == mpi_index,
                    DefaultSelection::None => false,
                };
                let name = self.format_name(mpi, case);
                trials.push(match self.get_skip_reason(mpi, case) {
                    // A runner that reads `--list`, such as nextest, sees no run-time skip.
                    Some(reason) => {
                        Trial::ignorable_test(name, move || Ok(Completion::ignored_with(reason)))
                            .with_ignored_flag(!is_selected || arguments.list)
                    }
                    None => self
                        .create_trial(name, mpi.clone(), case.clone())
                        .with_ignored_flag(!is_selected),
                });
            }
        }
        trials
    }

    fn create_trial(&self, name: String, mpi: Mpi, case: String) -> Trial {
        let function = self.function.clone();
        let Self { load_class, timeout_seconds, .. } = *self;
        Trial::test(name.clone(), move || {
            let _permit = Permit::acquire(load_class);
            let start = Instant::now();
            function(&TestContext::new(mpi, timeout_seconds), &case);
            if std::env::var_os("JITTER_TIMES").is_some() {
                eprintln!("{:.1} s: {name}", start.elapsed().as_secs_f64());
            }
            Ok(())
        })
    }

    fn format_name(&self, mpi: &Mpi, case: &str) -> String {
        let mut components = vec![self.name];
        // A case that is the path of a source file is named by its stem.
        components.extend(std::path::Path::new(case).file_stem().and_then(|stem| stem.to_str()));
        if self.single_mpi.is_none() {
            components.push(mpi.name);
        }
        components.join("::")
    }

    fn get_skip_reason(&self, mpi: &Mpi, case: &str) -> Option<&'static str> {
        let mut reasons =
            self.requirements.iter().filter_map(|requirement| requirement.get_skip_reason(mpi));
        reasons.next().or_else(|| (self.skip_rule)(mpi, case))
    }
}

/// The registered tests. A function that is not registered fails the `dead_code` lint.
#[derive(Default)]
pub struct Suite {
    groups: Vec<TestGroup>,
}

impl Suite {
    /// Registers `function` under its own path.
    pub fn add<F>(&mut self, function: F) -> &mut TestGroup
    where
        F: Fn(&TestContext) + Send + Sync + 'static,
    {
        let function = Arc::new(move |context: &TestContext, _: &str| function(context));
        self.add_group(std::any::type_name::<F>(), function, vec![String::new()])
    }

    /// Registers `function` once for each of `cases`, which it receives as its second argument.
    pub fn add_cases<F>(
        &mut self,
        function: F,
        cases: impl IntoIterator<Item: ToString>,
    ) -> &mut TestGroup
    where
        F: Fn(&TestContext, &str) + Send + Sync + 'static,
    {
        let cases = cases.into_iter().map(|case| case.to_string()).collect();
        self.add_group(std::any::type_name::<F>(), Arc::new(function), cases)
    }

    /// Calls `register`, and sets the timeout of each group that it adds.
    pub fn with_timeout(&mut self, timeout_seconds: u64, register: impl FnOnce(&mut Self)) {
        let first_index = self.groups.len();
        register(self);
        for group in &mut self.groups[first_index..] {
            group.set_timeout(timeout_seconds);
        }
    }

    fn add_group(
        &mut self,
        function_path: &'static str,
        function: TestFunction,
        cases: Vec<String>,
    ) -> &mut TestGroup {
        assert!(!cases.is_empty(), "{function_path} has no cases");
        let (_crate_name, name) = function_path.split_once("::").expect("a path has a crate name");
        let timeout_seconds = match std::env::var("JITTER_LIMIT") {
            Ok(seconds) => seconds.parse().expect("JITTER_LIMIT is a number of seconds"),
            Err(_) => DEFAULT_TIMEOUT_SECONDS,
        };
        self.groups.push_mut(TestGroup {
            name,
            function,
            cases,
            single_mpi: None,
            load_class: LoadClass::Tolerant,
            default_selection: DefaultSelection::All,
            requirements: Vec::new(),
            skip_rule: |_, _| None,
            timeout_seconds,
        })
    }

    /// Runs the tests that the command line selects. It accepts libtest's options.
    pub fn run(mut self) -> ExitCode {
        let mut arguments = Arguments::from_args();
        arguments.test_threads.get_or_insert(LoadClass::Tolerant.max_concurrency());
        self.groups.sort_by_key(|group| group.load_class);
        let trials: Vec<Trial> =
            self.groups.iter().flat_map(|group| group.create_trials(&arguments)).collect();
        if !arguments.list && trials.iter().any(|trial| !arguments.is_filtered_out(trial)) {
            build_product();
        }
        let _load = std::env::var_os("JITTER_BUSY").map(|_| CpuLoad::start());
        libtest_mimic::run(&arguments, trials).exit_code()
    }
}
