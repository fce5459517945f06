//! Competition within fixed cells, with the thresholds of CMA-MAE (Fontaine and Nikolaidis 2023).

use super::adaptation::{floor_below, is_due};
use super::elites::Elites;
use super::following::Placed;
use super::slots::Slots;
use super::{Offer, Outcome, Partition, Status};
use crate::error::ensure;
use crate::{Result, memory};

/// How a cell's threshold starts and moves.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// Without one, the threshold is the best objective so far.
    pub learning_rate: Option<f64>,
    /// Minus infinity for none. `None` keeps it below the elites as they change. Without a learning rate, a row
    /// must beat it to be kept.
    pub minimum: Option<f64>,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { learning_rate: None, minimum: Some(f64::NEG_INFINITY) }
    }
}

/// What goes with the elite in the slot of the same number.
#[derive(Clone, Copy)]
pub struct Niche {
    pub cell: i64,
    pub threshold: f64,
    /// Whether any row has beaten the threshold.
    pub beaten: bool,
    /// The threshold is a weighted mean of the minimum and of objectives. This is the minimum's weight.
    pub share_of_minimum: f64,
}

impl Niche {
    pub(super) fn new(cell: i64, minimum: f64) -> Self {
        Self { cell, threshold: minimum, beaten: false, share_of_minimum: 1.0 }
    }

    /// Keeps the share `remains` of the threshold.
    fn raise(&mut self, threshold: f64, remains: f64) {
        (self.threshold, self.beaten) = (threshold, true);
        self.share_of_minimum *= remains;
    }
}

#[derive(Clone)]
pub(super) struct Cells {
    pub partition: Partition,
    pub thresholds: Thresholds,
    /// The minimum threshold as it is now.
    pub minimum: Option<f64>,
    /// Whether the minimum is kept below the elites.
    pub adapts_minimum: bool,
    pub slots: Slots,
    pub niches: Vec<Niche>,
}

impl Cells {
    pub fn new(partition: Partition, thresholds: Thresholds) -> Result<Self> {
        let (slots, minimum) = (Slots::new(partition.len())?, thresholds.minimum);
        Ok(Self {
            partition,
            thresholds,
            minimum,
            adapts_minimum: minimum.is_none(),
            slots,
            niches: Vec::new(),
        })
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        self.slots.reserve(more)?;
        memory::reserve("the cells", &mut self.niches, more)
    }

    pub fn add(&mut self, elites: &mut Elites, offer: &Offer, outcome: &mut Outcome) -> Result<()> {
        let (batch, rows) = (offer.batch, offer.rows);
        let most_new = rows.len().min(self.partition.len() as usize - self.niches.len());
        elites.reserve(most_new)?;
        self.reserve(most_new)?;
        let adapts = self.adapts_minimum && is_due(&offer.numbers);
        memory::require("a batch", 32 * rows.len() + 8 * elites.len() * usize::from(adapts))?;
        let mut accepted = Vec::with_capacity(rows.len());
        let kept = || Placed {
            measures: elites.rows.measures.as_slice().into(),
            cells: self.niches.iter().map(|niche| niche.cell).collect(),
        };
        let (cells, moved) = self.partition.place((batch, rows), (elites.len(), kept), offer.count)?;
        if let Some(moved) = moved {
            self.partition = moved;
        }
        let first_floor = || floor_below(rows.iter().map(|&index| batch.objective[index]).collect());
        let minimum = *self.minimum.get_or_insert_with(first_floor);
        let to_be_kept = if self.thresholds.learning_rate.is_some() { f64::NEG_INFINITY } else { minimum };
        for &index in rows {
            let (cell, objective) = (cells[index], batch.objective[index]);
            if objective <= to_be_kept {
                let threshold = self.slots.get(cell).map_or(minimum, |slot| self.niches[slot].threshold);
                outcome.value[index] = objective - threshold;
                continue;
            }
            let slot = self.slots.claim(cell, self.niches.len());
            if slot == self.niches.len() {
                self.niches.push(Niche::new(cell, minimum));
            }
            if elites.rows.objective.get(slot).is_none_or(|&kept| objective > kept) {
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
        self.raise_thresholds(accepted, elites);
        if adapts && elites.len() > 0 {
            let floor = floor_below(elites.rows.objective.clone());
            for (niche, &best) in self.niches.iter_mut().zip(&elites.rows.objective) {
                // Penalties that beat an earlier, far lower floor must leave no trace.
                let moved = niche.threshold + niche.share_of_minimum * (floor - minimum);
                niche.threshold = moved.min(best).max(floor);
            }
            self.minimum = Some(floor);
        }
        Ok(())
    }

    /// Takes the slot and the objective of each row that beat its threshold.
    fn raise_thresholds(&mut self, mut accepted: Vec<(usize, f64)>, elites: &Elites) {
        let Some(rate) = self.thresholds.learning_rate else {
            return accepted
                .iter()
                .for_each(|&(slot, _)| self.niches[slot].raise(elites.rows.objective[slot], 0.0));
        };
        accepted.sort_by_key(|&(slot, _)| slot);
        for rows in accepted.chunk_by(|a, b| a.0 == b.0) {
            let niche = &mut self.niches[rows[0].0];
            let mean: f64 = rows.iter().map(|row| row.1 / rows.len() as f64).sum();
            let remains: f64 = rows.iter().map(|_| 1.0 - rate).product();
            niche.raise(remains * niche.threshold + (1.0 - remains) * mean, remains);
        }
    }

    /// Gives each saved niche the next slot.
    pub fn restore(&mut self, niches: Vec<Niche>) -> Result<()> {
        self.slots.reserve(niches.len())?;
        for (slot, niche) in niches.iter().enumerate() {
            ensure!((0..self.partition.len()).contains(&niche.cell), "a saved elite lies outside the cells");
            ensure!(self.slots.claim(niche.cell, slot) == slot, "two saved elites share a cell");
        }
        self.niches = niches;
        Ok(())
    }
}
