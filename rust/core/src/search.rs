//! The part of the search loop that needs no Python: ask, tell, and whole generations of both.

use std::time::{Duration, Instant};

use crate::archive::{Archive, Batch, Outcome};
use crate::error::ensure;
use crate::variation::Variation;
use crate::{Result, random};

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
    /// Names the random streams of one user, such as an emitter, in the current generation.
    pub fn key(&self, user: u64) -> u64 {
        random::derive(random::derive(self.seed, self.history.len() as u64), user)
    }

    pub fn batch_size(&self) -> usize {
        self.variations.iter().flatten().map(|variation| variation.batch_size).sum()
    }

    /// The children of every native emitter, in order.
    pub fn ask(&self, archive: &Archive) -> Result<Vec<f64>> {
        let dim = archive.layout().solution_dim;
        let (mut solutions, mut start) = (vec![0.0; self.batch_size() * dim], 0);
        for (emitter, variation) in self.variations.iter().enumerate() {
            let Some(variation) = variation else { continue };
            let out = &mut solutions[start..][..variation.batch_size * dim];
            start += out.len();
            variation.emit(archive, self.x0.as_deref(), self.key(emitter as u64), out)?;
        }
        Ok(solutions)
    }

    /// Adds a batch and ends the generation.
    pub fn tell(&mut self, archive: &mut Archive, batch: Batch) -> Result<Outcome> {
        let outcome = archive.add(batch)?;
        let [evaluations, failures, ..] = self.history.last().copied().unwrap_or_default();
        self.history.push([
            evaluations + batch.objective.len() as f64,
            failures + outcome.failures as f64,
            archive.len() as f64,
            archive.objective_sum(),
            archive.objective_max(),
        ]);
        Ok(outcome)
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
        let mut objective = vec![0.0; self.batch_size()];
        let mut measures = vec![0.0; self.batch_size() * problem.measure_dim()];
        for _ in 0..generations {
            let solution = self.ask(archive)?;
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
