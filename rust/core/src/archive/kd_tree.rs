//! Exact nearest-neighbour search. Leaves are SIMD tiles, so with many axes it becomes a fast plain scan.

use fearless_simd::prelude::*;

use super::elites::row;
use crate::points::{Metric, Points, TILE, VECTORS};
use crate::simd::{LANES, vectorized};

#[derive(Clone, Copy, Default)]
struct Split {
    axis: usize,
    at: f64,
}

#[derive(Clone)]
pub(super) struct KdTree {
    dim: usize,
    /// The split between leaves `i - 1` and `i` stands at `i`.
    splits: Vec<Split>,
    points: Points,
    /// The original number of each stored point, rising within a leaf.
    numbers: Vec<usize>,
}

/// A range of leaves still to visit, with a lower bound on its squared distance.
pub(super) type Branch = (usize, usize, f64);

impl KdTree {
    pub fn new(rows: &[f64], dim: usize) -> Self {
        let mut numbers: Vec<_> = (0..rows.len() / dim).collect();
        let mut splits = vec![Split::default(); numbers.len().div_ceil(TILE)];
        divide(rows, dim, &mut numbers, &mut splits);
        // A repeated point fills the last leaf without changing any answer.
        numbers.resize(splits.len() * TILE, numbers[numbers.len() - 1]);
        let ordered: Vec<_> = numbers.iter().flat_map(|&number| row(rows, dim, number)).copied().collect();
        Self { dim, splits, points: Points::from_reals(Metric::Euclidean, dim, &ordered), numbers }
    }

    /// The rough time of this many queries.
    pub fn nanos(&self, queries: usize) -> usize {
        let visited = self.splits.len().min(1 << (self.dim * 2 / 3).min(24));
        queries.saturating_mul(40 + self.points.nanos(visited * TILE))
    }

    /// Writes the number of the point nearest to each query, the lowest on a tie.
    pub fn nearest(&self, queries: &[f64], out: &mut [i64]) {
        let mut stack = Vec::new();
        vectorized!(simd => for (query, out) in queries.chunks_exact(self.dim).zip(out) {
            *out = self.search(simd, query, &mut stack) as i64;
        });
    }

    /// The numbers of up to `count` points that are nearest to a query, by a scan.
    pub fn few_nearest(&self, query: &[f64], count: usize) -> Vec<usize> {
        let (mut sums, mut nearest) = (vec![0.0; self.numbers.len()], Vec::with_capacity(count + 1));
        self.points.sums_into(query, 0, &mut sums);
        for found in sums.into_iter().zip(self.numbers.iter().copied()) {
            if nearest.get(count - 1).is_none_or(|last| found < *last) && !nearest.contains(&found) {
                nearest.insert(nearest.partition_point(|each| *each < found), found);
                nearest.truncate(count);
            }
        }
        nearest.into_iter().map(|(_, number)| number).collect()
    }

    #[inline(always)]
    fn search<S: Simd>(&self, simd: S, query: &[f64], stack: &mut Vec<Branch>) -> usize {
        let mut best = (f64::INFINITY, 0);
        stack.push((0, self.splits.len(), 0.0));
        while let Some((mut first, mut end, bound)) = stack.pop() {
            if bound > best.0 {
                continue;
            }
            while end - first > 1 {
                let middle = (first + end) / 2;
                let beyond = query[self.splits[middle].axis] - self.splits[middle].at;
                let (near, far) = std::hint::select_unpredictable(
                    beyond < 0.0,
                    ((first, middle), (middle, end)),
                    ((middle, end), (first, middle)),
                );
                stack.push((far.0, far.1, bound.max(beyond * beyond)));
                (first, end) = near;
            }
            let sums = self.points.sums(simd, query, first * TILE);
            let least = sums[0].min(sums[1]).min(sums[2].min(sums[3]));
            if least.simd_le(best.0).any_true() {
                let (least, mut hits) = (least.reduce_min(), 1 << (TILE - 1));
                for (vector, sum) in sums.into_iter().enumerate() {
                    hits |= sum.simd_eq(least).to_bitmask() << (vector * LANES);
                }
                let found = (least, self.numbers[first * TILE + hits.trailing_zeros() as usize]);
                best = if found < best { found } else { best };
            }
        }
        best.1
    }
}

const _: () = assert!(VECTORS == 4);

/// Orders `numbers` into leaves, splitting each range on its widest axis.
fn divide(rows: &[f64], dim: usize, numbers: &mut [usize], splits: &mut [Split]) {
    /// With more, no split prunes anything, so it is not worth a longer search.
    const AXES_TO_TRY: usize = 32;
    if splits.len() == 1 {
        return numbers.sort_unstable();
    }
    let value = |number: usize, axis: usize| rows[number * dim + axis];
    let extent = |axis| {
        let values = numbers.iter().map(|&number| value(number, axis));
        values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
    };
    let (_, axis) = (0..dim.min(AXES_TO_TRY))
        .map(|axis| (extent(axis), axis))
        .fold((0.0, 0), |a, b| if b.0 > a.0 { b } else { a });
    let middle = splits.len() / 2;
    numbers.select_nth_unstable_by(middle * TILE, |&a, &b| value(a, axis).total_cmp(&value(b, axis)));
    splits[middle] = Split { axis, at: value(numbers[middle * TILE], axis) };
    let ((low_numbers, high_numbers), (low, high)) =
        (numbers.split_at_mut(middle * TILE), splits.split_at_mut(middle));
    divide(rows, dim, low_numbers, low);
    divide(rows, dim, high_numbers, high);
}
