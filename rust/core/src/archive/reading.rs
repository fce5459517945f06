//! What an archive tells of its elites.

use super::elites::{Batch, Layout, Row, Rows, row};
use super::{Archive, Niche, Partition, Rule};
use crate::{Result, memory};

pub struct Totals {
    pub elites: usize,
    /// The cells that have one or more elites.
    pub filled: usize,
    /// These two need a single objective. The best is minus infinity in an empty archive.
    pub objective_sum: f64,
    pub objective_max: f64,
    /// The QD score is `score` less `offset_weight` times the offset.
    pub score: f64,
    pub offset_weight: f64,
    pub failures: usize,
    pub infeasible: usize,
}

impl Archive {
    pub fn layout(&self) -> Layout {
        self.elites.layout
    }

    pub fn len(&self) -> usize {
        if let Rule::Groups(groups) = &self.rule { groups.len() } else { self.elites.len() }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elites, and the runners-up or the reserve.
    pub fn kept(&self) -> usize {
        self.ranked() + self.reserve.len(self.layout())
    }

    fn ranked(&self) -> usize {
        if let Rule::Groups(groups) = &self.rule { groups.kept() } else { self.elites.len() }
    }

    pub fn totals(&mut self) -> Totals {
        let (elites, failures, infeasible) = (self.len(), self.failures, self.infeasible);
        let (filled, [objective_sum, objective_max, score, offset_weight]) = match &mut self.rule {
            Rule::Groups(groups) => (groups.filled(), groups.sums()),
            _ => {
                let sum = self.elites.sum.value();
                (elites, [sum, self.elites.max, sum, elites as f64])
            }
        };
        Totals { elites, filled, objective_sum, objective_max, score, offset_weight, failures, infeasible }
    }

    /// For each objective, the lowest that an elite has ever had; infinity if there has been none.
    pub fn lowest_ever(&self) -> Vec<f64> {
        if let Rule::Groups(groups) = &self.rule {
            groups.lowest().to_vec()
        } else {
            vec![self.elites.min_ever]
        }
    }

    /// The lowest rank with the best first objective.
    pub fn best(&self) -> Option<usize> {
        let objective = |rank| self.row(rank).objective[0] + 0.0;
        (0..self.len()).rev().max_by(|&a, &b| objective(a).total_cmp(&objective(b)))
    }

    /// The cells, if it has any.
    pub fn partition(&self) -> Option<&Partition> {
        self.rule.partition()
    }

    /// The rank of the best elite in each row's cell, or without cells of the nearest; -1 for none.
    pub fn locate(&mut self, measures: &[f64]) -> Result<Vec<i64>> {
        let ranks = |partition: &Partition, rank_in: &dyn Fn(i64) -> Option<usize>| {
            let cells = partition.index_of(measures)?.into_iter();
            Ok(cells.map(|cell| rank_in(cell).map_or(-1, |rank| rank as i64)).collect())
        };
        match &mut self.rule {
            Rule::Cells(cells) => ranks(&cells.partition, &|cell| cells.slots.get(cell)),
            Rule::Groups(groups) => ranks(&groups.partition, &|cell| groups.rank_in(cell)),
            Rule::Voronoi(voronoi) => voronoi.nearest(measures),
            Rule::Neighbours(neighbours) => neighbours.nearest(measures),
        }
    }

    #[inline]
    pub(super) fn slot(&self, rank: usize) -> usize {
        if let Rule::Voronoi(voronoi) = &self.rule { voronoi.slots[rank] } else { rank }
    }

    fn row(&self, rank: usize) -> Row<'_> {
        match (rank.checked_sub(self.ranked()), &self.rule) {
            (Some(index), _) => self.reserve.batch().row(self.layout(), index),
            (None, Rule::Groups(groups)) => groups.row(rank),
            (None, _) => self.elites.rows.batch().row(self.layout(), self.slot(rank)),
        }
    }

    pub fn solution(&self, rank: usize) -> &[f64] {
        self.row(rank).solution
    }

    pub(super) fn copy_of_elites(&self) -> Result<Rows> {
        let mut rows = Rows::default();
        rows.reserve(self.layout(), self.len())?;
        (0..self.len()).for_each(|rank| rows.push(self.row(rank)));
        Ok(rows)
    }

