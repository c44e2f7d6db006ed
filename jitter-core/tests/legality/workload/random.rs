//! Seeded draws.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

pub struct Random(Pcg64Mcg);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Pcg64Mcg::seed_from_u64(seed))
    }

    pub fn draw_below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    pub fn draw_bool(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn choose_from<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.draw_below(values.len())]
    }
}
