//! Rules in which a row is judged by the few elites that are nearest to it.

mod dominance;
mod index;
mod proximity;

pub use dominance::Dominance;
pub use proximity::{Admission, Decay, Proximity};

use std::borrow::Cow;

use super::adaptation::scale_for;
use super::elites::Elites;
use super::kd_tree::Nearest;
use super::{Offer, Outcome, Scale};
use crate::error::{count_rows, ensure};
use crate::{Result, memory};
use index::Index;
use proximity::Progress;

pub const MAX_NEIGHBOURS: usize = 1024;

/// Who stays.
#[derive(Clone, Copy)]
pub enum Contest {
    Proximity(Proximity),
    Dominance(Dominance),
}

#[derive(Clone)]
pub(super) struct Neighbours {
    pub contest: Contest,
    /// How many of them judge a row.
    pub count: usize,
    pub scale: Option<Scale>,
    progress: Progress,
    /// The elites by slot, on that scale.
    index: Index,
}

impl Neighbours {
    pub fn new(dim: usize, contest: Contest, count: usize, scale: Option<Scale>) -> Self {
        Self { contest, count, scale, progress: Progress::new(contest), index: Index::new(dim) }
    }

    pub fn add(&mut self, elites: &mut Elites, offer: &Offer, outcome: &mut Outcome) -> Result<()> {
        if let Some(scale) = scale_for(self.scale.as_ref(), elites, offer)? {
            let mut rescaled = self.holding(elites, Some(scale))?;
            return rescaled.compete(elites, offer, outcome).map(|()| *self = rescaled);
        }
        self.compete(elites, offer, outcome)
    }

    /// The same rule on another scale, holding these elites.
    pub fn holding(&self, elites: &Elites, scale: Option<Scale>) -> Result<Self> {
        memory::require("the distances", 3 * size_of_val(&elites.rows.measures[..]))?;
        let index =
            Index::of(on_scale(scale.as_ref(), elites.rows.measures.as_slice().into()), self.index.dim);
        Ok(Self { scale, index, ..*self })
    }

    /// The slot of the elite nearest to each row, or -1 in an empty archive.
    pub fn nearest(&mut self, measures: &[f64]) -> Result<Vec<i64>> {
        memory::require(
            "a batch",
            8 * measures.len() + 8 * count_rows("measures", measures, self.index.dim)?,
        )?;
        let queries = on_scale(self.scale.as_ref(), measures.into());
        self.index.ask(
            &queries,
            Nearest::new(1),
            |_, _| true,
            |_, found| found.first().map_or(-1, |near| near.1 as i64),
        )
    }

    /// What a file must keep besides the elites.
    pub fn summary(&self) -> Vec<f64> {
        vec![self.progress.threshold, self.progress.barren_batches]
    }

    pub fn restore(&mut self, elites: &Elites, scale: Option<Scale>, summary: &[f64]) -> Result<()> {
        ensure!(
            summary.len() == 2 && summary.iter().all(|&each| each >= 0.0),
            "the saved threshold is damaged"
        );
        if let Contest::Dominance(Dominance { capacity }) = self.contest {
            ensure!(elites.len() <= capacity, "the saved elites do not fit their archive");
        }
        let progress = Progress { threshold: summary[0], barren_batches: summary[1] };
        self.holding(elites, scale).map(|holding| *self = Self { progress, ..holding })
    }

    fn compete(&mut self, elites: &mut Elites, offer: &Offer, outcome: &mut Outcome) -> Result<()> {
        let (dim, count) = (self.index.dim, offer.rows.len());
        memory::require("a batch", count * (16 * dim + 96))?;
        let places = on_scale(self.scale.as_ref(), offer.batch.measures_of(offer.rows, dim));
        let mut progress = self.progress;
        let moves = match self.contest {
            Contest::Proximity(rule) => {
                let verdicts = proximity::judge(&mut self.index, self.count, elites, offer, &places)?;
                rule.admit(&verdicts, &mut progress, elites, offer, outcome)
            }
            Contest::Dominance(rule) => {
                rule.cull(&self.index, self.count, elites, (offer, &places), outcome)?
            }
        };
        elites.reserve(moves.iter().filter(|each| each.slot >= elites.len()).count())?;
        self.index.reserve(moves.len())?;
        for Move { newcomer, slot } in moves {
            elites.put(slot, offer.batch, offer.rows[newcomer]);
            self.index.put(slot, &places[newcomer * dim..][..dim]);
        }
        self.progress = progress;
        Ok(())
    }
}

/// A valid row of the batch, by its place among those, and the slot that it takes. New slots come in order.
struct Move {
    newcomer: usize,
    slot: usize,
}

fn on_scale(scale: Option<&Scale>, measures: Cow<[f64]>) -> Vec<f64> {
    scale.map_or_else(|| measures.to_vec(), |scale| scale.to_unit(&measures))
}

/// Of points that were found with their squared distances. `None` if there are none.
fn mean_distance(found: &[(f64, usize)]) -> Option<f64> {
    (!found.is_empty()).then(|| found.iter().map(|near| near.0.sqrt()).sum::<f64>() / found.len() as f64)
}
