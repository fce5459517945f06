//! A set of points laid out for measuring many distances at once.

use aligned_vec::{AVec, ConstAlign};
use fearless_simd::{mask64x8, prelude::*, u64x8};

use crate::math::pow;
use crate::shapes::pack;
use crate::simd::{LANES, Lanes, load, splat, store, vectorized};

pub(crate) const VECTORS: usize = 4;
/// Points measured in one call of [`Points::sums`].
pub(crate) const TILE: usize = VECTORS * LANES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Euclidean,
    /// The fraction of entries that differ.
    Hamming,
    Minkowski(f64),
}

/// Points stored axis by axis, or 64 axes to a word while every value is 0 or 1.
///
/// Points are compared by their *sum*: the distance before its root or division, added in axis order.
#[derive(Clone)]
pub struct Points {
    metric: Metric,
    dim: usize,
    packed: bool,
    len: usize,
    stride: usize,
    cells: AVec<f64, ConstAlign<64>>,
}

impl Points {
    pub fn new(metric: Metric, dim: usize) -> Self {
        Self { metric, dim, packed: metric == Metric::Hamming, len: 0, stride: 0, cells: AVec::new(64) }
    }

    /// Points from rows of `dim` > 0 reals.
    pub fn from_reals(metric: Metric, dim: usize, rows: &[f64]) -> Self {
        let mut points = Self::new(metric, dim);
        let encoded = points.encode(rows);
        points.extend(&encoded);
        points
    }

    /// Points from rows of `dim` > 0 bytes, each counting as 0 or 1.
    pub fn from_flags(metric: Metric, dim: usize, rows: &[u8]) -> Self {
        let mut points = Self { packed: true, ..Self::new(metric, dim) };
        let mut words = vec![0; rows.len() / dim * points.width()];
        for (row, words) in rows.chunks_exact(dim).zip(words.chunks_exact_mut(points.width())) {
            vectorized!(simd => pack(simd, row, words));
        }
        points.extend(&words.into_iter().map(f64::from_bits).collect::<Vec<_>>());
        points
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The length of an encoded point.
    pub(crate) fn width(&self) -> usize {
        if self.packed { self.dim.div_ceil(64) } else { self.dim }
    }

    /// The most that holding `count` points can take at one time, once these rows have been among them.
    pub(crate) fn peak_bytes(&self, count: usize, rows: &[f64]) -> usize {
        let unpacks = self.packed && !are_flags(rows);
        8 * (count * 3 / 2 + TILE + LANES) * if unpacks { 2 * self.dim } else { self.width() }
    }

    /// The rough time to measure this many pairs.
    pub(crate) fn nanos(&self, pairs: usize) -> usize {
        let powers = matches!(self.metric, Metric::Minkowski(_)) && !self.packed;
        pairs.saturating_mul(self.width() + 4) / if powers { 2 } else { 24 }
    }

    pub(crate) fn distance(&self, sum: f64) -> f64 {
        match self.metric {
            Metric::Euclidean => sum.sqrt(),
            Metric::Hamming => sum / self.dim as f64,
            Metric::Minkowski(p) => libm::pow(sum, 1.0 / p),
        }
    }

    /// Puts rows in the stored form, first unpacking the set if they are not all zeros and ones.
    pub(crate) fn encode<'a>(&mut self, rows: &'a [f64]) -> std::borrow::Cow<'a, [f64]> {
        if !self.packed {
            return rows.into();
        }
        if are_flags(rows) {
            return vectorized!(simd => pack_reals(simd, rows, self.dim)).into();
        }
        let bit = |point: usize, axis: usize| {
            self.cells[axis / 64 * self.stride + point].to_bits() >> (axis % 64) & 1
        };
        let stored: Vec<_> =
            (0..self.len * self.dim).map(|at| bit(at / self.dim, at % self.dim) as f64).collect();
        *self = Self { packed: false, ..Self::new(self.metric, self.dim) };
        self.extend(&stored);
        rows.into()
    }

    pub(crate) fn extend(&mut self, encoded: &[f64]) {
        let width = self.width();
        let len = self.len + encoded.len() / width;
        if len.next_multiple_of(TILE) > self.stride {
            // The odd cache line keeps the axes from sharing one cache set.
            let stride = len.max(self.len * 3 / 2).next_multiple_of(TILE) + LANES;
            let mut cells = AVec::with_capacity(64, stride * width);
            for axis in 0..width {
                cells.extend_from_slice(&self.cells[axis * self.stride..][..self.len]);
                cells.resize((axis + 1) * stride, 0.0);
            }
            (self.cells, self.stride) = (cells, stride);
        }
        for rows in encoded.chunks(TILE * width) {
            for (axis, column) in self.cells.chunks_exact_mut(self.stride).enumerate() {
                for (cell, row) in column[self.len..].iter_mut().zip(rows.chunks_exact(width)) {
                    *cell = row[axis];
                }
            }
            self.len += rows.len() / width;
        }
    }

    /// Copies one encoded point into `out`.
    pub(crate) fn read(&self, index: usize, out: &mut Vec<f64>) {
        out.clear();
        out.extend(self.cells.chunks_exact(self.stride).map(|column| column[index]));
    }

    /// Keeps point `8 i + j` if bit `j` of `keep[i]` is set.
    pub(crate) fn retain(&mut self, keep: &[u8]) {
        for column in self.cells.chunks_exact_mut(self.stride) {
            self.len = retain(column, keep);
        }
    }

    /// The sums from `query` to the [`TILE`] points from `start`. Lanes past the end hold any finite number.
    #[inline(always)]
    pub(crate) fn sums<S: Simd>(&self, simd: S, query: &[f64], start: usize) -> [Lanes<S>; VECTORS] {
        let zero = splat(simd, 0.0);
        let mut sums = [zero; VECTORS];
        let cells = &self.cells[start..];
        macro_rules! accumulate {
            ($totals:ident, |$stored:ident, $asked:ident| $term:expr) => {
                for (axis, &$asked) in query.iter().enumerate() {
                    let column = &cells[axis * self.stride..axis * self.stride + TILE];
                    for (vector, total) in $totals.iter_mut().enumerate() {
                        let $stored = load(simd, column, vector * LANES);
                        *total += $term;
                    }
                }
            };
        }
        match self.metric {
            _ if self.packed => {
                let mut counts = [u64x8::splat(simd, 0); VECTORS];
                accumulate!(counts, |stored, asked| (stored.to_bits() ^ asked.to_bits()).count_ones());
                for (sum, count) in sums.iter_mut().zip(counts) {
                    *sum = count.to_float();
                }
            }
            Metric::Euclidean => accumulate!(sums, |stored, asked| (stored - asked) * (stored - asked)),
            Metric::Hamming => {
                accumulate!(sums, |stored, asked| stored.simd_eq(asked).select(zero, zero + 1.0))
            }
            Metric::Minkowski(p) => accumulate!(sums, |stored, asked| pow((stored - asked).abs(), p)),
        }
        // Callers keep infinity to mean "no point".
        for sum in &mut sums {
            *sum = sum.min(f64::MAX);
        }
        sums
    }

    /// Writes the sums from `query` to the points from `start`; `out` holds whole tiles.
    pub(crate) fn sums_into(&self, query: &[f64], start: usize, out: &mut [f64]) {
        vectorized!(simd => for (tile, out) in out.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
            // Taken apart by name, since an iterator over them compiles to slow copies.
            let [first, second, third, fourth] = self.sums(simd, query, start + tile * TILE);
            store(first, out, 0);
            store(second, out, LANES);
            store(third, out, 2 * LANES);
            store(fourth, out, 3 * LANES);
        });
    }
}

