//! Cells that keep several members: a Pareto front, as in MOME (Pierrot et al. 2022), or the leaders and
//! runners-up of a noisy function.

mod estimates;
mod racing;
mod reading;
mod sampling;

use hashbrown::HashMap;
use rand::RngExt;

use super::adaptation::floor_below;
use super::elites::{Layout, Row};
use super::following::Placed;
use super::{Offer, Outcome, Partition, Status};
use crate::error::ensure;
use crate::random::{self, Stream};
use crate::{Result, memory, pareto};
use estimates::{Member, Noise};
use racing::Race;

pub const MAX_FRONT_SIZE: usize = 1000;

/// What each cell keeps.
#[derive(Clone)]
pub struct Keeping {
    pub objectives: usize,
    pub front_size: usize,
    /// Whether a solution that is offered again gives one more sample of the same member.
    pub is_noisy: bool,
    /// The measures whose values only name an option.
    pub labels: Vec<usize>,
}

/// The members of one cell. It is never empty.
#[derive(Clone)]
struct Group {
    cell: i64,
    members: Vec<Member>,
    /// So many of the first members are elites.
    leaders: usize,
    /// The running sum of the elites' weights as parents.
    odds: Vec<f64>,
    /// The elites' hypervolume times their mean chance, unless that is out of date.
    volume: Option<f64>,
}

#[derive(Clone)]
pub(super) struct Groups {
    pub partition: Partition,
    pub keeping: Keeping,
    layout: Layout,
    /// In the order that they were first filled.
    groups: Vec<Group>,
    group_of_cell: HashMap<i64, usize>,
    /// With noise, the cell of each member, by the hash of its solution.
    cell_of_solution: HashMap<u64, i64>,
    /// The group and the place of each elite, by rank, and after them those of the runners-up.
    ranks: Vec<(u32, u32)>,
    elites: usize,
    noise: Noise,
    /// For each objective, the lowest and the highest that an elite has had, and what an empty cell is worth.
    lowest: Vec<f64>,
    highest: Vec<f64>,
    floors: Vec<f64>,
    /// Of the hypervolumes. `None` is 0 or the lowest, whichever is less.
    given_reference: Option<Vec<f64>>,
    /// The one that the groups' volumes were last measured from.
    reference: Vec<f64>,
}

impl Groups {
    pub fn new(partition: Partition, keeping: Keeping, layout: Layout) -> Result<Self> {
        let count = keeping.objectives;
        ensure!(
            (1..=pareto::MAX_OBJECTIVES).contains(&count),
            "the limit is {} objectives",
            pareto::MAX_OBJECTIVES
        );
        ensure!(
            (1..=MAX_FRONT_SIZE).contains(&keeping.front_size),
            "the limit of a front is {MAX_FRONT_SIZE}"
        );
        let pooled = if keeping.is_noisy { count + layout.measure_dim + 1 } else { 0 };
        ensure!(keeping.labels.iter().all(|&axis| axis < layout.measure_dim), "a label must be a measure");
        let labels = keeping.labels.iter().map(|axis| count + axis).collect();
        Ok(Self {
            partition,
            keeping,
            layout,
            groups: Vec::new(),
            group_of_cell: HashMap::new(),
            cell_of_solution: HashMap::new(),
            ranks: Vec::new(),
            elites: 0,
            noise: Noise { labels, squares: vec![0.0; pooled], ..Noise::default() },
            lowest: vec![f64::INFINITY; count],
            highest: vec![f64::NEG_INFINITY; count],
            floors: vec![0.0; count],
            given_reference: None,
            reference: Vec::new(),
        })
    }

    /// The same rule on these cells, with nothing in them.
    pub fn emptied(&self, partition: Partition, layout: Layout) -> Result<Self> {
        Ok(Self {
            given_reference: self.given_reference.clone(),
            ..Self::new(partition, self.keeping.clone(), layout)?
        })
    }

