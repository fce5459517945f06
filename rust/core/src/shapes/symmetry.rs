//! Point symmetry of an outline, traced as a closed walk over its pixels (Moore neighbourhood).

use fearless_simd::{i64x8, prelude::*};

use super::bitmap::Bitmap;
use super::parts::Parts;
use crate::math::ROUNDER;
use crate::simd::{LANES, Lanes, count_from, splat};

/// Shorter walks are specks, and are ignored.
const MIN_STEPS: usize = 5;
/// (row, column) steps, clockwise from east.
const DIRECTIONS: [(i8, i8); 8] = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)];
const ALONE: u8 = 8;

/// A direction with its step, which saves the walker a second look-up.
#[derive(Clone, Copy)]
#[repr(align(4))]
struct Turn {
    direction: u8,
    step: (i8, i8),
}

/// The next turn, by the last direction and the 3 x 3 pixels around the walker (row-major, from bit 0).
static TURNS: [[Turn; 512]; 8] = {
    let mut turns = [[Turn { direction: ALONE, step: (0, 0) }; 512]; 8];
    let mut case = 0;
    while case < 8 * 512 {
        let (last, around) = (case / 512, case % 512);
        // The first set pixel clockwise from the one behind; counting down lets it be written last.
        let mut turn = 8;
        while turn > 0 {
            let next = (last + 4 + turn) % 8;
            if around >> (3 * DIRECTIONS[next].0 + DIRECTIONS[next].1 + 4) & 1 == 1 {
                turns[last][around] = Turn { direction: next as u8, step: DIRECTIONS[next] };
            }
            turn -= 1;
        }
        case += 1;
    }
    turns
};

#[derive(Default)]
pub(super) struct Tracer {
    parts: Parts,
    /// The bitmap inside an empty frame, with rows of `1 << shift` bits.
    framed: Vec<u8>,
    /// The first bit in `framed` of the 3 x 3 pixels around each point.
    walk: Vec<i64>,
    candidate: Vec<i64>,
}

impl Tracer {
    #[inline(always)]
    pub fn score<S: Simd>(&mut self, simd: S, bitmap: &mut Bitmap) -> f64 {
        let starts = self.parts.outer_starts(bitmap);
        let row_bytes = (8 * bitmap.row_words + 2).next_power_of_two();
        let shift = (8 * row_bytes).ilog2();
        self.framed.resize((bitmap.height + 3) * row_bytes, 0);
        for (words, row) in bitmap
            .words
            .chunks_exact(bitmap.row_words)
            .zip(self.framed[row_bytes + 1..].chunks_mut(row_bytes))
        {
            for (word, bytes) in words.iter().zip(row.as_chunks_mut().0) {
                *bytes = word.to_le_bytes();
            }
        }
        self.walk.clear();
        for (row, column) in starts {
            trace(&self.framed, shift, (row << shift) + 7 + column, &mut self.candidate);
            if self.candidate.len() >= MIN_STEPS {
                if !self.walk.is_empty() {
                    return f64::NAN;
                }
                std::mem::swap(&mut self.walk, &mut self.candidate);
            }
        }
        if self.walk.is_empty() { f64::NAN } else { 1.0 / (1.0 + asymmetry(simd, &mut self.walk, shift)) }
    }
}

/// Walks clockwise from a part's first pixel until the first step comes up again.
#[inline(always)]
fn trace(framed: &[u8], shift: u32, start: usize, walk: &mut Vec<i64>) {
    let row_bytes = 1 << (shift - 3);
    let rows = [framed, &framed[row_bytes..], &framed[2 * row_bytes..]];
    let turn_at = |position: usize, last: u8| {
        let (byte, bit) = (position / 8, position % 8);
        let three =
            |row: &[u8]| row[byte..byte + 2].try_into().map_or(0, u16::from_le_bytes) as usize >> bit & 7;
        TURNS[usize::from(last) % 8][three(rows[0]) | three(rows[1]) << 3 | three(rows[2]) << 6]
    };
    walk.clear();
    let first = turn_at(start, 7);
    let (mut position, mut turn) = (start, first);
    while turn.direction != ALONE {
        walk.push(position as i64);
        position = position.wrapping_add_signed(turn.step.1.into());
        position = position.wrapping_add_signed(isize::from(turn.step.0) << shift);
        turn = turn_at(position, turn.direction);
        if position == start && turn.direction == first.direction {
            break;
        }
    }
}

/// The mean of |x + x'| / max(|x|, |x'|) over points x and the points x' half a walk on.
#[inline(always)]
fn asymmetry<S: Simd>(simd: S, walk: &mut Vec<i64>, shift: u32) -> f64 {
    let (count, columns) = (walk.len(), (1 << shift) - 1);
    let (row_sum, column_sum) =
        walk.iter().fold((0, 0), |sums, at| (sums.0 + (at >> shift), sums.1 + (at & columns)));
    walk.extend_from_within(..count / 2);
    walk.resize(walk.len() + LANES, 0);
    let zero = splat(simd, 0.0);
    let mut total = zero;
    for at in (0..count).step_by(LANES) {
        // Scaled by the count, offsets from the mean are exact integers.
        let mut points = [(zero, zero); 2];
        for (point, from) in points.iter_mut().zip([at, at + count / 2]) {
            let position = i64x8::from_slice(simd, &walk[from..from + LANES]);
            let (row, column): (Lanes<S>, Lanes<S>) =
                ((position >> shift).to_float(), (position & columns).to_float());
            *point = (column * count as f64 - column_sum as f64, row * count as f64 - row_sum as f64);
        }
        let [(x, y), (far_x, far_y)] = points;
        let longer = (x * x + y * y).max(far_x * far_x + far_y * far_y).max(1.0);
        let error = (((x + far_x) * (x + far_x) + (y + far_y) * (y + far_y)) / longer).sqrt();
        // Multiples of 2^-36 add exactly, so a flipped or turned shape gets the same bits.
        const GRAIN: f64 = ROUNDER / (1u64 << 36) as f64;
        total += count_from(simd, at).simd_lt(count as f64).select(error + GRAIN - GRAIN, zero);
    }
    total.reduce_sum() / count as f64
}
