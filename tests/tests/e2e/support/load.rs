//! Synthetic CPU load.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub fn count_cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

/// Keeps every core busy until it is dropped.
pub struct CpuLoad {
    is_stopped: Arc<AtomicBool>,
}

impl CpuLoad {
    /// Starts one spinning thread for each core.
    pub fn start() -> Self {
        let is_stopped = Arc::<AtomicBool>::default();
        for _ in 0..count_cores() {
            let is_stopped = is_stopped.clone();
            std::thread::spawn(move || {
                while !is_stopped.load(Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        Self { is_stopped }
    }
}

impl Drop for CpuLoad {
    fn drop(&mut self) {
        self.is_stopped.store(true, Relaxed);
    }
}