    pub fn add(&mut self, offer: &Offer, outcome: &mut Outcome) -> Result<()> {
        let (batch, layout) = (offer.batch, self.layout);
        let member_bytes = 2 * layout.row_bytes() + 2 * size_of::<Member>();
        memory::require("the elites", outcome.value.len() * member_bytes + 40 * self.ranks.len())?;
        let kept = (self.groups.len(), || self.placed());
        let count = if offer.rows.is_empty() { 0 } else { offer.count };
        let (cells, moved) = self.partition.place((batch, offer.rows), kept, count)?;
        let units = self.units();
        for &index in offer.rows {
            let (status, value) = self.judge(cells[index], batch.row(layout, index).objective, &units);
            (outcome.status[index], outcome.value[index]) = (status as i32, value);
        }
        if self.keeping.is_noisy {
            return self.add_samples(offer, moved);
        }
        let mut newcomers = Vec::new();
        if let Some(moved) = moved {
            // A centroid may have moved onto one member of its cell, and away from the others.
            let homes = moved.index_of(&self.placed().measures)?;
            self.partition = moved;
            newcomers = homes.into_iter().zip(self.take_all()).collect();
        }
        let rivals = offer.rows.iter().filter(|&&index| !newcomers.is_empty() || outcome.status[index] > 0);
        let rivals: Vec<_> =
            rivals.map(|&index| (cells[index], self.member_of(batch.row(layout, index), None))).collect();
        self.admit(newcomers.into_iter().chain(rivals), Vec::new());
        Ok(())
    }

    /// The value is how far the objectives could all fall before an elite of the cell covered them.
    fn judge(&self, cell: i64, objectives: &[f64], units: &[f64]) -> (Status, f64) {
        let lead_over = |rival: &[f64]| match objectives {
            [only] => only - rival[0],
            _ => (0..units.len()).map(|at| (objectives[at] - rival[at]) / units[at]).fold(f64::MIN, f64::max),
        };
        let Some(&group) = self.group_of_cell.get(&cell) else {
            return (Status::New, lead_over(&self.floors));
        };
        let elites = self.groups[group].elites();
        let is_covered = elites.iter().any(|elite| pareto::covers(&elite.means, objectives));
        let lead = elites.iter().map(|elite| lead_over(&elite.means)).fold(f64::MAX, f64::min);
        (if is_covered { Status::Rejected } else { Status::Improved }, lead)
    }

    fn units(&self) -> Vec<f64> {
        let spans = self.highest.iter().zip(&self.floors).map(|(highest, floor)| highest - floor);
        spans.map(|span| if span > 0.0 { span.min(f64::MAX) } else { 1.0 }).collect()
    }

    fn member_of(&self, row: Row, worst: Option<f64>) -> Member {
        let means = row.objective.iter().chain(row.measures).copied().chain(worst).collect();
        Member::new(row.solution, row.extra, means, self.keeping.is_noisy)
    }

