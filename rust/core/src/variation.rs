//! Operators that make children from an archive's elites.

use rand::{Rng, RngExt};

use crate::archive::{Archive, row};
use crate::error::{check_size, count_rows, ensure};
use crate::genes::Genes;
use crate::levels::Levels;
use crate::normal::Ziggurat;
use crate::random::{self, Stream};
use crate::simd::vectorized;
use crate::{Result, memory, parallel};

/// About this many genes share one random stream.
const CHUNK_GENES: usize = 512;
/// Where there are infeasible solutions to guide the search, one parent in so many is one of them.
pub const PARENTS_PER_GUIDE: usize = 8;

#[derive(Clone)]
pub enum Operator {
    /// Adds normal noise with one sigma a gene.
    Gaussian { sigma: Vec<f64> },
    /// Also moves along the line to a second elite (Vassiliades and Mouret 2018).
    IsoLine { iso_sigma: Vec<f64>, line_sigma: f64 },
    /// Each gene moves one of its range's `steps` up or down, with probability `rate`.
    Lattice { steps: f64, rate: f64 },
}

#[derive(Clone, Copy)]
pub enum Parents<'a> {
    Elites(&'a Archive),
    /// The elites of the first archive, and now and then one of the second.
    Guided(&'a Archive, &'a Archive),
    /// Rows that are taken in turn: one for each child, and then one for each mate.
    Listed(&'a [f64]),
}

/// An operator within bounds. Per-gene settings are repeated to the length of a chunk, so that the
/// arithmetic vectorises whatever the number of genes.
#[derive(Clone)]
pub struct Variation {
    operator: Operator,
    pub batch_size: usize,
    dim: usize,
    low: Vec<f64>,
    high: Vec<f64>,
    /// For a lattice, each part of the genes' [`Levels::scaled`].
    levels: [Vec<f64>; 3],
    /// Unless all are plain reals.
    genes: Option<Genes>,
}

impl Variation {
    pub fn new(mut operator: Operator, batch_size: usize, bounds: &[[f64; 2]]) -> Result<Self> {
        let dim = bounds.len();
        ensure!(dim > 0 && batch_size > 0, "an emitter needs a gene and a batch");
        // Up to five columns of settings, in the emitter and in its search.
        memory::require("an emitter", 80 * dim)?;
        let rows = (CHUNK_GENES / dim).max(1);
        if let Operator::Gaussian { sigma } | Operator::IsoLine { iso_sigma: sigma, .. } = &mut operator {
            check_size("sigma", sigma, 1, dim)?;
            *sigma = sigma.repeat(rows);
        }
        let side = |side: usize| bounds.iter().map(|pair| pair[side]).collect::<Vec<_>>().repeat(rows);
        let levels = std::array::from_fn(|part| match operator {
            Operator::Lattice { steps, .. } => bounds
                .iter()
                .map(|&pair| Levels::new(pair, steps).scaled[part])
                .collect::<Vec<_>>()
                .repeat(rows),
            _ => Vec::new(),
        });
        Ok(Self { operator, batch_size, dim, low: side(0), high: side(1), levels, genes: None })
    }

    /// The same operator, but its children have valid integers and choices.
    pub fn on(self, genes: Genes) -> Result<Self> {
        ensure!(genes.dim() == self.dim, "one variable a gene");
        Ok(Self { genes: Some(genes), ..self })
    }

    /// Moves a uniform sample of the bounds onto a lattice's levels, which are then equally likely.
    pub fn snap(&self, solutions: &mut [f64]) {
        let Operator::Lattice { steps, .. } = self.operator else { return };
        for (at, gene) in (0..self.dim).cycle().zip(solutions) {
            let (low, high) = (self.low[at], self.high[at]);
            let level = ((*gene - low) / (high - low) * (steps + 1.0)).floor();
            let levels = Levels { scaled: self.levels.each_ref().map(|part| part[at]), steps };
            *gene = levels.at(level).max(low).min(high);
        }
    }

    /// Writes a batch of children.
    pub fn emit(&self, parents: Parents, key: u64, out: &mut [f64]) -> Result<()> {
        check_size("solutions", out, self.batch_size, self.dim)?;
        let check = |archive: &Archive| {
            ensure!(archive.layout().solution_dim == self.dim, "the bounds do not fit the archive");
            ensure!(!archive.is_empty(), "an empty archive needs x0");
            Ok(())
        };
        match parents {
            Parents::Elites(archive) => {
                check(archive)?;
                self.emit_from(|stream, _| archive.parent(stream), archive.infeasible_share(), key, out)
            }
            Parents::Guided(archive, guides) => {
                check(archive).and(check(guides))?;
                let source = |stream: &mut Stream, number: usize| {
                    let is_mate = number >= self.batch_size;
                    if !is_mate && random::below(stream, PARENTS_PER_GUIDE) == 0 { guides } else { archive }
                };
                self.emit_from(
                    |stream, number| source(stream, number).parent(stream),
                    archive.infeasible_share(),
                    key,
                    out,
                )
            }
            Parents::Listed(rows) => {
                let count = count_rows("parents", rows, self.dim)?;
                ensure!(count > 0, "parents must hold a solution");
                self.emit_from(|_, number| row(rows, self.dim, number % count), 0.0, key, out)
            }
        }
    }

    /// `parent` takes the number of a child, or that plus the batch size for its mate.
    fn emit_from<'a>(
        &self,
        parent: impl Fn(&mut Stream, usize) -> &'a [f64] + Sync,
        infeasible_share: f64,
        key: u64,
        out: &mut [f64],
    ) -> Result<()> {
        let (nanos, chunk_genes) = (out.len() * 4, self.low.len().min(out.len()));
        let chunks = out.chunks_mut(chunk_genes).enumerate();
        parallel::fold(
            chunks,
            nanos,
            || vec![0.0; chunk_genes],
            |noise, (chunk, children)| {
                let (mut stream, first) = (random::stream(key, chunk), chunk * (noise.len() / self.dim));
                let parent = |stream: &mut Stream, child| parent(stream, first + child);
                vectorized!(_ => self.vary(&mut stream, parent, infeasible_share, &mut noise[..children.len()], children));
            },
        )
        .map(drop)
    }

    #[inline(always)]
    fn vary<'a>(
        &self,
        stream: &mut Stream,
        parent: impl Fn(&mut Stream, usize) -> &'a [f64],
        infeasible_share: f64,
        noise: &mut [f64],
        genes: &mut [f64],
    ) {
        let (normal, mut couples) = (Ziggurat::get(), Vec::new());
        for (number, child) in genes.chunks_exact_mut(self.dim).enumerate() {
            let first = parent(stream, number);
            let mut mate = first;
            child.copy_from_slice(first);
            if let Operator::IsoLine { line_sigma, .. } = self.operator {
                let along = line_sigma * normal.draw(stream);
                mate = parent(stream, number + self.batch_size);
                child.iter_mut().zip(mate).for_each(|(gene, mate)| *gene += along * (mate - *gene));
            }
            if self.genes.is_some() {
                couples.push((first, mate));
            }
        }
        let count = genes.len();
        let (low, high) = (&self.low[..count], &self.high[..count]);
        match self.operator {
            Operator::Gaussian { ref sigma } | Operator::IsoLine { iso_sigma: ref sigma, .. } => {
                noise.fill_with(|| normal.draw(stream));
                if infeasible_share > 0.0 {
                    shorten_steps(noise.chunks_exact_mut(self.dim), infeasible_share, stream);
                }
                for ((gene, noise), sigma) in genes.iter_mut().zip(&*noise).zip(sigma) {
                    *gene += sigma * noise;
                }
            }
            Operator::Lattice { steps, rate } => {
                // Each half of a draw is uniform on the signed integers; its two tails are the two steps.
                for pair in noise.chunks_mut(2) {
                    let bits = stream.next_u64();
                    pair[pair.len() - 1] = f64::from((bits >> 32) as i32);
                    pair[0] = f64::from(bits as i32);
                }
                let tail = (1.0 - rate) * f64::from(1u32 << 31);
                let parts = [&self.levels[0][..count], &self.levels[1][..count], &self.levels[2][..count]];
                for at in 0..count {
                    let width = high[at] - low[at];
                    let step = f64::from(noise[at] >= tail) - f64::from(noise[at] < -tail);
                    let level = ((genes[at] - low[at]) / width * steps).round_ties_even() + step;
                    genes[at] =
                        Levels { scaled: [parts[0][at], parts[1][at], parts[2][at]], steps }.at(level);
                }
            }
        }
        // This also mends the NaN that a lattice makes of a gene whose bounds are equal.
        for at in 0..count {
            genes[at] = genes[at].max(low[at]).min(high[at]);
        }
        if let Some(kinds) = &self.genes {
            for (child, (first, mate)) in genes.chunks_exact_mut(self.dim).zip(couples) {
                kinds.settle(child, first, mate, stream);
            }
        }
    }
}

/// Where most children are infeasible, the feasible region is likely thinner than a step. So some steps are
/// halved up to eight times: hardly any while the share is low, and nearly all as it nears 1.
fn shorten_steps<'a>(steps: impl Iterator<Item = &'a mut [f64]>, infeasible_share: f64, stream: &mut Stream) {
    for step in steps {
        if stream.random_bool(infeasible_share * infeasible_share) {
            let factor = 1.0 / f64::from(2 << random::below(stream, 8));
            step.iter_mut().for_each(|gene| *gene *= factor);
        }
    }
}
