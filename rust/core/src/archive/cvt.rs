//! Cells around centroids: a centroidal Voronoi tessellation (Vassiliades et al. 2018).

use rand::RngExt;

use super::Scale;
use super::elites::row;
use super::kd_tree::{KdTree, Nearest};
use crate::error::{check_size, count_rows, ensure};
use crate::simd::all_finite;
use crate::{Result, memory, normal, parallel, random};

/// Nearest centroid, on the measures' scale.
#[derive(Clone)]
pub struct Cvt {
    pub centroids: Vec<f64>,
    pub(super) scale: Scale,
    /// Over this many rows, the empty cells move to where the rows are.
    pub(super) follow: Option<usize>,
    pub(super) has_moved: bool,
    tree: KdTree,
}

impl Cvt {
    pub fn new(centroids: &[f64], scale: Scale, follow: Option<usize>) -> Result<Self> {
        scale.check()?;
        let dim = scale.dim();
        ensure!(follow != Some(0), "follow must be at least 1");
        ensure!(count_rows("centroids", centroids, dim)? > 0, "centroids must not be empty");
        Self::require_memory(centroids.len() / dim, dim)?;
        let scaled = scale.to_unit(centroids);
        ensure!(all_finite(&scaled), "centroids must be finite");
        let tree = KdTree::new(&scaled, dim);
        Ok(Self { centroids: centroids.to_vec(), scale, follow, has_moved: false, tree })
    }

    pub(super) fn moved_to(&self, centroids: &[f64]) -> Result<Self> {
        check_size("centroids", centroids, self.len(), self.dim())?;
        Ok(Self { has_moved: true, ..Self::new(centroids, self.scale.clone(), self.follow)? })
    }

    pub(super) fn rescaled(&self, scale: Scale) -> Result<Self> {
        Self::require_memory(self.len(), self.dim())?;
        let centroids = if self.has_moved {
            self.centroids.clone()
        } else {
            scale.to_measures(&self.scale.to_unit(&self.centroids))
        };
        Ok(Self { has_moved: self.has_moved, ..Self::new(&centroids, scale, self.follow)? })
    }

    /// They are kept, and building the tree copies them three times.
    pub(super) fn require_memory(count: usize, dim: usize) -> Result<()> {
        memory::require("the centroids", count.saturating_mul(40 * dim + 16))
    }

    pub fn dim(&self) -> usize {
        self.scale.dim()
    }

    pub(super) fn len(&self) -> usize {
        self.centroids.len() / self.dim()
    }

    pub(super) fn nanos(&self, queries: usize) -> usize {
        self.tree.nanos(queries)
    }

    pub(super) fn cells(&self, measures: &[f64], out: &mut [i64]) {
        self.tree.nearest(&self.scale.to_unit(measures), out);
    }

    /// It takes the walls towards the few nearest other centroids as independent.
    pub(super) fn chance(&self, cell: usize, measures: &[f64], errors: &[f64]) -> f64 {
        const WALLS: usize = 3;
        let centroid = |cell| self.scale.to_unit(row(&self.centroids, self.dim(), cell));
        let (place, own) = (self.scale.to_unit(measures), centroid(cell));
        let errors = self.scale.unit_steps(measures, errors);
        let stays_before = |other: Vec<f64>| {
            let (mut margin, mut variance) = (0.0, 0.0);
            for axis in 0..self.dim() {
                let across = other[axis] - own[axis];
                margin += across * (own[axis] + across / 2.0 - place[axis]);
                variance += (across * errors[axis]).powi(2);
            }
            normal::below(margin.max(0.0), variance.sqrt())
        };
        let mut nearest = Nearest::new(WALLS + 1);
        self.tree.gather(&place, &mut nearest, Some);
        let others = nearest.found.iter().map(|near| near.1).filter(|&other| other != cell);
        others.map(centroid).map(stays_before).product()
    }
}

/// Spreads `count` centroids evenly over the unit cube.
///
/// This is Lloyd's method on a fresh sample each round, so nothing is fitted to one sample's noise. Early
/// rounds are small and overshoot, which sorts out the layout quickly; the last ones average.
pub fn spread_centroids(count: usize, dim: usize, seed: u64) -> Result<Vec<f64>> {
    /// (rounds, samples a centroid, the share of the way to its samples' mean that a centroid moves)
    const SCHEDULE: [(usize, usize, f64); 4] = [(24, 12, 1.0), (16, 32, 1.2), (4, 64, 0.7), (4, 64, 0.35)];
    const CHUNK: usize = 512;
    ensure!(count > 0 && dim > 0, "a tessellation needs a centroid and a measure");
    let uniform = |key, chunk, out: &mut [f64]| {
        let mut stream = random::stream(key, chunk);
        out.fill_with(|| stream.random());
    };
    let values = (count + CHUNK).saturating_mul(dim + 1).saturating_mul(5 + parallel::threads());
    memory::require("the centroids", values.saturating_mul(8))?;
    let mut centroids = vec![0.0; count * dim];
    uniform(seed, 0, &mut centroids);
    let rounds =
        SCHEDULE.iter().flat_map(|&(rounds, samples, step)| std::iter::repeat_n((samples, step), rounds));
    for (round, (samples, step)) in rounds.enumerate() {
        parallel::check_interrupt()?;
        let tree = KdTree::new(&centroids, dim);
        let key = random::derive(seed, round as u64 + 1);
        let chunks = (samples * count.max(64)).div_ceil(CHUNK);
        // Integer sums come out the same in any order.
        const UNIT: f64 = (1u64 << 32) as f64;
        let tallies = parallel::fold(
            0..chunks,
            tree.nanos(chunks * CHUNK),
            || (vec![0i64; count * (dim + 1)], vec![0.0; CHUNK * dim]),
            |(tally, sample), chunk| {
                let mut cells = [0; CHUNK];
                uniform(key, chunk, sample);
                tree.nearest(sample, &mut cells);
                for (point, cell) in sample.chunks_exact(dim).zip(cells) {
                    let sums = &mut tally[cell as usize * (dim + 1)..][..=dim];
                    sums.iter_mut().zip(point).for_each(|(sum, value)| *sum += (value * UNIT) as i64);
                    sums[dim] += 1;
                }
            },
        )?;
        for (cell, centroid) in centroids.chunks_exact_mut(dim).enumerate() {
            let total = |column| {
                tallies.iter().map(|(tally, _)| tally[cell * (dim + 1) + column]).sum::<i64>() as f64
            };
            let hits = total(dim);
            for (axis, value) in centroid.iter_mut().enumerate().filter(|_| hits > 0.0) {
                *value += step * (total(axis) / UNIT / hits - *value);
            }
        }
    }
    Ok(centroids)
}