fn are_flags(values: &[f64]) -> bool {
    vectorized!(_ => values.iter().fold(true, |all, &value| all & ((value == 0.0) | (value == 1.0))))
}

/// The least value, or infinity. `values` holds whole vectors and no NaN.
#[inline(always)]
pub(crate) fn least<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let mut least = splat(simd, f64::INFINITY);
    for lanes in values.as_chunks::<LANES>().0 {
        least = least.min(load(simd, lanes, 0));
    }
    least.reduce_min()
}

/// [`least`], and its first position.
#[inline(always)]
pub(crate) fn first_least<S: Simd>(simd: S, values: &[f64]) -> (f64, usize) {
    let least = least(simd, values);
    for (vector, lanes) in values.as_chunks::<LANES>().0.iter().enumerate() {
        let hits = load(simd, lanes, 0).simd_eq(least).to_bitmask();
        if hits != 0 {
            return (least, vector * LANES + hits.trailing_zeros() as usize);
        }
    }
    (least, 0)
}

/// Moves the values whose bit in `keep` is set to the front, and counts them.
pub(crate) fn retain(values: &mut [f64], keep: &[u8]) -> usize {
    vectorized!(simd => {
        let mut kept = 0;
        for (vector, &bits) in keep.iter().enumerate() {
            let lanes = load(simd, values, vector * LANES);
            store(lanes.compress(mask64x8::from_bitmask(simd, bits.into())), values, kept);
            kept += bits.count_ones() as usize;
        }
        kept
    })
}

#[inline(always)]
fn pack_reals<S: Simd>(simd: S, rows: &[f64], dim: usize) -> Vec<f64> {
    let mut words = Vec::with_capacity(rows.len() / 64);
    for values in rows.chunks_exact(dim).flat_map(|row| row.chunks(64)) {
        let (vectors, rest) = values.as_chunks::<LANES>();
        let mut word = rest.iter().rev().fold(0, |word, &value| word << 1 | u64::from(value != 0.0));
        for lanes in vectors.iter().rev() {
            word = word << LANES | load(simd, lanes, 0).simd_ne(0.0).to_bitmask();
        }
        words.push(f64::from_bits(word));
    }
    words
}
