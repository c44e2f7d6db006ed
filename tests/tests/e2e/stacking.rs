//! `libjitter.so` together with other PMPI tools, and as a PnMPI module.

use crate::support::sources::{RECV_PAIR_ORDER, STAGGERED};
use crate::support::{Requirement, Suite, TestContext, library_path};

const STACK_TOOL: &str = "tests/programs/stack_tool.c";
/// What the other tool prints if it sees exactly the program's own calls.
const TOOL_COUNTERS: [&str; 2] =
    ["rank 0 made 2 receives and 0 sends", "rank 2 made 0 receives and 1 sends"];

pub fn register(suite: &mut Suite) {
    suite.add(another_tool_can_be_preloaded_before_or_after).timing_sensitive();
    suite.add(module_reads_its_arguments_and_forwards_calls).timing_sensitive();
    // `PNMPI_MPI` names the MPI that the PnMPI in `PNMPI_PREFIX` was built for.
    suite
        .add(pnmpi_runs_the_module_above_and_below_another)
        .on_mpi(std::env::var("PNMPI_MPI").as_deref().unwrap_or("openmpi4"))
        .require(Requirement::Pnmpi)
        .timing_sensitive();
}

/// Asserts that seeds 0 and 1 give different orders, and that each run prints `expected_lines`.
/// `prepare_stack` takes the seed, and returns the `env` command that loads the tools.
fn assert_stack_works(
    context: &TestContext,
    prepare_stack: impl Fn(u64) -> Vec<String>,
    expected_lines: &[&str],
) {
    let get_order = |seed| {
        let program = context
            .mpi
            .build_program(STAGGERED)
            .with_rank_count(3)
            .with_wrapper(&prepare_stack(seed));
        let mut output =
            context.run_native(&program).assert_exit_code(0).assert_output_lacks("jitter: seed");
        for line in expected_lines {
            output = output.assert_output_contains(line);
        }
        output.stdout.lines().find(|line| ["1 2", "2 1"].contains(line)).unwrap().to_string()
    };
    assert_ne!(get_order(0), get_order(1));
}

fn build_tool(context: &TestContext) -> String {
    context.mpi.compile_source(STACK_TOOL, "tool.so", &["-shared", "-fPIC"])
}

fn another_tool_can_be_preloaded_before_or_after(context: &TestContext) {
    let tool = build_tool(context);
    context.write_config("send.synchronous = false");
    for preload in [format!("{}:{tool}", library_path()), format!("{tool}:{}", library_path())] {
        let prepare_stack = |seed| {
            vec!["env".into(), format!("LD_PRELOAD={preload}"), format!("JITTER_SEED={seed}")]
        };
        assert_stack_works(context, prepare_stack, &TOOL_COUNTERS);
    }
}

fn module_reads_its_arguments_and_forwards_calls(context: &TestContext) {
    let loader =
        context.mpi.compile_source(STACK_TOOL, "loader.so", &["-DLOADER", "-shared", "-fPIC"]);
    context.write_file("module.toml", "send.synchronous = false\ncounters = true");
    let prepare_stack = |seed| {
        vec![
            "env".into(),
            format!("LD_PRELOAD={loader}"),
            format!("MODULE={}", library_path()),
            "ARGUMENT_CONFIG=module.toml".into(),
            format!("ARGUMENT_SEED={seed}"),
        ]
    };
    let jitter_counters = ["rank 0: 2 wildcard calls, 1 with a real choice"];
    assert_stack_works(context, prepare_stack, &[&TOOL_COUNTERS[..], &jitter_counters].concat());
}

fn pnmpi_runs_the_module_above_and_below_another(context: &TestContext) {
    let prefix = std::env::var("PNMPI_PREFIX").unwrap();
    for (input, output) in [(build_tool(context), "tool.so"), (library_path(), "patched.so")] {
        context
            .run_command(&[&format!("{prefix}/bin/pnmpi-patch"), &input, output])
            .assert_exit_code(0);
    }
    std::fs::copy(library_path(), context.resolve_path("jitter.so")).unwrap();
    context.write_file("module.toml", "send.synchronous = false");
    let prepare_stack = |modules: [&str; 2], seed: u64| {
        let entries = modules.map(|module| match module {
            "tool" => "module tool\n".into(),
            _ => format!("module {module}\nargument config module.toml\nargument seed {seed}\n"),
        });
        context.write_file("stack", entries.concat());
        let preload = format!("LD_PRELOAD={prefix}/lib/libpnmpi.so");
        vec!["env".into(), preload, "PNMPI_CONF=stack".into(), "PNMPI_LIB_PATH=.".into()]
    };
    for modules in
        [["jitter", "tool"], ["tool", "jitter"], ["patched", "tool"], ["tool", "patched"]]
    {
        assert_stack_works(context, |seed| prepare_stack(modules, seed), &TOOL_COUNTERS);
    }
    let program = context
        .mpi
        .build_program(RECV_PAIR_ORDER)
        .with_wrapper(&prepare_stack(["jitter", "tool"], 0));
    context
        .run_jitter_on(&["sweep", "--no-preload"], &program)
        .assert_exit_code(1)
        .assert_output_contains("MPI_Recv at recv_pair_order.c:23");
}
