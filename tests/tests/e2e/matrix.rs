//! Each language binding on each MPI. `make matrix` prints the table in `docs/install.md`.

use jitter_tests::{
    Expectation, Language, Mpi, Program, is_up_to_date, list_selected_mpis, list_sources,
    lock_file, path_to_string, source_path, target_directory,
};

use crate::support::sources::{CLEAN_CORPUS, RACY_CORPUS, STAGGERED};
use crate::support::{Suite, TestContext};

const FORTRAN_SOURCE: &str = "tests/programs/staggered_fortran.F90";
const CXX_SOURCE: &str = "tests/programs/staggered_cxx.cpp";

/// Each binding's name in test names, and its heading in the table.
const BINDINGS: [(&str, &str); 8] = [
    ("c", "C"),
    ("cxx", "C++"),
    ("mpif_h", "mpif.h"),
    ("use_mpi", "mpi"),
    ("use_mpi_f08", "mpi_f08"),
    ("dlopened_fortran", "Fortran loaded late"),
    ("mpi4py", "mpi4py"),
    ("rust", "Rust"),
];

pub fn register(suite: &mut Suite) {
    suite
        .add_cases(binding_is_perturbed, BINDINGS.map(|(binding, _)| binding))
        .skip_if(get_unsupported_reason);
    // MPICH itself does not propagate exceptions.
    suite.add(error_handler_can_throw_through_the_library).on_mpi("openmpi4");
    suite.add(print_compatibility_table).on_first_mpi().exclusive().ignore_by_default();
}

fn get_unsupported_reason(mpi: &Mpi, binding: &str) -> Option<&'static str> {
    match (mpi.name, binding) {
        (_, "c" | "cxx") => None,
        ("abi5", _) => Some("this binding does not support the standard ABI"),
        ("intel", "use_mpi" | "use_mpi_f08") => Some("Intel MPI's modules need Intel's compiler"),
        _ => None,
    }
}

/// Builds the Rust program, and returns the path of its executable.
fn build_rust_program(context: &TestContext) -> String {
    let inputs = ["Cargo.toml", "Cargo.lock", "src/main.rs"]
        .map(|name| format!("tests/programs/rust/{name}"));
    let executable = context.mpi.create_build_directory().join("staggered_rust");
    // The MPIs share one target directory, so that only `mpi-sys`, which binds one MPI, and its
    // dependents are compiled again.
    let shared_directory = target_directory().join("programs/rust");
    let _lock = lock_file(&shared_directory.with_extension("lock"));
    if !is_up_to_date(&executable, &inputs.each_ref().map(String::as_str)) {
        for arguments in [&["cargo", "clean", "-p", "mpi-sys"][..], &["cargo", "build"]] {
            let output = context
                .build_command(arguments)
                .args(["--manifest-path", &source_path(&inputs[0]), "--target-dir"])
                .arg(&shared_directory)
                .env("MPICC", context.mpi.get_compiler(Language::C))
                .output()
                .unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        std::fs::copy(shared_directory.join("debug/staggered"), &executable).unwrap();
    }
    path_to_string(executable)
}

/// The command in which Python loads a Fortran library long after `libjitter.so`, as f2py does.
fn build_dlopened_fortran_command(mpi: &Mpi) -> Vec<String> {
    let library = mpi.compile_source(
        FORTRAN_SOURCE,
        "staggered.so",
        &["-DLIBRARY", "-shared", "-fPIC", "-Wl,-z,now"],
    );
    let script = format!("import ctypes; ctypes.CDLL({library:?}, ctypes.RTLD_GLOBAL).staggered()");
    [mpi.build_python_command(), vec!["-c".into(), script]].concat()
}

/// The program with three staggered senders that uses `binding`.
fn build_program(context: &TestContext, binding: &str) -> Program {
    let mpi = &context.mpi;
    let c_program = mpi.build_program(STAGGERED).with_rank_count(4);
    match binding {
        "c" => c_program,
        "cxx" => mpi.build_program(CXX_SOURCE),
        "mpif_h" => mpi.build_program(FORTRAN_SOURCE),
        "use_mpi" => mpi.build_program_with_flags(FORTRAN_SOURCE, &["-DMODULE"]),
        "use_mpi_f08" => mpi.build_program_with_flags(FORTRAN_SOURCE, &["-DF08"]),
        "dlopened_fortran" => c_program.with_rank_command(build_dlopened_fortran_command(mpi)),
        "mpi4py" => mpi.build_program("tests/programs/staggered_py.py"),
        "rust" => c_program.with_rank_command(
            [mpi.build_loader_command(), vec![build_rust_program(context)]].concat(),
        ),
        _ => panic!("unknown binding {binding:?}"),
    }
}

/// Asserts that three senders give their six orders in six seeds.
fn assert_every_order_occurs(context: &TestContext, program: &Program) {
    context.write_config("recv.max_hold = '5s'\nbudget.base = '20s'");
    let orders = context.collect_outputs(program, 0..6);
    assert_eq!(orders.len(), 6, "{}: {orders:?}", program.to_shell_command());
    std::fs::remove_file(context.resolve_path("jitter.toml")).unwrap();
}

fn binding_is_perturbed(context: &TestContext, binding: &str) {
    assert_every_order_occurs(context, &build_program(context, binding));
}

fn error_handler_can_throw_through_the_library(context: &TestContext) {
    assert_every_order_occurs(
        context,
        &context.mpi.build_program(CXX_SOURCE).with_arguments(&["throw"]),
    );
}

/// Asserts that a sweep of each program in `directory` gives `expected_exit_code`, and returns the
/// number of programs that this MPI can run.
fn sweep_corpus(
    context: &TestContext,
    directory: &str,
    expected_exit_code: i32,
    max_runs: &str,
) -> u32 {
    let is_supported = |source: &String| match context.mpi.name {
        "abi5" => source.ends_with(".c"),
        "intel" => !source.ends_with(".f90"),
        _ => true,
    };
    let mut program_count = 0;
    for source in list_sources(directory).into_iter().filter(is_supported) {
        let program = context.mpi.build_program(&source);
        let mut arguments = vec!["sweep", "--no-shrink", "--runs", max_runs];
        if matches!(program.expectation, Expectation::DifferentOutput | Expectation::Clean) {
            arguments.extend(["--compare", "stdout"]);
        }
        let output = context.run_jitter_on(&arguments, &program);
        // MPICH 5 itself raises the floating-point exception that one program checks for.
        if output.exit_code == 3 && context.run_native(&program).exit_code != 0 {
            eprintln!("not counted: {source} fails natively on {}", context.mpi.name);
        } else {
            output.assert_exit_code(expected_exit_code);
            program_count += 1;
        }
    }
    program_count
}

fn print_compatibility_table(context: &TestContext) {
    println!("\n| MPI | {} | Corpus |", BINDINGS.map(|(_, heading)| heading).join(" | "));
    println!("|---{}|", "|---".repeat(BINDINGS.len() + 1));
    for mpi in list_selected_mpis() {
        let context = &TestContext::new(mpi, context.timeout_seconds);
        let cells = BINDINGS.map(|(binding, _)| {
            if get_unsupported_reason(&context.mpi, binding).is_some() {
                return "n/a";
            }
            binding_is_perturbed(context, binding);
            "yes"
        });
        let found_count = sweep_corpus(context, RACY_CORPUS, 1, "40");
        let clean_count = sweep_corpus(context, CLEAN_CORPUS, 0, "4");
        println!(
            "| {} | {} | {found_count} found, {clean_count} clean |",
            context.mpi.name,
            cells.join(" | ")
        );
    }
}
