//! The part of the search loop that needs no Python: ask, tell, and whole generations of both.

use std::time::{Duration, Instant};

use crate::archive::{Archive, Batch, Outcome, Totals};
use crate::error::ensure;
use crate::trials::Trials;
use crate::variation::{Parents, Variation};
use crate::{Result, memory, random};

/// A problem that the core can evaluate. A failed evaluation has a NaN objective.
pub trait Problem: Send + Sync {
    fn solution_dim(&self) -> usize;
    fn measure_dim(&self) -> usize;
    fn evaluate(&self, solutions: &[f64], objective: &mut [f64], measures: &mut [f64]) -> Result<()>;
}

/// After a generation: the evaluations and failures so far, and then the archive's [`Standing`].
pub type Record = [f64; 8];
/// Of an archive's [`Totals`]: the elites, their summed and best objective, the filled cells, and the score's parts.
pub type Standing = [f64; 6];

#[derive(Default)]
pub struct Search {
    pub seed: u64,
    /// One entry an emitter; `None` for those that the core does not run.
    pub variations: Vec<Option<Variation>>,
    pub x0: Option<Vec<f64>>,
    /// One record a finished generation.
    pub history: Vec<Record>,
    pub trials: Trials,
}

impl Search {
    /// Names the random streams of one user, such as an emitter, in the batch of this number.
    pub fn key(&self, batch: u64, user: u64) -> u64 {
        random::derive(random::derive(self.seed, batch), user)
    }

    pub fn batch_size(&self) -> usize {
        self.variations.iter().flatten().map(|variation| variation.batch_size).sum()
    }

    /// The children of every native emitter, in order. In an empty archive every parent is `x0`.
    ///
    /// `guides` holds infeasible solutions that are parents too.
    pub fn ask(&self, archive: &Archive, guides: Option<&Archive>, batch: u64) -> Result<Vec<f64>> {
        let dim = archive.layout().solution_dim;
        let parents = match (&self.x0, guides) {
            (Some(x0), _) if archive.is_empty() => Parents::Listed(x0),
            (_, Some(guides)) if !guides.is_empty() => Parents::Guided(archive, guides),
            _ => Parents::Elites(archive),
        };
        let (mut solutions, mut start) = (memory::filled("a batch", 0.0, self.batch_size() * dim)?, 0);
        for (emitter, variation) in self.variations.iter().enumerate() {
            let Some(variation) = variation else { continue };
            let out = &mut solutions[start..][..variation.batch_size * dim];
            start += out.len();
            variation.emit(parents, self.key(batch, emitter as u64), out)?;
        }
        Ok(solutions)
    }

    /// Adds a batch and ends a generation.
    pub fn tell(&mut self, archive: &mut Archive, batch: Batch, violation: &[f64]) -> Result<Outcome> {
        let is_logged = self.reserve(batch)?;
        let outcome = archive.add_constrained(batch, violation)?;
        let Totals { elites, filled, objective_sum, objective_max, score, offset_weight, .. } =
            archive.totals();
        let standing = [elites as f64, objective_sum, objective_max, filled as f64, score, offset_weight];
        self.note(is_logged.then_some(batch), [outcome.status.len(), outcome.failures], standing);
        Ok(outcome)
    }

    /// Ends a generation whose batch the caller has added. `counts` are its rows, and those that failed.
    pub fn record(&mut self, batch: Batch, counts: [usize; 2], standing: Standing) -> Result<()> {
        let is_logged = self.reserve(batch)?;
        self.note(is_logged.then_some(batch), counts, standing);
        Ok(())
    }

    /// Returns whether the batch goes into the trials. Once one has not, no later one does.
    fn reserve(&mut self, batch: Batch) -> Result<bool> {
        memory::reserve("the history", &mut self.history, 1)?;
        let has_no_gap = self.trials.rows as f64 == self.history.last().map_or(0.0, |record| record[0]);
        Ok(has_no_gap && self.trials.reserve(batch)?)
    }

    fn note(&mut self, logged: Option<Batch>, [rows, failed_rows]: [usize; 2], standing: Standing) {
        let mut record = self.history.last().copied().unwrap_or_default();
        (record[0], record[1]) = (record[0] + rows as f64, record[1] + failed_rows as f64);
        record[2..].copy_from_slice(&standing);
        self.history.push(record);
        if let Some(batch) = logged {
            self.trials.push(batch, rows);
        }
    }

    /// Runs up to `generations`, and returns early once `patience` has passed.
    pub fn run(
        &mut self,
        archive: &mut Archive,
        problem: &dyn Problem,
        generations: usize,
        patience: Duration,
    ) -> Result<()> {
        ensure!(self.variations.iter().all(Option::is_some), "every emitter must be native");
        let started = Instant::now();
        let mut objective = memory::filled("a batch", 0.0, self.batch_size())?;
        let mut measures = memory::filled("a batch", 0.0, self.batch_size() * problem.measure_dim())?;
        for _ in 0..generations {
            let solution = self.ask(archive, None, self.history.len() as u64)?;
            problem.evaluate(&solution, &mut objective, &mut measures)?;
            self.tell(
                archive,
                Batch { solution: &solution, objective: &objective, measures: &measures, extra: &[] },
                &[],
            )?;
            if started.elapsed() > patience {
                break;
            }
        }
        Ok(())
    }
}
