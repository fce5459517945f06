//! What a file keeps of an archive besides its rows, and how both are taken back.

use super::elites::Batch;
use super::{Archive, Cvt, Niche, Partition, Rule, Scale};
use crate::error::{check_size, ensure};
use crate::extent::Extent;
use crate::{Result, memory};

/// What an archive has counted and learned from the rows that it was offered.
#[derive(Default)]
pub struct Past {
    pub failures: usize,
    pub infeasible: usize,
    /// The rows that were neither.
    pub offered: usize,
    pub objective_min_ever: f64,
    pub threshold_min: Option<f64>,
    pub adapts_threshold_min: bool,
    /// Of each measure, in an archive of cells.
    pub extents: Vec<Extent>,
    pub have_centroids_moved: bool,
    /// All the ranges, if any is learned.
    pub learned_ranges: Vec<[f64; 2]>,
    /// Likewise a grid's cells along each measure.
    pub learned_dims: Vec<usize>,
    /// Of cells that keep several members, or of a novelty threshold.
    pub summary: Vec<f64>,
}

impl Archive {
    pub fn scale(&self) -> Option<&Scale> {
        match &self.rule {
            Rule::Voronoi(voronoi) => voronoi.scale.as_ref(),
            Rule::Neighbours(neighbours) => neighbours.scale.as_ref(),
            _ => self.partition().map(Partition::scale),
        }
    }

    pub fn past(&self) -> Past {
        let shared = Past {
            failures: self.failures,
            infeasible: self.infeasible,
            offered: self.offered,
            objective_min_ever: self.elites.min_ever,
            extents: self.extents.clone(),
            have_centroids_moved: self.partition().is_some_and(Partition::has_moved),
            learned_ranges: self
                .scale()
                .filter(|scale| scale.learns())
                .map_or_else(Vec::new, |scale| scale.ranges.clone()),
            learned_dims: self
                .partition()
                .filter(|_| self.learns_cells)
                .map_or_else(Vec::new, |cells| cells.dims()[0].clone()),
            ..Past::default()
        };
        match &self.rule {
            Rule::Cells(cells) => {
                Past { threshold_min: cells.minimum, adapts_threshold_min: cells.adapts_minimum, ..shared }
            }
            Rule::Groups(groups) => Past { summary: groups.summary(), ..shared },
            Rule::Neighbours(neighbours) => Past { summary: neighbours.summary(), ..shared },
            Rule::Voronoi(_) => shared,
        }
    }

    /// Replaces its rows with saved ones by rank, of which the first are the `elites`.
    ///
    /// `centroids` are those of a CVT whose cells can move.
    pub fn restore(
        &mut self,
        (batch, elites): (Batch, usize),
        (mut niches, details): (Vec<Niche>, &[f64]),
        past: Past,
        centroids: Option<&[f64]>,
    ) -> Result<()> {
        let (layout, count) = (self.layout(), batch.len(self.layout()));
        ensure!(batch.valid_rows(layout)?.len() == count, "the saved elites must be finite");
        let counts = [past.offered, past.failures, past.infeasible];
        ensure!(
            elites <= count.min(past.offered) && counts.iter().all(|&each| each < 1 << 60),
            "the saved count of rows does not fit the elites"
        );
        check_size("niches", &niches, count, 1)?;
        check_size("extents", &past.extents, self.extents.len(), 1)?;
        memory::require("the elites", count * 2 * layout.row_bytes())?;
        let scale = self
            .scale()
            .map(|own| if own.learns() { own.taking(&past.learned_ranges) } else { Ok(own.clone()) });
        let scale = scale.transpose()?;
        let partition = match (self.partition(), scale.clone(), centroids) {
            (Some(Partition::Cvt(cvt)), Some(scale), Some(centroids)) => {
                check_size("centroids", centroids, cvt.len(), cvt.dim())?;
                let mut cvt = Cvt::new(centroids, scale, cvt.follow)?;
                cvt.has_moved = past.have_centroids_moved;
                Some(Partition::Cvt(cvt))
            }
            (Some(cells), Some(scale), _) if scale.learns() => {
                Some(cells.rescaled(scale, &past.learned_dims)?)
            }
            _ => None,
        };

        let mut restored = Self::new(layout, self.rule.emptied(layout, partition)?)?;
        let ranked = if self.noisy().is_some() { count } else { elites };
        (ranked..count).for_each(|index| restored.reserve.push(batch.row(layout, index)));
        niches.truncate(ranked);
        if !matches!(restored.rule, Rule::Groups(_)) {
            restored.elites.reserve(elites)?;
            (0..elites).for_each(|index| restored.elites.put(index, batch, index));
            restored.elites.min_ever = restored.elites.min_ever.min(past.objective_min_ever);
        }
        match &mut restored.rule {
            Rule::Cells(cells) => {
                cells.minimum = cells.minimum.or(past.threshold_min);
                cells.adapts_minimum &= past.adapts_threshold_min;
                cells.restore(niches)?;
            }
            Rule::Groups(groups) => {
                let members =
                    niches.iter().enumerate().map(|(index, niche)| (batch.row(layout, index), niche.cell));
                groups.restore(members, elites, details, &past.summary)?;
            }
            Rule::Voronoi(voronoi) => {
                *voronoi = voronoi.holding(&restored.elites, (0..elites).collect(), scale)?
            }
            Rule::Neighbours(neighbours) => neighbours.restore(&restored.elites, scale, &past.summary)?,
        }
        let [offered, failures, infeasible] = counts;
        *self = Self { extents: past.extents, offered, failures, infeasible, ..restored };
        Ok(())
    }
}
