//! Tests of the crate's public interface, on traces that are written in memory.

mod execution;
mod happens_before;
mod search;
mod shrink;
mod simulator;
mod trace_builder;
