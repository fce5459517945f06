//! Archives: one store of elites, and a rule for who competes with whom.

mod adaptation;
mod cells;
mod cvt;
mod elites;
mod exact_sum;
mod following;
mod grid;
mod kd_tree;
mod saving;
mod slots;
mod voronoi;

pub use cells::{Niche, Partition, Thresholds};
pub use cvt::{Cvt, spread_centroids};
pub use elites::{Batch, Layout};
pub(crate) use elites::{put_row, row};
pub use following::MOST_EVEN_MEASURES;
pub use grid::Grid;
pub use saving::Past;
pub use voronoi::{Culling, MAX_POINTS};

use crate::error::ensure;
use crate::{Result, memory};
use cells::Cells;
use elites::Elites;
use voronoi::Voronoi;

#[derive(Clone, Copy)]
pub enum Status {
    Rejected = 0,
    Improved = 1,
    New = 2,
}

/// What became of each row of a batch. A failed evaluation is rejected with a value of minus infinity.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub status: Vec<i32>,
    pub value: Vec<f64>,
    pub failures: usize,
}

#[derive(Clone)]
enum Rule {
    Cells(Cells),
    Voronoi(Voronoi),
}

/// Elites are numbered by *rank*: cells in the order that they were first filled, or Voronoi points by age.
/// Adding the elites to an empty archive in that order gives the same archive.
///
/// ```
/// use qdfast_core::archive::{Archive, Batch, Grid, Partition, Thresholds};
/// let grid = Partition::Grid(Grid::new(&[10], &[[0.0, 1.0]])?);
/// let mut archive = Archive::with_cells(1, 0, grid, Thresholds::default())?;
/// let batch = Batch { solution: &[7.0, 8.0], objective: &[1.0, 2.0], measures: &[0.5, 0.51], extra: &[] };
/// assert_eq!(archive.add(batch)?.status, [2, 2]);
/// assert_eq!(archive.solution(0), [8.0]);
/// # Ok::<(), qdfast_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Archive {
    elites: Elites,
    rule: Rule,
    /// Failed evaluations offered so far.
    pub failures: usize,
    /// Valid rows offered so far.
    offered: usize,
}

impl Archive {
    pub fn with_cells(
        solution_dim: usize,
        extra_bytes: usize,
        partition: Partition,
        thresholds: Thresholds,
    ) -> Result<Self> {
        let layout = Layout { solution_dim, measure_dim: partition.dim(), extra_bytes };
        Self::new(layout, Rule::Cells(Cells::new(partition, thresholds)?))
    }

    /// With `ranges`, each axis is scaled by its range before distances are taken.
    pub fn voronoi(layout: Layout, culling: Culling, ranges: Option<Vec<[f64; 2]>>) -> Result<Self> {
        ensure!(
            (1..=MAX_POINTS).contains(&culling.capacity),
            "capacity must be from 1 to the limit of {MAX_POINTS}"
        );
        ensure!(
            ranges.as_ref().is_none_or(|ranges| ranges.len() == layout.measure_dim),
            "one range a measure"
        );
        Self::new(layout, Rule::Voronoi(Voronoi::new(layout.measure_dim, culling, ranges)))
    }

    fn new(layout: Layout, rule: Rule) -> Result<Self> {
        ensure!(layout.solution_dim > 0 && layout.measure_dim > 0, "an archive needs a gene and a measure");
        Ok(Self { elites: Elites::new(layout), rule, failures: 0, offered: 0 })
    }

    /// An empty archive with the same settings.
    fn emptied(&self) -> Result<Self> {
        let rule = match &self.rule {
            Rule::Cells(cells) => Rule::Cells(cells.emptied()?),
            Rule::Voronoi(voronoi) => {
                let ranges = voronoi.ranges.clone().filter(|_| !voronoi.culling.learns_ranges);
                Rule::Voronoi(Voronoi::new(self.layout().measure_dim, voronoi.culling, ranges))
            }
        };
        Self::new(self.layout(), rule)
    }

    /// Removes every elite, and forgets the rows that were offered.
    pub fn clear(&mut self) -> Result<()> {
        self.emptied().map(|emptied| *self = emptied)
    }

    /// After an error the archive is as it was.
    pub fn add(&mut self, batch: Batch) -> Result<Outcome> {
        let rows = batch.valid_rows(self.layout())?;
        let count = batch.objective.len();
        let (status, value) = (vec![Status::Rejected as i32; count], vec![f64::NEG_INFINITY; count]);
        let mut outcome = Outcome { status, value, failures: count - rows.len() };
        let (elites, offered) = (&mut self.elites, self.offered..self.offered + rows.len());
        match &mut self.rule {
            _ if rows.is_empty() => {}
            Rule::Cells(cells) => {
                cells.add(elites, batch, &rows, offered, self.failures + outcome.failures, &mut outcome)?
            }
            Rule::Voronoi(voronoi) => voronoi.add(elites, batch, &rows, offered, &mut outcome)?,
        }
        self.failures += outcome.failures;
        self.offered += rows.len();
        Ok(outcome)
    }

