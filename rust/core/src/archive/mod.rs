//! Archives: one store of elites, and a rule for who competes with whom.

mod adaptation;
mod cells;
mod cvt;
mod elites;
mod exact_sum;
mod following;
mod grid;
mod groups;
mod kd_tree;
mod learning;
mod neighbours;
mod parents;
mod partition;
mod reading;
mod saving;
mod scale;
mod slots;
mod voronoi;

pub use cells::{Niche, Thresholds};
pub use cvt::{Cvt, spread_centroids};
pub use elites::{Batch, Layout};
pub(crate) use elites::{put_row, row};
pub use following::MOST_EVEN_MEASURES;
pub use grid::Grid;
pub use groups::{Keeping, MAX_FRONT_SIZE};
pub use neighbours::{Admission, Contest, Decay, Dominance, MAX_NEIGHBOURS, Proximity};
pub use partition::Partition;
pub use reading::Totals;
pub use saving::Past;
pub use scale::Scale;
pub use voronoi::{Culling, MAX_POINTS};

use std::ops::Range;

use crate::error::{check_size, ensure};
use crate::extent::{self, Extent};
use crate::{Result, constraints, memory};
use cells::Cells;
use elites::{Elites, Rows};
use groups::Groups;
use neighbours::Neighbours;
use voronoi::Voronoi;

#[derive(Clone, Copy)]
pub enum Status {
    Rejected = 0,
    Improved = 1,
    New = 2,
}

/// What became of each row of a batch. A failed or infeasible one is rejected with a value of minus infinity.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub status: Vec<i32>,
    pub value: Vec<f64>,
    /// Only a proximity archive gives these: the mean distance to the nearest elites, and how many are worse.
    pub novelty: Vec<f64>,
    pub local_competition: Vec<i32>,
    pub failures: usize,
}

impl Outcome {
    fn rejecting(count: usize) -> Self {
        Self {
            status: vec![Status::Rejected as i32; count],
            value: vec![f64::NEG_INFINITY; count],
            ..Self::default()
        }
    }
}

/// A checked batch, as a rule gets it.
struct Offer<'a> {
    batch: Batch<'a>,
    /// Those that are valid and feasible.
    rows: &'a [usize],
    /// The largest violation of every row, if there are constraints.
    worst: &'a [f64],
    /// The numbers of `rows` among all such that the archive has been offered.
    numbers: Range<usize>,
    /// The rows of any kind that it has been offered, these included.
    count: usize,
}

#[derive(Clone)]
enum Rule {
    Cells(Cells),
    Groups(Box<Groups>),
    Voronoi(Voronoi),
    Neighbours(Box<Neighbours>),
}

impl Rule {
    fn partition(&self) -> Option<&Partition> {
        match self {
            Self::Cells(cells) => Some(&cells.partition),
            Self::Groups(groups) => Some(&groups.partition),
            Self::Voronoi(_) | Self::Neighbours(_) => None,
        }
    }

    /// The same rule with nothing in it, on its own cells or on others.
    fn emptied(&self, layout: Layout, partition: Option<Partition>) -> Result<Self> {
        let cells_or = |own: &Partition| partition.map_or_else(|| own.copied(), Ok);
        Ok(match self {
            Self::Cells(cells) => Self::Cells(Cells::new(cells_or(&cells.partition)?, cells.thresholds)?),
            Self::Groups(groups) => {
                Self::Groups(groups.emptied(cells_or(&groups.partition)?, layout)?.into())
            }
            Self::Voronoi(own) => {
                Self::Voronoi(Voronoi::new(layout.measure_dim, own.culling, own.scale.clone()))
            }
            Self::Neighbours(own) => Self::Neighbours(
                Neighbours::new(layout.measure_dim, own.contest, own.count, own.scale.clone()).into(),
            ),
        })
    }
}

/// Elites are numbered by *rank*: cells in the order that they were first filled, Voronoi points by age, and
/// others by slot.
/// Adding the elites to an empty archive in that order gives the same archive. The rows that it keeps besides,
/// as runners-up or in reserve, have the ranks after theirs.
///
/// ```
/// use qdfast_core::archive::{Archive, Batch, Grid, Partition, Scale, Thresholds};
/// let grid = Partition::Grid(Grid::new(&[10], Scale::linear(&[[0.0, 1.0]]))?);
/// let mut archive = Archive::with_cells(1, 0, grid, Thresholds::default())?;
/// let batch = Batch { solution: &[7.0, 8.0], objective: &[1.0, 2.0], measures: &[0.5, 0.51], extra: &[] };
/// assert_eq!(archive.add(batch)?.status, [2, 2]);
/// assert_eq!(archive.solution(0), [8.0]);
/// # Ok::<(), qdfast_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Archive {
    /// Groups hold their own.
    elites: Elites,
    rule: Rule,
    /// For cells whose ranges are learned.
    reserve: Rows,
    learns_cells: bool,
    extents: Vec<Extent>,
    /// The rows offered so far that failed, that were infeasible, and that were neither.
    failures: usize,
    infeasible: usize,
    offered: usize,
}

