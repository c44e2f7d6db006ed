//! Runs one schedule.

use crate::interpreter::run_thread;
use crate::layer::{LayerThread, Process, SharedMemory};
use crate::simulator::runtime::{World, run_threads};
use crate::verdict::{Verdict, take_verdict};
use crate::workload::Scenario;

pub fn run_schedule(scenario: &Scenario) -> Verdict {
    let (memory, rank_count) = (SharedMemory::new(scenario), scenario.rank_count);
    let processes: Vec<_> =
        (0..rank_count).map(|rank| Process::new(scenario, &memory, rank)).collect();
    run_threads(World::new(scenario), &|index| {
        let rank = index % rank_count;
        let steps = &scenario.threads[index / rank_count][rank];
        run_thread(LayerThread { process: &processes[rank], index }, steps);
    });
    take_verdict()
}