    /// Lets the elites compete again under new measures, given by rank.
    pub fn remap(&mut self, measures: &[f64]) -> Result<()> {
        memory::require("a copy of the elites", self.len() * self.layout().row_bytes())?;
        let ranks: Vec<_> = (0..self.len() as i64).collect();
        let (solution, objective, extra) =
            (self.solutions(&ranks), self.objectives(&ranks), self.extras(&ranks));
        let mut remapped = Self { failures: self.failures, ..self.emptied()? };
        remapped.add(Batch { solution: &solution, objective: &objective, measures, extra: &extra })?;
        if let Rule::Cells(cells) = &mut remapped.rule
            && let (Some(_), Some(minimum)) = (cells.thresholds.learning_rate, cells.minimum)
        {
            cells.niches.iter_mut().for_each(|niche| *niche = Niche::new(niche.cell, minimum));
        }
        remapped.elites.min_ever = self.elites.min_ever;
        *self = remapped;
        Ok(())
    }

    pub fn layout(&self) -> Layout {
        self.elites.layout
    }

    pub fn len(&self) -> usize {
        self.elites.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn objective_sum(&self) -> f64 {
        self.elites.sum.value()
    }

    /// Minus infinity in an empty archive.
    pub fn objective_max(&self) -> f64 {
        self.elites.max
    }

    /// The lowest objective that an elite has ever had; infinity if there has been none.
    pub fn objective_min_ever(&self) -> f64 {
        self.elites.min_ever
    }

    /// The lowest rank with the best objective.
    pub fn best(&self) -> Option<usize> {
        (0..self.len()).find(|&rank| self.elites.objective[self.slot(rank)] == self.elites.max)
    }

    /// The cells, unless this is a Voronoi archive.
    pub fn partition(&self) -> Option<&Partition> {
        match &self.rule {
            Rule::Cells(cells) => Some(&cells.partition),
            Rule::Voronoi(_) => None,
        }
    }

    /// The rank of the elite in each row's cell, or of the nearest in a Voronoi archive; -1 for none.
    pub fn locate(&mut self, measures: &[f64]) -> Result<Vec<i64>> {
        match &mut self.rule {
            Rule::Cells(cells) => {
                let rank = |cell| cells.slots.get(cell).map_or(-1, |slot| slot as i64);
                Ok(cells.partition.index_of(measures)?.into_iter().map(rank).collect())
            }
            Rule::Voronoi(voronoi) => voronoi.nearest(measures),
        }
    }

    #[inline]
    fn slot(&self, rank: usize) -> usize {
        match &self.rule {
            Rule::Cells(_) => rank,
            Rule::Voronoi(voronoi) => voronoi.slots[rank],
        }
    }

    #[inline]
    pub fn solution(&self, rank: usize) -> &[f64] {
        row(&self.elites.solution, self.layout().solution_dim, self.slot(rank))
    }

    fn find(&self, rank: i64) -> Option<usize> {
        usize::try_from(rank).ok().filter(|&rank| rank < self.len()).map(|rank| self.slot(rank))
    }

    fn gather<T: Copy>(&self, ranks: &[i64], values: &[T], width: usize, missing: T) -> Vec<T> {
        if matches!(self.rule, Rule::Cells(_)) && ranks.iter().copied().eq(0..self.len() as i64) {
            return values.to_vec();
        }
        if width == 1 {
            return ranks.iter().map(|&rank| self.find(rank).map_or(missing, |slot| values[slot])).collect();
        }
        let mut out = Vec::with_capacity(ranks.len() * width);
        for &rank in ranks {
            match self.find(rank) {
                Some(slot) => out.extend_from_slice(row(values, width, slot)),
                None => out.resize(out.len() + width, missing),
            }
        }
        out
    }

    /// Like the next four, gives a filler (NaN, -1 or zeros) for a rank that no elite has.
    pub fn solutions(&self, ranks: &[i64]) -> Vec<f64> {
        self.gather(ranks, &self.elites.solution, self.layout().solution_dim, f64::NAN)
    }

    pub fn objectives(&self, ranks: &[i64]) -> Vec<f64> {
        self.gather(ranks, &self.elites.objective, 1, f64::NAN)
    }

    pub fn measures(&self, ranks: &[i64]) -> Vec<f64> {
        self.gather(ranks, &self.elites.measures, self.layout().measure_dim, f64::NAN)
    }

    pub fn extras(&self, ranks: &[i64]) -> Vec<u8> {
        self.gather(ranks, &self.elites.extra, self.layout().extra_bytes, 0)
    }

    /// In a Voronoi archive, a niche's cell is the elite's rank, and its threshold is the objective.
    pub fn niches(&self, ranks: &[i64]) -> impl Iterator<Item = Niche> {
        ranks.iter().map(move |&rank| match (self.find(rank), &self.rule) {
            (None, _) => Niche::new(-1, f64::NAN),
            (Some(slot), Rule::Cells(cells)) => cells.niches[slot],
            (Some(slot), Rule::Voronoi(_)) => Niche {
                cell: rank,
                threshold: self.elites.objective[slot],
                beaten: true,
                share_of_minimum: 0.0,
            },
        })
    }
}
