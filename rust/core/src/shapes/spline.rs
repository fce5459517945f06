//! Fills the closed uniform Catmull-Rom spline through eight control points.

use std::f64::consts::FRAC_1_PI;

use fearless_simd::prelude::*;

use super::bitmap::{Bitmap, from_column};
use crate::math::sin_cos_pi;
use crate::simd::{LANES, clip, count_from, load, store};

const CONTROLS: usize = 8;
/// The radii of the control points, then their angular offsets.
pub const GENES: usize = 2 * CONTROLS;
/// Straight edges in one segment.
const STEPS: usize = 50;
const PADDED: usize = (STEPS + 1).next_multiple_of(LANES);

/// The weights of four neighbouring control points at each step. Past the last step they stay at the
/// segment's end, which makes edges of no length.
const BASIS: [[f64; PADDED]; 4] = {
    let mut basis = [[0.0; PADDED]; 4];
    let mut step = 0;
    while step < PADDED {
        let t = if step < STEPS { step as f64 / STEPS as f64 } else { 1.0 };
        basis[0][step] = 0.5 * t * ((2.0 - t) * t - 1.0);
        basis[1][step] = 0.5 * (t * t * (3.0 * t - 5.0) + 2.0);
        basis[2][step] = 0.5 * t * ((4.0 - 3.0 * t) * t + 1.0);
        basis[3][step] = 0.5 * t * t * (t - 1.0);
        step += 1;
    }
    basis
};

/// The winding numbers of 64 pixels, one bit of each in a word. Eight cubics cross a line at most 24 times,
/// so a winding number is within +-12 and four bits tell whether it is zero.
pub(super) type Winding = [u64; 4];

/// Sets the pixels whose centre the outline winds around. Genes that are not finite, or absurd, set none.
#[inline(always)]
pub(super) fn draw<S: Simd>(simd: S, genes: &[f64], winding: &mut Vec<Winding>, bitmap: &mut Bitmap) {
    winding.clear();
    winding.resize(bitmap.words.len(), [0; 4]);
    let (radius, offset) = (load(simd, genes, 0), load(simd, genes, CONTROLS));
    if (radius.abs().simd_lt(1e12) & offset.abs().simd_lt(1e12)).all_true() {
        // In pixel units, with pixel centres at the integers.
        let side = bitmap.width as f64;
        let (sine, cosine) = sin_cos_pi(count_from(simd, 0) * 0.25 + offset * FRAC_1_PI);
        let (reach, centre) = (radius * (0.5 * side), 0.5 * (side - 1.0));
        let (x, y) = ((reach * cosine + centre).to_array(), (reach * sine + centre).to_array());
        for segment in 0..CONTROLS {
            wind(simd, &sample(simd, &x, segment), &sample(simd, &y, segment), bitmap, winding);
        }
    }
    for (word, bits) in bitmap.words.iter_mut().zip(&*winding) {
        *word = bits[0] | bits[1] | bits[2] | bits[3];
    }
}

/// One coordinate of a segment's vertices, with a spare vector so that each has a successor.
#[inline(always)]
fn sample<S: Simd>(simd: S, controls: &[f64; CONTROLS], segment: usize) -> [f64; PADDED + LANES] {
    let mut out = [controls[(segment + 1) % CONTROLS]; PADDED + LANES];
    for at in (0..PADDED).step_by(LANES) {
        let mut sum = load(simd, &BASIS[0], at) * controls[(segment + CONTROLS - 1) % CONTROLS];
        for (neighbour, weights) in BASIS[1..].iter().enumerate() {
            sum += load(simd, weights, at) * controls[(segment + neighbour) % CONTROLS];
        }
        store(sum, &mut out, at);
    }
    out
}

/// Wherever an edge crosses a row, adds its direction to the pixels on its right.
#[inline(always)]
fn wind<S: Simd>(
    simd: S,
    x: &[f64; PADDED + LANES],
    y: &[f64; PADDED + LANES],
    bitmap: &Bitmap,
    winding: &mut [Winding],
) {
    let side = bitmap.width as f64;
    // Each edge's lowest row still to cross, and the row after its highest.
    let (mut rows, mut ends) = ([0.0; PADDED], [0.0; PADDED]);
    for at in (0..PADDED).step_by(LANES) {
        let (from, to) = (load(simd, y, at), load(simd, y, at + 1));
        store(clip(from.min(to).ceil(), 0.0, side), &mut rows, at);
        store(clip(from.max(to).ceil(), 0.0, side), &mut ends, at);
    }
    // Each pass crosses one more row with every edge that has one left. Most edges have one or none.
    let (mut crossings, mut unfinished) = ([0i64; PADDED + LANES], true);
    while unfinished {
        let mut count = 0;
        unfinished = false;
        for at in (0..PADDED).step_by(LANES) {
            let (row, end) = (load(simd, &rows, at), load(simd, &ends, at));
            let (x0, y0) = (load(simd, x, at), load(simd, y, at));
            let rise = load(simd, y, at + 1) - y0;
            let column = clip((x0 + (row - y0) / rise * (load(simd, x, at + 1) - x0)).ceil(), 0.0, side);
            let code = (row * 65536.0 + column).to_int::<fearless_simd::i64x8<S>>() << 1;
            let crosses = row.simd_lt(end);
            (code | (rise.to_bits() >> 63).cast_signed())
                .compress(crosses)
                .store_slice(&mut crossings[count..count + LANES]);
            count += crosses.to_bitmask().count_ones() as usize;
            store(row + 1.0, &mut rows, at);
            unfinished |= (row + 1.0).simd_lt(end).any_true();
        }
        for &code in &crossings[..count] {
            let (row, column, downward) =
                ((code >> 17) as usize, (code >> 1) as u16 as usize, (code as u64 & 1).wrapping_neg());
            for (word, bits) in winding[row * bitmap.row_words..][..bitmap.row_words].iter_mut().enumerate() {
                let mut carry = from_column(column, word);
                for bit in bits {
                    (*bit, carry) = (*bit ^ carry, carry & (*bit ^ downward));
                }
            }
        }
    }
}
