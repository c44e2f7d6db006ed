//! Rank 0 prints the order in which it receives from senders that start 2 ms apart.

use std::time::Duration;

use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    world.barrier();
    if world.rank() == 0 {
        let receive = |_| world.any_process().receive::<i32>().0.to_string();
        println!("{}", (1..world.size()).map(receive).collect::<Vec<_>>().join(" "));
    } else {
        std::thread::sleep(Duration::from_millis(2 * world.rank() as u64));
        world.process_at_rank(0).send(&world.rank());
    }
}
