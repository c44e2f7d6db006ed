//! Jobs across hosts, Slurm, shards and `jitter doctor`. `make cluster-corpus` and `make scale` run
//! the ignored tests.

mod acceptance;
mod doctor;
mod hosts;
mod nodes;
mod scale;
mod shards;
mod slurm;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    slurm::register(suite);
    nodes::register(suite);
    shards::register(suite);
    doctor::register(suite);
    acceptance::register(suite);
    scale::register(suite);
}
