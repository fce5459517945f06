//! Takes the results of a noisy function as samples of the members that they belong to.

use hashbrown::HashMap;

use super::estimates::{Member, Noise, hash};
use super::{Groups, racing};
use crate::archive::adaptation::is_due;
use crate::archive::{Offer, Partition};
use crate::simd::all_finite;
use crate::{Result, memory, parallel};

impl Groups {
    /// Works on copies until nothing can fail any more.
    pub(super) fn add_samples(&mut self, offer: &Offer, moved: Option<Partition>) -> Result<()> {
        let mut noise = self.noise.clone();
        let (mut sampled, mut places) = (Vec::<Option<Member>>::new(), HashMap::new());
        for index in 0..offer.batch.len(self.layout) {
            let (row, worst) =
                (offer.batch.row(self.layout, index), offer.worst.get(index).copied().unwrap_or(0.0));
            let key = hash(row.solution);
            let place = *places.entry(key).or_insert_with(|| {
                let found = self.find(key);
                if let Some((elite, true)) = found {
                    noise.note_shortfall(elite.means[0] - row.objective[0], elite.error(0, &self.noise));
                }
                sampled.push(found.map(|(member, _)| member.clone()));
                sampled.len() - 1
            });
            let is_whole =
                worst.is_finite() && [row.solution, row.objective, row.measures].into_iter().all(all_finite);
            match (&mut sampled[place], is_whole.then(|| self.member_of(row, Some(worst)))) {
                (Some(member), Some(result)) => member.take(&result.means, &mut noise),
                (known, None) if worst > 0.0 => *known = None,
                (Some(member), None) => member.tries += 1.0,
                (unknown, result) => *unknown = result,
            }
        }
        let mut members: Vec<_> =
            sampled.into_iter().flatten().filter(|each| each.means.last() <= Some(&0.0)).collect();
        let is_sampled = |member: &Member| places.contains_key(&member.hash);
        // Now and then all are judged again, since the noise is known better.
        let is_first_repeat = self.noise.repeats == 0.0 && noise.repeats > 0.0;
        let judges_all =
            moved.is_some() || is_first_repeat || (!offer.rows.is_empty() && is_due(&offer.numbers));
        if judges_all {
            noise.age();
            memory::require(
                "the elites",
                self.ranks.len() * (2 * self.layout.row_bytes() + size_of::<Member>()),
            )?;
            members.splice(0..0, self.members().filter(|member| !is_sampled(member)).cloned());
        }
        let cells = self.locate_members(moved.as_ref().unwrap_or(&self.partition), &mut members, &noise)?;

        self.noise = noise;
        if let Some(moved) = moved {
            self.partition = moved;
        }
        let mut touched = Vec::new();
        if judges_all {
            self.take_all();
        }
        for cell in places.keys().filter_map(|hash| self.cell_of_solution.remove(hash)) {
            touched.push(self.group_of_cell[&cell]);
            self.groups[self.group_of_cell[&cell]].members.retain(|member| !is_sampled(member));
        }
        self.admit(cells.into_iter().zip(members), touched);
        Ok(())
    }

    /// Moves the members of a noisy archive into other cells.
    pub fn regroup(&mut self, partition: Partition) -> Result<()> {
        memory::require(
            "the elites",
            self.ranks.len() * (2 * self.layout.row_bytes() + size_of::<Member>()),
        )?;
        let mut members: Vec<_> = self.members().cloned().collect();
        let cells = self.locate_members(&partition, &mut members, &self.noise)?;
        self.partition = partition;
        self.take_all();
        self.admit(cells.into_iter().zip(members), Vec::new());
        Ok(())
    }

    /// Returns each member's cell, and sets its chance.
    fn locate_members(
        &self,
        partition: &Partition,
        members: &mut [Member],
        noise: &Noise,
    ) -> Result<Vec<i64>> {
        let axes = self.measure_places();
        let measures: Vec<_> =
            members.iter().flat_map(|member| &member.means[axes.clone()]).copied().collect();
        let cells = partition.index_of(&measures)?;
        let scanned = if let Partition::Cvt(cvt) = partition { cvt.centroids.len() / 8 } else { 0 };
        let tasks = members.chunks_mut(32).zip(cells.chunks(32));
        parallel::for_each(tasks, cells.len() * (100 + scanned), |(members, cells)| {
            for (member, &cell) in members.iter_mut().zip(cells) {
                let errors: Vec<_> = axes.clone().map(|at| member.error(at, noise)).collect();
                let inside = partition.chance(cell, &member.means[axes.clone()], &errors);
                let works = member.samples / member.tries;
                member.chance =
                    works * inside * member.chance_of_labels(noise) * member.chance_of_feasibility(noise);
            }
        })?;
        Ok(cells)
    }

    /// The member whose solution has this hash, and whether it is an elite.
    fn find(&self, hash: u64) -> Option<(&Member, bool)> {
        let group = &self.groups[self.group_of_cell[self.cell_of_solution.get(&hash)?]];
        let place = group.members.iter().position(|member| member.hash == hash)?;
        Some((&group.members[place], place < group.leaders))
    }

    /// The measures that ranges are learned from. Noise carries single samples past the true ends.
    pub fn trusted_measures<'a>(&'a self, newcomers: impl Iterator<Item = &'a [f64]>) -> Vec<&'a [f64]> {
        const SAMPLES: f64 = 4.0;
        let measures = |member: &'a Member| &member.means[self.measure_places()];
        let trusted: Vec<_> =
            self.members().filter(|member| member.samples >= SAMPLES).map(measures).collect();
        if trusted.len() > self.groups.len().max(16) {
            trusted
        } else {
            self.members().map(measures).chain(newcomers).collect()
        }
    }

    pub fn repeats(&self, count: usize, key: u64) -> Vec<f64> {
        racing::repeats(self.members(), count, key)
    }
}
