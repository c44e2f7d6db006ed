//! Derives a correct program, its settings and the behaviour of its MPI from a seed.

mod generator;
mod program;
mod random;
mod scenario;

pub use program::{Completion, ReceiveForm, ReceiveStep, SendForm, SendStep, Step};
pub use random::Random;
pub use scenario::{MpiModel, Scenario};
