//! The sphere and Rastrigin problems with linear-projection measures (Fontaine et al. 2020).

use fearless_simd::prelude::*;

use crate::error::{check_size, ensure};
use crate::math::sin_cos_pi;
use crate::search::Problem;
use crate::simd::{LANES, Lanes, count_from, load, splat, vectorized};
use crate::{Result, parallel};

const REACH: f64 = 5.12;
const OPTIMUM: f64 = 2.048;

#[derive(Clone, Copy)]
pub enum Landscape {
    Sphere,
    Rastrigin,
}

/// The objective is 100 at the optimum and 0 with every gene at -5.12.
pub struct Benchmark {
    pub landscape: Landscape,
    pub dim: usize,
}

impl Benchmark {
    #[inline(always)]
    fn cost<S: Simd>(&self, genes: Lanes<S>) -> Lanes<S> {
        let shifted = genes - OPTIMUM;
        match self.landscape {
            Landscape::Sphere => shifted * shifted,
            Landscape::Rastrigin => shifted * shifted + 10.0 - sin_cos_pi(shifted * 2.0).1 * 10.0,
        }
    }

    /// The summed cost and the summed projection of some genes.
    #[inline(always)]
    fn totals<S: Simd>(&self, simd: S, genes: &[f64]) -> (f64, f64) {
        let zero = splat(simd, 0.0);
        let (mut cost, mut projection) = (zero, zero);
        for (vector, chunk) in genes.chunks(LANES).enumerate() {
            let lanes = if chunk.len() == LANES {
                load(simd, chunk, 0)
            } else {
                Lanes::load_array(simd, std::array::from_fn(|lane| chunk.get(lane).copied().unwrap_or(0.0)))
            };
            cost +=
                count_from(simd, vector * LANES).simd_lt(genes.len() as f64).select(self.cost(lanes), zero);
            projection += lanes.abs().simd_le(REACH).select(lanes, splat(simd, REACH) / lanes);
        }
        (cost.reduce_sum(), projection.reduce_sum())
    }
}

impl Problem for Benchmark {
    fn solution_dim(&self) -> usize {
        self.dim
    }

    fn measure_dim(&self) -> usize {
        2
    }

    fn evaluate(&self, solutions: &[f64], objective: &mut [f64], measures: &mut [f64]) -> Result<()> {
        const CHUNK: usize = 64;
        ensure!(self.dim >= 2, "a benchmark needs at least two genes");
        check_size("solutions", solutions, objective.len(), self.dim)?;
        check_size("measures", measures, objective.len(), 2)?;
        let outputs = objective.chunks_mut(CHUNK).zip(measures.chunks_mut(2 * CHUNK));
        let tasks = solutions.chunks(CHUNK * self.dim).zip(outputs);
        parallel::for_each(tasks, solutions.len() / 2, |(solutions, (objective, measures))| {
            vectorized!(simd => {
                let worst = self.cost(splat(simd, -REACH))[0] * self.dim as f64;
                for (row, genes) in solutions.chunks_exact(self.dim).enumerate() {
                    let (first, second) = genes.split_at(self.dim / 2);
                    let (first, second) = (self.totals(simd, first), self.totals(simd, second));
                    objective[row] = 100.0 * (1.0 - (first.0 + second.0) / worst);
                    (measures[2 * row], measures[2 * row + 1]) = (first.1, second.1);
                }
            });
        })
    }
}