    fn gather<T: Copy>(
        &self,
        ranks: &[i64],
        column: impl Fn(Batch) -> &[T],
        width: usize,
        missing: T,
    ) -> Vec<T> {
        let (values, in_slots) = (column(self.elites.rows.batch()), self.elites.len());
        if matches!(self.rule, Rule::Cells(_)) && ranks.iter().copied().eq(0..in_slots as i64) {
            return values.to_vec();
        }
        let (mut out, kept) = (Vec::with_capacity(ranks.len() * width), self.kept());
        for rank in ranks.iter().map(|&rank| rank as usize) {
            match rank {
                _ if rank < in_slots && width == 1 => out.push(values[self.slot(rank)]),
                _ if rank < in_slots => out.extend_from_slice(row(values, width, self.slot(rank))),
                _ if rank < kept => out.extend_from_slice(column(self.row(rank))),
                _ => out.resize(out.len() + width, missing),
            }
        }
        out
    }

    /// Like those that follow, gives a filler (NaN, -1 or zeros) for a rank that no row has.
    pub fn solutions(&self, ranks: &[i64]) -> Vec<f64> {
        self.gather(ranks, |rows| rows.solution, self.layout().solution_dim, f64::NAN)
    }

    pub fn objectives(&self, ranks: &[i64]) -> Vec<f64> {
        self.gather(ranks, |rows| rows.objective, self.layout().objectives, f64::NAN)
    }

    pub fn measures(&self, ranks: &[i64]) -> Vec<f64> {
        self.gather(ranks, |rows| rows.measures, self.layout().measure_dim, f64::NAN)
    }

    pub fn extras(&self, ranks: &[i64]) -> Vec<u8> {
        self.gather(ranks, |rows| rows.extra, self.layout().extra_bytes, 0)
    }

    /// Only cells that keep their best have thresholds. Elsewhere the first objective stands in, and without
    /// cells an elite's rank stands in for its cell.
    pub fn niches(&self, ranks: &[i64]) -> impl Iterator<Item = Niche> {
        let ranked = self.ranked();
        ranks.iter().map(move |&rank| {
            let at = rank as usize;
            let beaten = |cell| Niche {
                cell,
                threshold: self.row(at).objective[0],
                beaten: true,
                share_of_minimum: 0.0,
            };
            match &self.rule {
                _ if at >= ranked => Niche::new(-1, f64::NAN),
                Rule::Cells(cells) => cells.niches[at],
                Rule::Groups(groups) => beaten(groups.cell(at)),
                Rule::Voronoi(_) | Rule::Neighbours(_) => beaten(rank),
            }
        })
    }

    /// In a noisy archive, a row of each member's samples, its chance of belonging in its cell, and the standard
    /// errors of its objectives and measures. Also gives the width of that row.
    pub fn estimates(&self, ranks: &[i64]) -> Result<(Vec<f64>, usize)> {
        let Layout { objectives, measure_dim, .. } = self.layout();
        let width = self.noisy().map_or(0, |_| 2 + objectives + measure_dim);
        self.of_members(ranks, width, |groups, rank| groups.estimate(rank))
    }

    /// Likewise, what a file must keep of each.
    pub fn details(&self, ranks: &[i64]) -> Result<(Vec<f64>, usize)> {
        self.of_members(ranks, self.noisy().map_or(0, super::Groups::detail_count), |groups, rank| {
            groups.details(rank)
        })
    }

    fn of_members<'a, Numbers: Iterator<Item = f64>>(
        &'a self,
        ranks: &[i64],
        width: usize,
        numbers: impl Fn(&'a super::Groups, usize) -> Numbers,
    ) -> Result<(Vec<f64>, usize)> {
        let mut out = memory::filled("a copy of the elites", f64::NAN, ranks.len().saturating_mul(width))?;
        for (out, &rank) in out.chunks_exact_mut(width.max(1)).zip(ranks) {
            if let Some(groups) = self.noisy().filter(|groups| (rank as usize) < groups.kept()) {
                out.iter_mut().zip(numbers(groups, rank as usize)).for_each(|(out, number)| *out = number);
            }
        }
        Ok((out, width))
    }
}
