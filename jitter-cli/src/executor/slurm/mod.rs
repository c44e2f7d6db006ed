//! Launches through Slurm. A sweep and its batch jobs communicate only through files.
//!
//! - `arrays`: a sweep's launches, as one job array for each round. `trials`: the other launches.
//! - `job`: a batch job, resubmitted until its requests have responses.
//! - `spool`: the directory of requests and responses. `worker`: what runs on the compute node.
//! - `client`: Slurm's commands. `options`: the user's options for `sbatch`.

mod arrays;
mod client;
mod error;
mod job;
mod options;
mod spool;
mod trials;
mod worker;

pub use arrays::SlurmExecutor;
pub use options::SlurmOptions;
pub use worker::Worker;
