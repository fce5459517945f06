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
    pub objectives: usize,
    pub measure_dim: usize,
    /// The extra fields, which the core only copies.
    pub extra_bytes: usize,
}

impl Layout {
    /// With one objective.
    pub fn new(solution_dim: usize, measure_dim: usize, extra_bytes: usize) -> Self {
        Self { solution_dim, objectives: 1, measure_dim, extra_bytes }
    }

    pub fn row_bytes(self) -> usize {
        8 * (self.solution_dim + self.objectives + self.measure_dim) + self.extra_bytes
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

/// One row of a batch.
pub(super) type Row<'a> = Batch<'a>;

impl<'a> Batch<'a> {
    pub(crate) fn len(&self, layout: Layout) -> usize {
        self.objective.len() / layout.objectives
    }

    pub(super) fn row(&self, layout: Layout, index: usize) -> Row<'a> {
        Row {
            solution: row(self.solution, layout.solution_dim, index),
            objective: row(self.objective, layout.objectives, index),
            measures: row(self.measures, layout.measure_dim, index),
            extra: row(self.extra, layout.extra_bytes, index),
        }
    }

    /// Checks the sizes, and lists the rows that are not failed evaluations.
    pub(crate) fn valid_rows(&self, layout: Layout) -> Result<Vec<usize>> {
        let count = self.len(layout);
        check_size("objective", self.objective, count, layout.objectives)?;
        check_size("solution", self.solution, count, layout.solution_dim)?;
        check_size("measures", self.measures, count, layout.measure_dim)?;
        check_size("extra", self.extra, count, layout.extra_bytes)?;
        // Enough for the few numbers that the callers keep for each row, too.
        memory::require("a batch", 64 * count)?;
        let (mut rows, mut valid) = (vec![0; count], 0);
        for (index, objective) in self.objective.iter().step_by(layout.objectives).enumerate() {
            rows[valid] = index;
            valid += usize::from(objective.is_finite());
        }
        rows.truncate(valid);
        let further = if layout.objectives > 1 { self.objective } else { &[] };
        let columns = [self.solution, further, self.measures].into_iter();
        for (values, width) in columns.zip([layout.solution_dim, layout.objectives, layout.measure_dim]) {
            vectorized!(_ => if !all_finite(values) {
                rows.retain(|&index| all_finite(row(values, width, index)));
            });
        }
        Ok(rows)
    }

    /// The measures of some rows, which are listed in order.
    pub(super) fn measures_of(&self, rows: &[usize], dim: usize) -> Cow<'a, [f64]> {
        if rows.len() * dim == self.measures.len() {
            return self.measures.into();
        }
        rows.iter().flat_map(|&index| row(self.measures, dim, index)).copied().collect()
    }
}

/// A batch that owns its rows.
#[derive(Clone, Default)]
pub(super) struct Rows {
    pub solution: Vec<f64>,
    pub objective: Vec<f64>,
    pub measures: Vec<f64>,
    pub extra: Vec<u8>,
}

impl Rows {
    pub fn batch(&self) -> Batch<'_> {
        Batch {
            solution: &self.solution,
            objective: &self.objective,
            measures: &self.measures,
            extra: &self.extra,
        }
    }

    pub fn len(&self, layout: Layout) -> usize {
        self.batch().len(layout)
    }

    pub fn reserve(&mut self, layout: Layout, rows: usize) -> Result<()> {
        memory::reserve("the elites", &mut self.solution, rows * layout.solution_dim)?;
        memory::reserve("the elites", &mut self.objective, rows * layout.objectives)?;
        memory::reserve("the elites", &mut self.measures, rows * layout.measure_dim)?;
        memory::reserve("the elites", &mut self.extra, rows * layout.extra_bytes)
    }

    pub fn push(&mut self, rows: Batch) {
        self.solution.extend_from_slice(rows.solution);
        self.objective.extend_from_slice(rows.objective);
        self.measures.extend_from_slice(rows.measures);
        self.extra.extend_from_slice(rows.extra);
    }

    /// Keeps every second row.
    pub fn halve(&mut self, layout: Layout) {
        fn halve<T: Copy>(values: &mut Vec<T>, width: usize, count: usize) {
            (0..count).for_each(|index| {
                values.copy_within((2 * index + 1) * width..(2 * index + 2) * width, index * width)
            });
            values.truncate(count * width);
        }
        let count = self.len(layout) / 2;
        halve(&mut self.solution, layout.solution_dim, count);
        halve(&mut self.objective, layout.objectives, count);
        halve(&mut self.measures, layout.measure_dim, count);
        halve(&mut self.extra, layout.extra_bytes, count);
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

/// Elites of one objective in numbered slots. They never lose their best objective or grow fewer.
#[derive(Clone)]
pub(super) struct Elites {
    pub layout: Layout,
    pub rows: Rows,
    pub sum: ExactSum,
    pub max: f64,
    /// The lowest objective that an elite has ever had.
    pub min_ever: f64,
}

impl Elites {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            rows: Rows::default(),
            sum: ExactSum::new(),
            max: f64::NEG_INFINITY,
            min_ever: f64::INFINITY,
        }
    }

    pub fn len(&self) -> usize {
        self.rows.objective.len()
    }

    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        self.rows.reserve(self.layout, rows)
    }

    /// Copies row `index` of `batch` into a slot that is in use or is the next one.
    pub fn put(&mut self, slot: usize, batch: Batch, index: usize) {
        let (objective, rows) = (batch.objective[index], &mut self.rows);
        if let Some(replaced) = rows.objective.get(slot) {
            self.sum.add(-replaced);
        }
        self.sum.add(objective);
        (self.max, self.min_ever) = (self.max.max(objective), self.min_ever.min(objective));
        put_row(&mut rows.objective, slot, &[objective]);
        put_row(&mut rows.solution, slot, row(batch.solution, self.layout.solution_dim, index));
        put_row(&mut rows.measures, slot, row(batch.measures, self.layout.measure_dim, index));
        put_row(&mut rows.extra, slot, row(batch.extra, self.layout.extra_bytes, index));
    }
}