    /// Puts members into their cells, and settles those and the groups that are `touched` already.
    fn admit(&mut self, members: impl Iterator<Item = (i64, Member)>, mut touched: Vec<usize>) {
        let Keeping { objectives, front_size, is_noisy, .. } = self.keeping;
        let was_empty = self.groups.is_empty();
        for (cell, member) in members {
            touched.push(self.claim(cell));
            let group = &mut self.groups[touched[touched.len() - 1]].members;
            if is_noisy {
                self.cell_of_solution.insert(member.hash, cell);
                group.push(member);
            } else {
                pareto::admit(group, member, front_size, |each| &each.means[..objectives], drop);
            }
        }
        if was_empty && !self.groups.is_empty() {
            for at in 0..objectives {
                let firsts = self.groups.iter().map(|group| group.members[0].means[at]);
                self.highest[at] = firsts.clone().fold(self.highest[at], f64::max);
                self.floors[at] = floor_below(firsts.collect());
            }
        }
        touched.sort_unstable();
        touched.dedup();
        let units = self.units();
        let race = Race { noise: &self.noise, floors: &self.floors, units: &units, front_size };
        for &index in &touched {
            let group = &mut self.groups[index];
            group.leaders = group.members.len();
            if is_noisy {
                group.leaders =
                    race.run(&mut group.members, |dropped| _ = self.cell_of_solution.remove(&dropped.hash));
            }
            group.refresh(objectives);
            for (at, elite) in
                group.elites().iter().flat_map(|elite| (0..objectives).map(move |at| (at, elite)))
            {
                self.lowest[at] = self.lowest[at].min(elite.means[at]);
                self.highest[at] = self.highest[at].max(elite.means[at]);
            }
        }
        if touched.iter().any(|&index| self.groups[index].members.is_empty()) {
            self.groups.retain(|group| !group.members.is_empty());
            self.group_of_cell = self.groups.iter().map(|group| group.cell).zip(0..).collect();
        }
        self.rank();
    }

    fn claim(&mut self, cell: i64) -> usize {
        *self.group_of_cell.entry(cell).or_insert_with(|| {
            self.groups.push(Group { cell, members: Vec::new(), leaders: 0, odds: Vec::new(), volume: None });
            self.groups.len() - 1
        })
    }

    /// Empties every cell, and gives their members.
    fn take_all(&mut self) -> Vec<Member> {
        self.group_of_cell.clear();
        self.cell_of_solution.clear();
        std::mem::take(&mut self.groups).into_iter().flat_map(|group| group.members).collect()
    }

    fn rank(&mut self) {
        self.ranks.clear();
        for (group, index) in self.groups.iter().zip(0..) {
            self.ranks.extend((0..group.leaders as u32).map(|place| (index, place)));
        }
        self.elites = self.ranks.len();
        for (group, index) in self.groups.iter().zip(0..).filter(|_| self.keeping.is_noisy) {
            self.ranks.extend((group.leaders as u32..group.members.len() as u32).map(|place| (index, place)));
        }
    }

    fn members(&self) -> impl Iterator<Item = &Member> + Clone {
        self.groups.iter().flat_map(|group| &group.members)
    }

    fn measure_places(&self) -> std::ops::Range<usize> {
        self.layout.objectives..self.layout.objectives + self.layout.measure_dim
    }

    fn placed(&self) -> Placed<'static> {
        let cells = self.groups.iter().flat_map(|group| group.members.iter().map(|_| group.cell)).collect();
        Placed {
            measures: self
                .members()
                .flat_map(|member| &member.means[self.measure_places()])
                .copied()
                .collect(),
            cells,
        }
    }

    /// An elite of the cell with this number among the filled ones. One with more room around it is likelier.
    pub fn parent(&self, filled: usize, stream: &mut Stream) -> &[f64] {
        let group = &self.groups[filled];
        let place = match group.odds.last() {
            Some(total) => {
                let drawn = stream.random::<f64>() * total;
                group.odds.partition_point(|&sum| sum <= drawn).min(group.leaders - 1)
            }
            None => random::below(stream, group.leaders),
        };
        &group.members[place].solution
    }

    /// Of the first elite in such a cell.
    pub fn measures_in(&self, filled: usize) -> &[f64] {
        &self.groups[filled].members[0].means[self.measure_places()]
    }
}

impl Group {
    fn elites(&self) -> &[Member] {
        &self.members[..self.leaders]
    }

    /// After a change of its elites.
    fn refresh(&mut self, objectives: usize) {
        (self.volume, self.odds) = (None, Vec::new());
        if self.leaders > 2 {
            let points: Vec<_> = self.elites().iter().map(|elite| &elite.means[..objectives]).collect();
            self.odds = pareto::crowding(&points, |gap| 2.0 * gap);
            (1..self.leaders).for_each(|at| self.odds[at] += self.odds[at - 1]);
        }
    }
}