impl Archive {
    /// Each cell keeps its best row.
    pub fn with_cells(
        solution_dim: usize,
        extra_bytes: usize,
        partition: Partition,
        thresholds: Thresholds,
    ) -> Result<Self> {
        let layout = Layout::new(solution_dim, partition.dim(), extra_bytes);
        Self::new(layout, Rule::Cells(Cells::new(partition, thresholds)?))
    }

    /// Each cell keeps a Pareto front, or estimates of a noisy function, or both.
    pub fn with_groups(
        solution_dim: usize,
        extra_bytes: usize,
        partition: Partition,
        keeping: Keeping,
    ) -> Result<Self> {
        let layout = Layout {
            objectives: keeping.objectives,
            ..Layout::new(solution_dim, partition.dim(), extra_bytes)
        };
        Self::new(layout, Rule::Groups(Groups::new(partition, keeping, layout)?.into()))
    }

    /// Without a `scale`, distances are taken in the measures' own units.
    pub fn voronoi(layout: Layout, culling: Culling, scale: Option<Scale>) -> Result<Self> {
        ensure!(
            (1..=MAX_POINTS).contains(&culling.capacity),
            "capacity must be from 1 to the limit of {MAX_POINTS}"
        );
        check_distances(layout, scale.as_ref())?;
        Self::new(layout, Rule::Voronoi(Voronoi::new(layout.measure_dim, culling, scale)))
    }

    /// Each row is judged by the `count` elites that are nearest to it. `scale` is as in [`Self::voronoi`].
    pub fn with_neighbours(
        layout: Layout,
        contest: Contest,
        count: usize,
        scale: Option<Scale>,
    ) -> Result<Self> {
        ensure!((1..=MAX_NEIGHBOURS).contains(&count), "there must be from 1 to {MAX_NEIGHBOURS} neighbours");
        ensure!(
            !matches!(contest, Contest::Dominance(Dominance { capacity: 0 })),
            "capacity must be at least 1"
        );
        check_distances(layout, scale.as_ref())?;
        Self::new(layout, Rule::Neighbours(Neighbours::new(layout.measure_dim, contest, count, scale).into()))
    }

    fn new(layout: Layout, rule: Rule) -> Result<Self> {
        ensure!(layout.solution_dim > 0 && layout.measure_dim > 0, "an archive needs a gene and a measure");
        let watched = rule.partition().map_or(0, Partition::dim);
        let (elites, extents) = (Elites::new(layout), vec![extent::NOTHING_SEEN; watched]);
        let learns_cells = rule.partition().is_some_and(|cells| cells.scale().learns());
        Ok(Self {
            elites,
            rule,
            reserve: Rows::default(),
            learns_cells,
            extents,
            failures: 0,
            infeasible: 0,
            offered: 0,
        })
    }

    /// An empty archive with the same settings.
    pub fn emptied(&self) -> Result<Self> {
        Self::new(self.layout(), self.rule.emptied(self.layout(), None)?)
    }

    /// Removes every elite, and forgets the rows that were offered.
    pub fn clear(&mut self) -> Result<()> {
        self.emptied().map(|emptied| *self = emptied)
    }

    /// After an error the archive has the elites that it had, though it may have learned other ranges.
    pub fn add(&mut self, batch: Batch) -> Result<Outcome> {
        self.add_constrained(batch, &[])
    }

    /// `violation` has one number for each constraint of each row.
    pub fn add_constrained(&mut self, batch: Batch, violation: &[f64]) -> Result<Outcome> {
        let (layout, mut rows) = (self.layout(), batch.valid_rows(self.layout())?);
        let count = batch.len(layout);
        let worst = constraints::worst(violation, count)?;
        if !worst.is_empty() {
            rows.retain(|&index| worst[index] <= 0.0);
        }
        let infeasible = worst.iter().filter(|&&worst| worst > 0.0).count();
        let mut outcome = Outcome { failures: count - rows.len() - infeasible, ..Outcome::rejecting(count) };
        let offer = Offer {
            batch,
            rows: &rows,
            worst: &worst,
            numbers: self.offered..self.offered + rows.len(),
            count: self.offered + self.failures + self.infeasible + count,
        };
        let keeps_reserve = self.keeps_reserve();
        if keeps_reserve {
            self.reserve.reserve(layout, rows.len())?;
        }
        self.learn_ranges(&offer)?;
        self.compete(&offer, &mut outcome)?;
        if keeps_reserve {
            self.hold_in_reserve(&offer);
        }
        self.note_extents(&offer);
        self.failures += outcome.failures;
        (self.infeasible, self.offered) = (self.infeasible + infeasible, offer.numbers.end);
        Ok(outcome)
    }

