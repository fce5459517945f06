//! The kernels, archives and variation operators of qdfast, free of Python.
//!
//! Batches are row-major slices. Every result has the same bits on each instruction set and at each
//! thread count: lanes hold different items, nothing uses a fused multiply-add, and elementary functions
//! come from [`math`] or a portable crate, never from the system.

pub mod archive;
pub mod arm;
pub mod benchmarks;
pub mod constraints;
pub mod decimal;
pub mod density;
pub mod diversity;
mod error;
pub mod extent;
pub mod genes;
pub mod gradients;
pub mod levels;
pub mod math;
pub mod memory;
pub mod meta;
mod normal;
pub mod parallel;
pub mod pareto;
pub mod points;
pub mod random;
pub mod search;
pub mod shapes;
pub mod simd;
pub mod trials;
pub mod variation;

pub use error::{Error, Result};
