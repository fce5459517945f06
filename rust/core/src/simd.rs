//! Chooses the instruction set at run time.
//!
//! Kernels are generic over [`Simd`] and marked `#[inline(always)]`, so that they are compiled inside
//! [`vectorized!`] once per instruction set. A closure that holds vector operations needs the same mark.

use std::sync::atomic::{AtomicU8, Ordering};

use fearless_simd::{Level, f64x8, prelude::*};

/// Items side by side in a [`Lanes`].
pub(crate) const LANES: usize = 8;
pub(crate) type Lanes<S> = f64x8<S>;

/// The widest instructions that kernels may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ceiling {
    Baseline,
    Avx2,
    Best,
}

static CEILING: AtomicU8 = AtomicU8::new(Ceiling::Best as u8);

/// Holds the whole process to narrower instructions, for tests and benchmarks.
pub fn set_ceiling(ceiling: Ceiling) {
    CEILING.store(ceiling as u8, Ordering::Relaxed);
}

/// The instruction set in use.
pub fn level() -> Level {
    match CEILING.load(Ordering::Relaxed) {
        ceiling if ceiling == Ceiling::Baseline as u8 => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        ceiling if ceiling == Ceiling::Avx2 as u8 => Level::new().as_avx2().map_or(Level::new(), Level::Avx2),
        _ => Level::new(),
    }
}

macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f64) -> Lanes<S> {
    Lanes::splat(simd, value)
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f64], start: usize) -> Lanes<S> {
    Lanes::from_slice(simd, &values[start..start + LANES])
}

#[inline(always)]
pub(crate) fn store<S: Simd>(lanes: Lanes<S>, values: &mut [f64], start: usize) {
    lanes.store_slice(&mut values[start..start + LANES]);
}

/// `start`, `start + 1`, and so on.
#[inline(always)]
pub(crate) fn count_from<S: Simd>(simd: S, start: usize) -> Lanes<S> {
    Lanes::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]) + start as f64
}

#[inline(always)]
pub(crate) fn clip<S: Simd>(lanes: Lanes<S>, low: f64, high: f64) -> Lanes<S> {
    lanes.max(low).min(high)
}

/// Turns eight rows of eight into eight columns.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(mut rows: [Lanes<S>; LANES]) -> [Lanes<S>; LANES] {
    for _ in 0..3 {
        let before = rows;
        for pair in 0..LANES / 2 {
            (rows[2 * pair], rows[2 * pair + 1]) = before[pair].interleave(before[pair + LANES / 2]);
        }
    }
    rows
}

/// True if no value is NaN or infinite. Has no early exit, so that it vectorises.
#[inline(always)]
pub(crate) fn all_finite(values: &[f64]) -> bool {
    values.iter().fold(true, |all, value| all & value.is_finite())
}