    fn compete(&mut self, offer: &Offer, outcome: &mut Outcome) -> Result<()> {
        match &mut self.rule {
            Rule::Groups(groups) => groups.add(offer, outcome),
            _ if offer.rows.is_empty() => Ok(()),
            Rule::Cells(cells) => cells.add(&mut self.elites, offer, outcome),
            Rule::Voronoi(voronoi) => voronoi.add(&mut self.elites, offer, outcome),
            Rule::Neighbours(neighbours) => neighbours.add(&mut self.elites, offer, outcome),
        }
    }

    fn note_extents(&mut self, offer: &Offer) {
        let mut extents = std::mem::take(&mut self.extents);
        if let Some(Scale { ranges, .. }) = self.partition().map(Partition::scale) {
            let rows = offer.rows.iter().map(|&index| row(offer.batch.measures, ranges.len(), index));
            rows.for_each(|row| extent::note_row(&mut extents, ranges, row));
        }
        self.extents = extents;
    }

    /// Lets the elites compete again under new measures, given by rank.
    pub fn remap(&mut self, measures: &[f64]) -> Result<()> {
        ensure!(
            self.noisy().is_none(),
            "the measures of a noisy archive are estimates, so remap cannot replace them"
        );
        let elites = self.copy_of_elites()?;
        let mut remapped = Self { failures: self.failures, infeasible: self.infeasible, ..self.emptied()? };
        remapped.add(Batch { measures, ..elites.batch() })?;
        if let Rule::Cells(cells) = &mut remapped.rule
            && let (Some(_), Some(minimum)) = (cells.thresholds.learning_rate, cells.minimum)
        {
            cells.niches.iter_mut().for_each(|niche| *niche = Niche::new(niche.cell, minimum));
        }
        remapped.elites.min_ever = self.elites.min_ever;
        *self = remapped;
        Ok(())
    }

    /// Replaces the extra fields of every row that it keeps, by rank, with this many bytes each.
    pub fn set_extras(&mut self, extras: &[u8], width: usize) -> Result<()> {
        check_size("extras", extras, self.kept(), width)?;
        memory::require("the elites", 2 * extras.len())?;
        let (ranked, reserve) = extras.split_at((self.kept() - self.reserve.len(self.layout())) * width);
        let mut in_slots = vec![0; self.elites.len() * width];
        for rank in 0..self.elites.len() {
            put_row(&mut in_slots, self.slot(rank), row(ranked, width, rank));
        }
        (self.elites.rows.extra, self.reserve.extra) = (in_slots, reserve.to_vec());
        self.elites.layout.extra_bytes = width;
        if let Rule::Groups(groups) = &mut self.rule {
            groups.set_extras(ranked, width);
        }
        Ok(())
    }

    /// Sets the point that hypervolumes are measured from. `None` keeps it at or below every elite and 0.
    pub fn set_reference(&mut self, reference: Option<Vec<f64>>) -> Result<()> {
        let objectives = self.layout().objectives;
        ensure!(
            reference.as_ref().is_none_or(|point| point.len() == objectives),
            "one reference an objective"
        );
        if let Rule::Groups(groups) = &mut self.rule {
            groups.set_reference(reference);
        }
        Ok(())
    }

    /// Up to `count` solutions of a noisy archive that are most worth evaluating again.
    pub fn repeats(&self, count: usize, key: u64) -> Result<Vec<f64>> {
        memory::require("a batch", count.saturating_mul(16 * self.layout().solution_dim))?;
        Ok(self.noisy().map_or_else(Vec::new, |groups| groups.repeats(count, key)))
    }

    fn noisy(&self) -> Option<&Groups> {
        if let Rule::Groups(groups) = &self.rule
            && groups.keeping.is_noisy
        {
            Some(groups)
        } else {
            None
        }
    }
}

fn check_distances(layout: Layout, scale: Option<&Scale>) -> Result<()> {
    ensure!(
        layout.objectives == 1 && layout.measure_dim > 0,
        "an archive without cells has measures and one objective"
    );
    ensure!(scale.is_none_or(|scale| scale.dim() == layout.measure_dim), "one range a measure");
    scale.map_or(Ok(()), Scale::check)
}
