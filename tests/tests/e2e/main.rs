//! The end-to-end tests, in one executable so that they share one thread pool.
//!
//! A test's name is `module::function[::case][::mpi]`. To run some of them:
//!
//! ```sh
//! cargo test --release --test e2e -- recv_pair_order::mpich4
//! ```
//!
//! | Variable | Effect |
//! |---|---|
//! | `JITTER_MPIS` | The MPIs to test, separated by commas, or `all` |
//! | `JITTER_MPI_DIR` | The directory of the MPIs that Debian lacks |
//! | `JITTER_LIMIT` | The default timeout of each command, in seconds |
//! | `JITTER_BUSY` | Keeps every core busy during the run |
//! | `JITTER_TIMES` | Prints the duration of each test that passes |
//! | `INSTA_UPDATE=always` | Rewrites the files in `snapshots/` |

mod cli;
mod cluster;
mod corpus;
mod fuzz;
mod install;
mod invivo;
mod matrix;
mod preload;
mod replay;
mod report;
mod sampling;
mod stacking;
mod stored;
mod summaries;
mod support;
mod sweep;
mod verdict;

fn main() -> std::process::ExitCode {
    let mut suite = support::Suite::default();
    // Tests start in this order. `verdict` is first because one of its tests loads every core,
    // which the others of that module tolerate. Short tests are last, to fill the pool's tail.
    verdict::register(&mut suite);
    matrix::register(&mut suite);
    cluster::register(&mut suite);
    sweep::register(&mut suite);
    install::register(&mut suite);
    fuzz::register(&mut suite);
    corpus::register(&mut suite);
    preload::register(&mut suite);
    replay::register(&mut suite);
    report::register(&mut suite);
    summaries::register(&mut suite);
    sampling::register(&mut suite);
    stacking::register(&mut suite);
    invivo::register(&mut suite);
    stored::register(&mut suite);
    cli::register(&mut suite);
    suite.run()
}
