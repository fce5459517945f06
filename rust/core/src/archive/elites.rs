//! The rows that an archive holds.

use std::borrow::Cow;

use super::exact_sum::ExactSum;
use crate::error::check_size;
use crate::simd::{all_finite, vectorized};
use crate::{Result, memory};

/// The widths of a row.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub solution_dim: usize,
    pub measure_dim: usize,
    /// The extra fields, which the core only copies.
    pub extra_bytes: usize,
}

impl Layout {
    pub fn row_bytes(self) -> usize {
        8 * (self.solution_dim + 1 + self.measure_dim) + self.extra_bytes
    }
}

/// Evaluated solutions, row by row.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub solution: &'a [f64],
    pub objective: &'a [f64],
    pub measures: &'a [f64],
    pub extra: &'a [u8],
}

impl Batch<'_> {
    /// Checks the sizes, and lists the rows that are not failed evaluations.
    pub(crate) fn valid_rows(&self, layout: Layout) -> Result<Vec<usize>> {
        let count = self.objective.len();
        check_size("solution", self.solution, count, layout.solution_dim)?;
        check_size("measures", self.measures, count, layout.measure_dim)?;
        check_size("extra", self.extra, count, layout.extra_bytes)?;
        // Enough for the few numbers that the callers keep for each row, too.
        memory::require("a batch", 64 * count)?;
        let (mut rows, mut valid) = (vec![0; count], 0);
        for (index, objective) in self.objective.iter().enumerate() {
            rows[valid] = index;
            valid += usize::from(objective.is_finite());
        }
        rows.truncate(valid);
        for (values, width) in [(self.solution, layout.solution_dim), (self.measures, layout.measure_dim)] {
            vectorized!(_ => if !all_finite(values) {
                rows.retain(|&index| all_finite(row(values, width, index)));
            });
        }
        Ok(rows)
    }

    /// The measures of some rows, which are listed in order.
    pub(super) fn measures_of(&self, rows: &[usize]) -> Cow<'_, [f64]> {
        if rows.len() == self.objective.len() {
            return self.measures.into();
        }
        let dim = self.measures.len() / self.objective.len();
        rows.iter().flat_map(|&index| row(self.measures, dim, index)).copied().collect()
    }
}

#[inline(always)]
pub(crate) fn row<T>(values: &[T], width: usize, index: usize) -> &[T] {
    &values[index * width..(index + 1) * width]
}

/// Overwrites a row, or appends it if it is the next one.
pub(crate) fn put_row<T: Copy>(values: &mut Vec<T>, index: usize, row: &[T]) {
    match values.get_mut(index * row.len()..(index + 1) * row.len()) {
        Some(place) => place.copy_from_slice(row),
        None => values.extend_from_slice(row),
    }
}

/// Elites in numbered slots. Neither kind of archive ever loses its best objective or shrinks.
#[derive(Clone)]
pub(super) struct Elites {
    pub layout: Layout,
    pub solution: Vec<f64>,
    pub objective: Vec<f64>,
    pub measures: Vec<f64>,
    pub extra: Vec<u8>,
    pub sum: ExactSum,
    pub max: f64,
    /// The lowest objective that an elite has ever had.
    pub min_ever: f64,
}

impl Elites {
    pub fn new(layout: Layout) -> Self {
        Self::of(layout, Batch { solution: &[], objective: &[], measures: &[], extra: &[] })
    }

    /// Every row of a batch that has no failed evaluation.
    pub fn of(layout: Layout, batch: Batch) -> Self {
        let mut sum = ExactSum::new();
        batch.objective.iter().for_each(|&objective| sum.add(objective));
        Self {
            layout,
            solution: batch.solution.to_vec(),
            objective: batch.objective.to_vec(),
            measures: batch.measures.to_vec(),
            extra: batch.extra.to_vec(),
            sum,
            max: batch.objective.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            min_ever: batch.objective.iter().copied().fold(f64::INFINITY, f64::min),
        }
    }

    pub fn len(&self) -> usize {
        self.objective.len()
    }

    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        memory::reserve("the elites", &mut self.solution, rows * self.layout.solution_dim)?;
        memory::reserve("the elites", &mut self.objective, rows)?;
        memory::reserve("the elites", &mut self.measures, rows * self.layout.measure_dim)?;
        memory::reserve("the elites", &mut self.extra, rows * self.layout.extra_bytes)
    }

    /// Copies row `index` of `batch` into a slot that is in use or is the next one.
    pub fn put(&mut self, slot: usize, batch: Batch, index: usize) {
        let objective = batch.objective[index];
        if let Some(replaced) = self.objective.get(slot) {
            self.sum.add(-replaced);
        }
        self.sum.add(objective);
        (self.max, self.min_ever) = (self.max.max(objective), self.min_ever.min(objective));
        put_row(&mut self.objective, slot, &[objective]);
        put_row(&mut self.solution, slot, row(batch.solution, self.layout.solution_dim, index));
        put_row(&mut self.measures, slot, row(batch.measures, self.layout.measure_dim, index));
        put_row(&mut self.extra, slot, row(batch.extra, self.layout.extra_bytes, index));
    }
}
