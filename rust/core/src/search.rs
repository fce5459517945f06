//! The part of the search loop that needs no Python: ask, tell, and whole generations of both.

use std::time::{Duration, Instant};

use crate::archive::{Archive, Batch, Outcome};
use crate::error::ensure;
use crate::variation::{Parents, Variation};
use crate::{Result, memory, random};

/// A problem that the core can evaluate. A failed evaluation has a NaN objective.
pub trait Problem: Send + Sync {
    fn solution_dim(&self) -> usize;
    fn measure_dim(&self) -> usize;
    fn evaluate(&self, solutions: &[f64], objective: &mut [f64], measures: &mut [f64]) -> Result<()>;
}

/// After a generation: evaluations and failures so far, elites, and their summed and best objective.
pub type Record = [f64; 5];

pub struct Search {
    pub seed: u64,
    /// One entry an emitter; `None` for those that the core does not run.
    pub variations: Vec<Option<Variation>>,
    pub x0: Option<Vec<f64>>,
    /// One record a finished generation.
    pub history: Vec<Record>,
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
    pub fn ask(&self, archive: &Archive, batch: u64) -> Result<Vec<f64>> {
        let dim = archive.layout().solution_dim;
        let parents = match &self.x0 {
            Some(x0) if archive.is_empty() => Parents::Listed(x0),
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
    pub fn tell(&mut self, archive: &mut Archive, batch: Batch) -> Result<Outcome> {
        memory::reserve("the history", &mut self.history, 1)?;
        let outcome = archive.add(batch)?;
        let totals = [archive.len() as f64, archive.objective_sum(), archive.objective_max()];
        self.record(batch.objective.len(), outcome.failures, totals).map(|()| outcome)
    }

    /// Ends a generation, after which the archive has these elites, with this summed and best objective.
    pub fn record(&mut self, rows: usize, failed_rows: usize, [elites, sum, best]: [f64; 3]) -> Result<()> {
        memory::reserve("the history", &mut self.history, 1)?;
        let [evaluations, failures, ..] = self.history.last().copied().unwrap_or_default();
        self.history.push([evaluations + rows as f64, failures + failed_rows as f64, elites, sum, best]);
        Ok(())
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
            let solution = self.ask(archive, self.history.len() as u64)?;
            problem.evaluate(&solution, &mut objective, &mut measures)?;
            self.tell(
                archive,
                Batch { solution: &solution, objective: &objective, measures: &measures, extra: &[] },
            )?;
            if started.elapsed() > patience {
                break;
            }
        }
        Ok(())
    }
}
