//! Moves a CVT's empty cells to where the solutions are.
//!
//! Many measures seldom fill their box, so most evenly spread cells could never be reached. A centroid moves
//! only to a place where it takes no elite from another cell, so none is lost.

use std::borrow::Cow;

use super::cvt::Cvt;
use super::elites::{put_row, row};
use crate::points::{Metric, Points, TILE};
use crate::{Result, memory, parallel};

/// Each move builds the tree again, so centroids move in about this many steps.
const STEPS: usize = 256;
/// Up to this many measures, even cells lead a search farther, as long as a fair share of them can be reached.
pub const MOST_EVEN_MEASURES: usize = 10;

/// Valid rows, and their present cells.
pub(super) struct Placed<'a> {
    pub measures: Cow<'a, [f64]>,
    pub cells: Vec<i64>,
}

/// How many cells should be filled once this many rows have been offered, if the archive is a step behind that.
pub(super) fn cells_due(cvt: &Cvt, filled: usize, offered: usize) -> Option<usize> {
    let (count, rows) = (cvt.len(), cvt.follow.filter(|_| offered > 0)?);
    if filled == 0 && cvt.has_moved {
        return Some(count); // after `clear` or `remap`, the centroids say nothing about the rows to come
    }
    let (is_on_trial, has_fair_share) = (offered < rows / 2, filled >= count.min(offered) / 10);
    if cvt.dim() <= MOST_EVEN_MEASURES && !cvt.has_moved && (is_on_trial || has_fair_share) {
        return None;
    }
    let due = (count as u128 * offered.min(rows) as u128 / rows as u128) as usize;
    (filled < due && (due - filled > count / STEPS || due == count)).then_some(due)
}

/// The CVT in which the newcomers bring the filled cells nearer to `due`, or `None` if no centroid moves.
pub(super) fn follow(cvt: &Cvt, elites: &Placed, newcomers: &Placed, due: usize) -> Result<Option<Cvt>> {
    let dim = cvt.dim();
    let values = cvt.centroids.len() + 3 * (elites.measures.len() + newcomers.measures.len());
    memory::require("the centroids", 8 * values)?;
    let mut is_empty = vec![true; cvt.len()];
    let starts_anew = cvt.has_moved && elites.cells.is_empty();
    let reached = newcomers.cells.iter().copied().filter(|_| !starts_anew);
    for cell in elites.cells.iter().copied().chain(reached) {
        is_empty[cell as usize] = false;
    }
    let mut movable: Vec<_> = (0..cvt.len()).filter(|&cell| is_empty[cell]).collect();
    let filled = cvt.len() - movable.len();
    movable.truncate(due.saturating_sub(filled));
    if movable.is_empty() {
        return Ok(None);
    }

    let mut centroids = cvt.centroids.clone();
    // So far behind, the filled cells' centroids lie far from their elites, and any move would take several.
    if filled < due / 2 {
        for (&cell, measures) in elites.cells.iter().zip(elites.measures.chunks_exact(dim)) {
            put_row(&mut centroids, cell as usize, measures);
        }
    }
    let to_centroid =
        |place: &[f64], cell: i64| square(place, &cvt.scale.to_unit(row(&centroids, dim, cell as usize)));
    let kept = Gaps::new(cvt, &elites.measures, |slot, place| to_centroid(place, elites.cells[slot]));
    let mut new = Gaps::new(cvt, &newcomers.measures, |index, place| {
        if starts_anew { f64::INFINITY } else { to_centroid(place, newcomers.cells[index]) }
    });
    while let (Some(&cell), Some(farthest)) = (movable.last(), new.farthest()) {
        parallel::check_interrupt()?;
        new.gaps[farthest] = 0.0;
        let place = row(&new.places, dim, farthest);
        if kept.sums_to(place).iter().zip(&kept.gaps).all(|(sum, gap)| sum > gap) {
            put_row(&mut centroids, cell, row(&newcomers.measures, dim, farthest));
            movable.pop();
            let sums = new.sums_to(place);
            new.gaps.iter_mut().zip(sums).for_each(|(gap, sum)| *gap = gap.min(sum));
        }
    }
    (centroids != cvt.centroids).then(|| cvt.moved_to(&centroids)).transpose()
}

/// Scaled points, each with the squared distance to its centroid.
struct Gaps {
    places: Vec<f64>,
    points: Points,
    gaps: Vec<f64>,
}

impl Gaps {
    fn new(cvt: &Cvt, measures: &[f64], gap: impl Fn(usize, &[f64]) -> f64) -> Self {
        let (dim, places) = (cvt.dim(), cvt.scale.to_unit(measures));
        let gaps = places.chunks_exact(dim).enumerate().map(|(index, place)| gap(index, place)).collect();
        Self { points: Points::from_reals(Metric::Euclidean, dim, &places), places, gaps }
    }

    fn farthest(&self) -> Option<usize> {
        let apart = (0..self.gaps.len()).filter(|&index| self.gaps[index] > 0.0);
        apart.max_by(|&a, &b| self.gaps[a].total_cmp(&self.gaps[b]))
    }

    /// The squared distance from each point to a place.
    fn sums_to(&self, place: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.gaps.len().next_multiple_of(TILE)];
        self.points.sums_into(place, 0, &mut sums);
        sums
    }
}

/// Added in axis order, so that it has the bits of [`Points`]' sums.
fn square(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}
