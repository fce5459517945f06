//! What groups tell of their members, and how they take that back from a file.

use super::estimates::{Member, Noise, hash};
use super::{Group, Groups};
use crate::archive::elites::{Row, row};
use crate::error::{check_size, ensure};
use crate::simd::all_finite;
use crate::{Result, pareto};

/// The numbers that a file keeps of a noisy member, before its squares.
const COUNTS: usize = 5;

impl Groups {
    pub fn len(&self) -> usize {
        self.elites
    }

    pub fn kept(&self) -> usize {
        self.ranks.len()
    }

    pub fn filled(&self) -> usize {
        self.groups.len()
    }

    fn member(&self, rank: usize) -> &Member {
        let (group, place) = self.ranks[rank];
        &self.groups[group as usize].members[place as usize]
    }

    pub fn cell(&self, rank: usize) -> i64 {
        self.groups[self.ranks[rank].0 as usize].cell
    }

    pub fn row(&self, rank: usize) -> Row<'_> {
        let Member { solution, extra, means, .. } = self.member(rank);
        Row {
            solution,
            objective: &means[..self.layout.objectives],
            measures: &means[self.measure_places()],
            extra,
        }
    }

    /// The rank of a cell's elite that is best in the first objective.
    pub fn rank_in(&self, cell: i64) -> Option<usize> {
        let group = *self.group_of_cell.get(&cell)?;
        let first = self.ranks[..self.elites].partition_point(|rank| (rank.0 as usize) < group);
        let ranks = (first..first + self.groups[group].leaders).rev();
        ranks.max_by(|&a, &b| self.member(a).means[0].total_cmp(&self.member(b).means[0]))
    }

    /// A member's samples and chance, and the standard errors of its objectives and measures.
    pub fn estimate(&self, rank: usize) -> impl Iterator<Item = f64> {
        let member = self.member(rank);
        let error = move |at| if self.noise.repeats > 0.0 { member.error(at, &self.noise) } else { f64::NAN };
        [member.samples, member.chance].into_iter().chain((0..self.measure_places().end).map(error))
    }

    pub fn set_reference(&mut self, reference: Option<Vec<f64>>) {
        self.given_reference = reference;
    }

    pub fn lowest(&self) -> &[f64] {
        &self.lowest
    }

    /// The elites' summed and best objective, and the parts of the QD score: a sum, and the offset's weight.
    ///
    /// With several objectives, only the sum of the score means anything.
    pub fn sums(&mut self) -> [f64; 4] {
        if self.keeping.objectives > 1 {
            return [0.0, 0.0, self.summed_volume(), 0.0];
        }
        let (elites, luck) = (self.groups.iter().flat_map(Group::elites), self.noise.luck_in_errors());
        elites.fold([0.0, f64::NEG_INFINITY, 0.0, 0.0], |[sum, best, score, weight], elite| {
            let objective = elite.means[0];
            let expected =
                if luck > 0.0 { objective - luck * elite.error(0, &self.noise) } else { objective };
            [sum + objective, best.max(objective), score + elite.chance * expected, weight + elite.chance]
        })
    }

    fn summed_volume(&mut self) -> f64 {
        let automatic = || self.lowest.iter().map(|lowest| lowest.min(0.0)).collect();
        let reference = self.given_reference.clone().unwrap_or_else(automatic);
        let (mut score, is_unmoved) = (0.0, reference == self.reference);
        for group in &mut self.groups {
            let volume = group.volume.filter(|_| is_unmoved).unwrap_or_else(|| {
                let points = group.elites().iter().map(|elite| &elite.means[..reference.len()]);
                let chance =
                    group.elites().iter().map(|elite| elite.chance).sum::<f64>() / group.leaders as f64;
                chance * pareto::volume_above(points, &reference, false).unwrap_or_default()
            });
            (group.volume, score) = (Some(volume), score + volume);
        }
        self.reference = reference;
        score
    }

    pub fn set_extras(&mut self, extras: &[u8], width: usize) {
        self.layout.extra_bytes = width;
        for (rank, &(group, place)) in self.ranks.iter().enumerate() {
            self.groups[group as usize].members[place as usize].extra = row(extras, width, rank).into();
        }
    }

    /// How many numbers `details` gives.
    pub fn detail_count(&self) -> usize {
        if self.keeping.is_noisy { COUNTS + self.noise.squares.len() } else { 0 }
    }

    /// What a file keeps of a member besides its row and its cell.
    pub fn details(&self, rank: usize) -> impl Iterator<Item = f64> {
        let member = self.member(rank);
        let counts =
            [member.samples, member.tries, member.chance, member.need, member.means[member.means.len() - 1]];
        counts.into_iter().chain(member.squares.iter().copied()).take(self.detail_count())
    }

    /// What a file keeps of the whole.
    pub fn summary(&self) -> Vec<f64> {
        let Noise { squares, repeats, luck, .. } = &self.noise;
        [&[*repeats][..], luck, &self.lowest, &self.highest, &self.floors, squares].concat()
    }

    /// Fills an empty archive with saved members by rank, of which the first are the `elites`.
    pub fn restore<'a>(
        &mut self,
        members: impl ExactSizeIterator<Item = (Row<'a>, i64)>,
        elites: usize,
        details: &[f64],
        summary: &[f64],
    ) -> Result<()> {
        let (count, width) = (self.keeping.objectives, self.detail_count());
        check_size("details", details, members.len(), width)?;
        check_size("the summary", summary, 1, self.summary().len())?;
        ensure!(all_finite(details), "the saved estimates must be finite");
        let (pooled, columns) = summary.split_at(3);
        [self.lowest, self.highest, self.floors] =
            [0, 1, 2].map(|part| columns[part * count..][..count].to_vec());
        (self.noise.repeats, self.noise.luck) = (pooled[0], [pooled[1], pooled[2]]);
        self.noise.squares = columns[3 * count..].to_vec();
        for (rank, (row, cell)) in members.enumerate() {
            let is_known = self.group_of_cell.contains_key(&cell);
            ensure!(
                (0..self.partition.len()).contains(&cell) && (rank < elites || is_known),
                "a saved elite lies outside the cells"
            );
            let member = match details[rank * width..][..width] {
                [samples, tries, chance, need, worst, ref squares @ ..] => {
                    self.cell_of_solution.insert(hash(row.solution), cell);
                    Member {
                        samples,
                        tries,
                        chance,
                        need,
                        squares: squares.into(),
                        ..self.member_of(row, Some(worst))
                    }
                }
                _ => self.member_of(row, None),
            };
            let group = self.claim(cell);
            self.groups[group].members.push(member);
            self.groups[group].leaders += usize::from(rank < elites);
        }
        self.groups.iter_mut().for_each(|group| group.refresh(count));
        self.rank();
        Ok(())
    }
}
