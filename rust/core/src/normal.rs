//! The normal distribution. Draws are by the ziggurat method (Marsaglia and Tsang 2000).
//!
//! Its exponentials and logarithms are correctly rounded, where the system's differ between CPUs.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::OnceLock;

use pxfm::{f_exp, f_log};
use rand::{Rng, RngExt};

use crate::random::Stream;

const LAYERS: usize = 256;
/// The paper's r and v for this many layers: where the tail begins, and the area of each layer.
const TAIL: f64 = 3.654152885361009;
const AREA: f64 = 0.00492867323399;

/// Layers of equal area that cover the density, from the bottom up.
pub(crate) struct Ziggurat {
    widths: [f64; LAYERS + 1],
    /// The density at each width.
    heights: [f64; LAYERS + 1],
}

impl Ziggurat {
    pub fn get() -> &'static Self {
        static BUILT: OnceLock<Ziggurat> = OnceLock::new();
        BUILT.get_or_init(|| {
            let mut widths = [0.0; LAYERS + 1];
            (widths[0], widths[1]) = (AREA / density(TAIL), TAIL);
            for layer in 2..LAYERS {
                let below = widths[layer - 1];
                widths[layer] = (-2.0 * f_log(AREA / below + density(below))).sqrt();
            }
            Self { widths, heights: widths.map(density) }
        })
    }

    #[inline(always)]
    pub fn draw(&self, stream: &mut Stream) -> f64 {
        loop {
            let bits = stream.next_u64();
            let layer = bits as usize % LAYERS;
            let x = (above(2.0, bits) - 3.0) * self.widths[layer];
            if x.abs() < self.widths[layer + 1] {
                return x;
            }
            if layer == 0 {
                return from_tail(stream).copysign(x);
            }
            let (top, bottom) = (self.heights[layer + 1], self.heights[layer]);
            if top + (bottom - top) * stream.random::<f64>() < density(x) {
                return x;
            }
        }
    }
}

fn density(x: f64) -> f64 {
    f_exp(-x * x / 2.0)
}

/// Uniform from a power of two up to the next, from the high bits.
#[inline(always)]
fn above(power_of_two: f64, bits: u64) -> f64 {
    f64::from_bits(power_of_two.to_bits() | bits >> 12)
}

#[inline(always)]
fn from_tail(stream: &mut Stream) -> f64 {
    // Half a step keeps the uniform draw away from 0.
    let mut exponential = || -f_log(above(1.0, stream.next_u64()) - (1.0 - f64::EPSILON / 2.0));
    loop {
        let (beyond, height) = (exponential() / TAIL, exponential());
        if 2.0 * height >= beyond * beyond {
            return TAIL + beyond;
        }
    }
}

/// The probability that a normal value with a mean of 0 and this `deviation` is at most `limit`.
pub(crate) fn below(limit: f64, deviation: f64) -> f64 {
    if deviation > 0.0 {
        libm::erfc(-limit / deviation * FRAC_1_SQRT_2) / 2.0
    } else {
        f64::from(limit >= 0.0)
    }
}

/// The mean of a normal value, where all that is below 0 counts as 0.
pub(crate) fn expected_excess(mean: f64, deviation: f64) -> f64 {
    let bulge = if deviation > 0.0 { deviation * density(mean / deviation) / TAU.sqrt() } else { 0.0 };
    (mean * below(mean, deviation) + bulge).max(0.0)
}
