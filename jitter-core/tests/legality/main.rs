//! Tests the rules of `docs/legality.md` against a simulated MPI.
//!
//! A *schedule* is one run of a correct MPI program. Its seed determines the program, the settings,
//! the behaviour of the MPI, the interleaving of the ranks and the arrival times of the messages.
//!
//! Each module uses only those in the rows below it:
//!
//! | Module | Job |
//! |---|---|
//! | [`rules`] | The tests |
//! | [`schedule`] | Runs one schedule |
//! | [`interpreter`] | Runs one thread's program, and checks what it observes |
//! | [`layer`] | The backend and the wrappers, in place of `libjitter.so` |
//! | [`simulator`] | The MPI, the threads and the clock |
//! | [`oracle`] | Checks what the MPI is asked to do against what the program has called |
//! | [`workload`] | Generates programs and settings |
//! | [`types`], [`verdict`] | Handles and arguments; violations and coverage |

mod interpreter;
mod layer;
mod oracle;
mod rules;
mod schedule;
mod simulator;
mod types;
mod verdict;
mod workload;
