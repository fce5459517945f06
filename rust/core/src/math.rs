//! Elementary functions on vectors, from the basic IEEE operations alone.
//!
//! The coefficients are Chebyshev fits on each reduced range, lowest power first.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use fearless_simd::prelude::*;

use crate::simd::{LANES, Lanes, clip, splat};

/// Adding this rounds a small number to an integer, which then stands in the low bits.
pub(crate) const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// sin(pi r) / r in powers of r^2, for |r| <= 1/2.
const SINE: [f64; 9] = [
    PI,
    -5.167712780049969,
    2.5501640398773007,
    -0.5992645293189447,
    0.0821458865731029,
    -0.007370430505916944,
    0.0004662998161898394,
    -2.1903497074626018e-05,
    7.697826768224191e-07,
];
/// cos(pi r) in powers of r^2, for |r| <= 1/2.
const COSINE: [f64; 9] = [
    1.0,
    -4.934802200544676,
    4.058712126416497,
    -1.335262768843447,
    0.23533063012953284,
    -0.025806888737002202,
    0.0019295562724817132,
    -0.00010456655338748738,
    4.149564353942586e-06,
];
/// atan(t) / t in powers of t^2, for |t| <= tan(pi / 8).
const ARCTANGENT: [f64; 11] = [
    1.0,
    -0.3333333333332844,
    0.1999999999885511,
    -0.14285714180976467,
    0.11111106180455946,
    -0.09090773074808414,
    0.07689953496306857,
    -0.06640233930429408,
    0.056883492268090106,
    -0.04348052215716462,
    0.021135373157693246,
];
/// log2(m) / s in powers of s^2, where s = (m - 1) / (m + 1) and m is within a factor sqrt(2) of 1.
const LOGARITHM: [f64; 7] = [
    2.885390081777927,
    0.9617966939243345,
    0.5770780172463286,
    0.4121984020482752,
    0.32061638813224547,
    0.2614442493522915,
    0.2429160853987535,
];
/// 2^r for |r| <= 1/2.
const POWER_OF_TWO: [f64; 11] = [
    1.0,
    std::f64::consts::LN_2,
    0.24022650695910097,
    0.05550410866444772,
    0.009618129107606888,
    0.0013333558230164974,
    0.0001540353044173605,
    1.5252657260200837e-05,
    1.321544258792169e-06,
    1.0208690299958306e-07,
    7.072585949269223e-09,
];
/// 2^r is (k + r^2 + c r) / (k + r^2 - c r) to 5e-7, for |r| <= 1/2.
const RATIONAL_POWER: (f32, f32) = (25.039106, 8.677839);

/// Sums even and odd powers apart, which halves the chain of dependent operations.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, coefficients: &[f64; N]) -> Lanes<S> {
    const { assert!(N % 2 == 1) };
    let square = x * x;
    let mut even = square * coefficients[N - 1] + coefficients[N - 3];
    let mut odd = splat(x.token(), coefficients[N - 2]);
    for power in (0..(N - 3) / 2).rev() {
        even = even * square + coefficients[2 * power];
        odd = odd * square + coefficients[2 * power + 1];
    }
    even + odd * x
}

/// The sine and cosine of `pi * half_turns`, for |half_turns| < 2^51.
#[inline(always)]
pub fn sin_cos_pi<S: Simd>(half_turns: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let rounded = half_turns + ROUNDER;
    let rest = half_turns - (rounded - ROUNDER);
    let sign = rounded.to_bits() << 63;
    let (sine, cosine) = (rest * polynomial(rest * rest, &SINE), polynomial(rest * rest, &COSINE));
    (Lanes::from_bits(sine.to_bits() ^ sign), Lanes::from_bits(cosine.to_bits() ^ sign))
}

/// The direction of (x, y) in [-pi, pi], and 0 at the origin.
#[inline(always)]
pub fn atan2<S: Simd>(y: Lanes<S>, x: Lanes<S>) -> Lanes<S> {
    let (short, long) = (y.abs().min(x.abs()), y.abs().max(x.abs()).max(f64::MIN_POSITIVE));
    let wide = short.simd_gt(long * (SQRT_2 - 1.0));
    let slope = wide.select(short - long, short) / wide.select(short + long, long);
    let angle = slope * polynomial(slope * slope, &ARCTANGENT);
    let angle = wide.select(angle + FRAC_PI_4, angle);
    let angle = y.abs().simd_gt(x.abs()).select(-angle + FRAC_PI_2, angle);
    x.simd_lt(0.0).select(-angle + PI, angle).copysign(y)
}

/// `base^exponent` for base >= 0 and exponent > 0. A subnormal base counts as 0.
#[inline(always)]
pub fn pow<S: Simd>(base: Lanes<S>, exponent: f64) -> Lanes<S> {
    let octave = (base.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let mantissa = Lanes::from_bits(base.to_bits() - (octave << 52) + 1f64.to_bits());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let whole = Lanes::from_bits(octave + ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let result = power_of_two((whole + ratio * polynomial(ratio * ratio, &LOGARITHM)) * exponent);
    base.simd_lt(f64::MIN_POSITIVE).select(splat(base.token(), 0.0), result)
}

/// `2^power`, held within the normal numbers.
#[inline(always)]
pub(crate) fn power_of_two<S: Simd>(power: Lanes<S>) -> Lanes<S> {
    let power = clip(power, -1021.0, 1023.0);
    let rounded = power + ROUNDER;
    let fraction = polynomial(power - (rounded - ROUNDER), &POWER_OF_TWO);
    Lanes::from_bits(fraction.to_bits() + (rounded.to_bits() << 52))
}

/// A vector's length. It is never 0, and it does not overflow on the way.
#[inline(always)]
pub(crate) fn length(row: &[f64]) -> f64 {
    const HUGE: f64 = f64::from_bits((1023 + 600) << 52);
    // Powers of two change no digit.
    for unit in [1.0, 1.0 / HUGE, HUGE] {
        let ((vectors, rest), mut sums) = (row.as_chunks::<LANES>(), [0.0; LANES]);
        for lanes in vectors {
            sums = std::array::from_fn(|lane| sums[lane] + (lanes[lane] * unit).powi(2));
        }
        let sum = sums.into_iter().chain(rest.iter().map(|value| (value * unit).powi(2))).sum::<f64>();
        if (1e-200..1e300).contains(&sum) {
            return (sum.sqrt() / unit).min(f64::MAX);
        }
    }
    1.0
}

/// `1 / (1 + 2^x)` for |x| <= 120: the logistic function of `-x ln 2`. Its one division also serves 2^x.
#[inline(always)]
pub fn logistic_base_two<S: Simd>(x: S::f32s) -> S::f32s {
    const ROUNDER: f32 = 1.5 * (1u32 << 23) as f32;
    let rounded = x + ROUNDER;
    let r = x - (rounded - ROUNDER);
    let (even, odd) = (r * r + RATIONAL_POWER.0, r * RATIONAL_POWER.1);
    let above = S::f32s::from_bits((even + odd).to_bits() + (rounded.to_bits() << 23));
    (even - odd) / (even - odd + above)
}
