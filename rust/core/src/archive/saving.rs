//! What a file keeps of an archive besides its elites, and how both are taken back.

use super::elites::{Batch, Elites};
use super::{Archive, Niche, Partition, Rule};
use crate::error::{check_size, ensure};
use crate::extent::Extent;
use crate::{Result, memory};

/// What an archive has counted and learned from the rows that it was offered.
#[derive(Default)]
pub struct Past {
    pub failures: usize,
    /// The valid rows.
    pub offered: usize,
    pub objective_min_ever: f64,
    pub threshold_min: Option<f64>,
    pub adapts_threshold_min: bool,
    /// Of each measure, in an archive of cells.
    pub extents: Vec<Extent>,
    pub have_centroids_moved: bool,
    /// Of a Voronoi archive that has learned them.
    pub learned_ranges: Vec<[f64; 2]>,
}

impl Archive {
    pub fn past(&self) -> Past {
        let (failures, offered, objective_min_ever) = (self.failures, self.offered, self.elites.min_ever);
        let counted = Past { failures, offered, objective_min_ever, ..Past::default() };
        match &self.rule {
            Rule::Cells(cells) => {
                let have_centroids_moved = matches!(&cells.partition, Partition::Cvt(cvt) if cvt.has_moved);
                Past {
                    threshold_min: cells.minimum,
                    adapts_threshold_min: cells.adapts_minimum,
                    extents: cells.extents.clone(),
                    have_centroids_moved,
                    ..counted
                }
            }
            Rule::Voronoi(voronoi) => {
                let learned = voronoi.ranges.as_ref().filter(|_| voronoi.culling.learns_ranges);
                Past { learned_ranges: learned.cloned().unwrap_or_default(), ..counted }
            }
        }
    }

    /// Replaces the elites with saved ones. `centroids` are those of a CVT that follows its rows.
    pub fn restore(
        &mut self,
        batch: Batch,
        niches: Vec<Niche>,
        past: Past,
        centroids: Option<&[f64]>,
    ) -> Result<()> {
        let (layout, count) = (self.layout(), batch.objective.len());
        ensure!(batch.valid_rows(layout)?.len() == count, "the saved elites must be finite");
        ensure!((count..1 << 62).contains(&past.offered), "the saved count of rows does not fit the elites");
        check_size("niches", &niches, count, 1)?;
        memory::require("the elites", count * layout.row_bytes())?;
        let (mut elites, mut rule) = (Elites::of(layout, batch), self.emptied()?.rule);
        elites.min_ever = elites.min_ever.min(past.objective_min_ever);
        match &mut rule {
            Rule::Cells(cells) => {
                if let (Partition::Cvt(cvt), Some(centroids)) = (&mut cells.partition, centroids) {
                    *cvt = cvt.moved_to(centroids)?;
                    cvt.has_moved = past.have_centroids_moved;
                }
                check_size("extents", &past.extents, layout.measure_dim, 1)?;
                (cells.minimum, cells.extents) = (cells.minimum.or(past.threshold_min), past.extents);
                cells.adapts_minimum &= past.adapts_threshold_min;
                cells.restore(niches)?;
            }
            Rule::Voronoi(voronoi) => {
                let mut ranges = voronoi.ranges.take();
                if voronoi.culling.learns_ranges && past.offered > 0 {
                    check_size("ranges", &past.learned_ranges, layout.measure_dim, 1)?;
                    let is_range = |&[low, high]: &[f64; 2]| low < high && (high - low).is_finite();
                    ensure!(
                        past.learned_ranges.iter().all(is_range),
                        "the saved ranges must be finite and not empty"
                    );
                    ranges = Some(past.learned_ranges);
                }
                *voronoi = voronoi.holding(&elites, (0..count).collect(), ranges)?;
            }
        }
        *self = Self { elites, rule, failures: past.failures, offered: past.offered };
        Ok(())
    }
}
