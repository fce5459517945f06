//! Exact nearest-neighbour search. Leaves are SIMD tiles, so with many axes it becomes a fast plain scan.

use fearless_simd::prelude::*;

use super::elites::row;
use crate::points::{Metric, Points, TILE, VECTORS};
use crate::simd::{LANES, store, vectorized};

#[derive(Clone, Copy, Default)]
struct Split {
    axis: usize,
    at: f64,
}

#[derive(Clone)]
pub(super) struct KdTree {
    dim: usize,
    len: usize,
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
        Self {
            dim,
            len: rows.len() / dim,
            splits,
            points: Points::from_reals(Metric::Euclidean, dim, &ordered),
            numbers,
        }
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

    /// Adds the points that are nearer to a query than those found so far. `wanted` takes a point's number, and
    /// gives the number to list it under, or `None` to pass it over.
    pub fn gather(&self, query: &[f64], nearest: &mut Nearest, wanted: impl Fn(usize) -> Option<usize>) {
        let mut stack = std::mem::take(&mut nearest.stack);
        stack.push((0, self.splits.len(), 0.0));
        vectorized!(simd => while let Some(leaf) = self.next_leaf(query, nearest.reach(), &mut stack) {
            let (mut sums, mut hits) = ([0.0; TILE], 0u64);
            for (vector, &sum) in self.points.sums(simd, query, leaf * TILE).iter().enumerate() {
                store(sum, &mut sums, vector * LANES);
                hits |= sum.simd_le(nearest.reach()).to_bitmask() << (vector * LANES);
            }
            hits &= (1 << (self.len - leaf * TILE).min(TILE)) - 1;
            while hits != 0 {
                let lane = hits.trailing_zeros() as usize % TILE;
                hits &= hits - 1;
                if sums[lane] <= nearest.reach() && let Some(number) = wanted(self.numbers[leaf * TILE + lane]) {
                    nearest.offer((sums[lane], number));
                }
            }
        });
        nearest.stack = stack;
    }

    #[inline(always)]
    fn search<S: Simd>(&self, simd: S, query: &[f64], stack: &mut Vec<Branch>) -> usize {
        let mut best = (f64::INFINITY, 0);
        stack.push((0, self.splits.len(), 0.0));
        while let Some(leaf) = self.next_leaf(query, best.0, stack) {
            let sums = self.points.sums(simd, query, leaf * TILE);
            let least = sums[0].min(sums[1]).min(sums[2].min(sums[3]));
            if least.simd_le(best.0).any_true() {
                let (least, mut hits) = (least.reduce_min(), 1 << (TILE - 1));
                for (vector, sum) in sums.into_iter().enumerate() {
                    hits |= sum.simd_eq(least).to_bitmask() << (vector * LANES);
                }
                let found = (least, self.numbers[leaf * TILE + hits.trailing_zeros() as usize]);
                best = if found < best { found } else { best };
            }
        }
        best.1
    }

    /// The next leaf that may have a point within this squared distance.
    #[inline(always)]
    fn next_leaf(&self, query: &[f64], reach: f64, stack: &mut Vec<Branch>) -> Option<usize> {
        let (mut first, mut end, bound) =
            std::iter::from_fn(|| stack.pop()).find(|branch| branch.2 <= reach)?;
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
        Some(first)
    }
}

/// The few points nearest to a query, the lower number first on a tie.
#[derive(Clone)]
pub(super) struct Nearest {
    pub count: usize,
    breaks_ties: bool,
    /// The squared distance and the number of each.
    pub found: Vec<(f64, usize)>,
    stack: Vec<Branch>,
}

impl Nearest {
    pub fn new(count: usize) -> Self {
        Self { count, breaks_ties: true, found: Vec::new(), stack: Vec::new() }
    }

    /// Any of equally near points will do, so a search need not visit every copy of one.
    pub fn by_distance_alone(count: usize) -> Self {
        Self { breaks_ties: false, ..Self::new(count) }
    }

    #[inline(always)]
    fn reach(&self) -> f64 {
        self.found
            .get(self.count - 1)
            .map_or(f64::INFINITY, |last| if self.breaks_ties { last.0 } else { last.0.next_down() })
    }

    #[inline(always)]
    fn offer(&mut self, point: (f64, usize)) {
        let mut at = self.found.len();
        self.found.push(point);
        while at > 0 && point < self.found[at - 1] {
            self.found[at] = self.found[at - 1];
            at -= 1;
        }
        self.found[at] = point;
        self.found.truncate(self.count);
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
