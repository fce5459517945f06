//! The parts of QD meta-evolution (Bossens and Tarapore 2021) that know nothing of arms.

mod cover;
mod database;
mod feature_map;
mod rebuild;

pub use cover::select_cover;
pub use database::{Database, Entries};
pub use feature_map::{FeatureMap, Kind, MAX_RESIDUAL_WEIGHT};
pub use rebuild::{MAX_CELLS, rebuild};

/// Entries in one block of features.
const BLOCK: usize = 64;

/// One feature or measure of a block of entries.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([f32; BLOCK]);

impl Line {
    const ZERO: Self = Self([0.0; BLOCK]);

    #[inline(always)]
    fn prefetch(&self) {
        (0..BLOCK).step_by(16).for_each(|lane| prefetch_index::prefetch_index(self.0.as_slice(), lane));
    }
}

/// A base feature as it is stored and mapped.
fn narrow(feature: f64) -> f32 {
    feature.clamp(0.0, 1.0) as f32
}
