//! Competition within fixed cells, with the thresholds of CMA-MAE (Fontaine and Nikolaidis 2023).

use super::elites::{Batch, Elites};
use super::slots::Slots;
use super::{Cvt, Grid, Outcome, Status};
use crate::error::{check_size, count_rows, ensure};
use crate::{Result, memory, parallel};

#[derive(Clone)]
pub enum Partition {
    Grid(Grid),
    Cvt(Cvt),
}

impl Partition {
    pub fn dim(&self) -> usize {
        match self {
            Self::Grid(grid) => grid.dim(),
            Self::Cvt(cvt) => cvt.dim(),
        }
    }

    fn len(&self) -> i64 {
        match self {
            Self::Grid(grid) => grid.len(),
            Self::Cvt(cvt) => cvt.len,
        }
    }

    /// The cell of each row. A row with a NaN gets some cell.
    pub fn index_of(&self, measures: &[f64]) -> Result<Vec<i64>> {
        const CHUNK: usize = 64;
        let dim = self.dim();
        let mut cells = memory::filled("the cells", 0, count_rows("measures", measures, dim)?)?;
        let (chunk, nanos) = match self {
            Self::Grid(_) => (64 * CHUNK, measures.len() * 2),
            Self::Cvt(cvt) => (CHUNK, cvt.nanos(cells.len())),
        };
        parallel::for_each(
            measures.chunks(chunk * dim).zip(cells.chunks_mut(chunk)),
            nanos,
            |(rows, out)| match self {
                Self::Grid(grid) => {
                    out.iter_mut().zip(rows.chunks_exact(dim)).for_each(|(out, row)| *out = grid.cell(row))
                }
                Self::Cvt(cvt) => cvt.cells(rows, out),
            },
        )?;
        Ok(cells)
    }
}

/// How a cell's threshold starts and moves.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// Without one, the threshold is the best objective so far.
    pub learning_rate: Option<f64>,
    /// Minus infinity for none. `None` takes it from the first valid batch.
    pub minimum: Option<f64>,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { learning_rate: None, minimum: Some(f64::NEG_INFINITY) }
    }
}

/// What goes with the elite in the slot of the same number.
#[derive(Clone)]
pub(super) struct Niche {
    pub cell: i64,
    pub threshold: f64,
    /// Whether any row has beaten the threshold.
    pub beaten: bool,
}

#[derive(Clone)]
pub(super) struct Cells {
    pub partition: Partition,
    pub thresholds: Thresholds,
    pub slots: Slots,
    pub niches: Vec<Niche>,
}

impl Cells {
    pub fn new(partition: Partition, thresholds: Thresholds) -> Result<Self> {
        Ok(Self { slots: Slots::new(partition.len())?, partition, thresholds, niches: Vec::new() })
    }

    /// The same cells and rule, with nothing in them.
    pub fn emptied(&self) -> Result<Self> {
        if let Partition::Cvt(cvt) = &self.partition {
            Cvt::require_memory(cvt.len as usize, cvt.dim())?;
        }
        Self::new(self.partition.clone(), self.thresholds)
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        self.slots.reserve(more)?;
        memory::reserve("the cells", &mut self.niches, more)
    }

    pub fn add(
        &mut self,
        elites: &mut Elites,
        batch: Batch,
        rows: &[usize],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let cells = self.partition.index_of(batch.measures)?;
        let most_new = rows.len().min(self.partition.len() as usize - self.niches.len());
        elites.reserve(most_new)?;
        self.reserve(most_new)?;
        let mut accepted = Vec::new();
        memory::require("a batch", 32 * rows.len())?;
        accepted.reserve_exact(rows.len());
        let minimum = *self.thresholds.minimum.get_or_insert_with(|| floor_below(batch.objective, rows));
        for &index in rows {
            let (cell, objective) = (cells[index], batch.objective[index]);
            let slot = self.slots.claim(cell, self.niches.len());
            if slot == self.niches.len() {
                self.niches.push(Niche { cell, threshold: minimum, beaten: false });
            }
            if elites.objective.get(slot).is_none_or(|&kept| objective > kept) {
                elites.put(slot, batch, index);
            }
            let Niche { threshold, beaten, .. } = self.niches[slot];
            outcome.value[index] = if threshold.is_finite() { objective - threshold } else { objective };
            if objective > threshold {
                outcome.status[index] = if beaten { Status::Improved } else { Status::New } as i32;
                accepted.push((slot, objective));
            }
        }
        // Thresholds move only now, so that every row was judged against the archive before the batch.
        match self.thresholds.learning_rate {
            None => accepted.iter().for_each(|&(slot, _)| self.raise(slot, elites.objective[slot])),
            Some(rate) => {
                accepted.sort_by_key(|&(slot, _)| slot);
                for rows in accepted.chunk_by(|a, b| a.0 == b.0) {
                    let slot = rows[0].0;
                    let mean: f64 = rows.iter().map(|row| row.1 / rows.len() as f64).sum();
                    let remains: f64 = rows.iter().map(|_| 1.0 - rate).product();
                    self.raise(slot, remains * self.niches[slot].threshold + (1.0 - remains) * mean);
                }
            }
        }
        Ok(())
    }

    /// Gives each of these measures the next slot, with its saved threshold.
    pub fn restore(&mut self, measures: &[f64], thresholds: &[f64], beaten: &[bool]) -> Result<()> {
        let cells = self.partition.index_of(measures)?;
        check_size("thresholds", thresholds, cells.len(), 1)?;
        check_size("beaten", beaten, cells.len(), 1)?;
        self.reserve(cells.len())?;
        for (slot, cell) in cells.into_iter().enumerate() {
            ensure!(self.slots.claim(cell, slot) == slot, "two saved elites share a cell");
            self.niches.push(Niche { cell, threshold: thresholds[slot], beaten: beaten[slot] });
        }
        Ok(())
    }

    fn raise(&mut self, slot: usize, threshold: f64) {
        self.niches[slot].threshold = threshold;
        self.niches[slot].beaten = true;
    }
}

/// A minimum threshold in the objective's own units: well below a first sample, and deaf to its outliers.
fn floor_below(objective: &[f64], rows: &[usize]) -> f64 {
    let mut sorted: Vec<_> = rows.iter().map(|&index| objective[index]).collect();
    sorted.sort_by(f64::total_cmp);
    let (low, high) = (sorted[sorted.len() / 20], sorted[sorted.len() - 1 - sorted.len() / 20]);
    let spread = if high > low { high - low } else { low.abs().max(1.0) };
    (low - 2.0 * spread).max(f64::MIN)
}
