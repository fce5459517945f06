//! What archives take from their data: CMA-MAE's lowest threshold, and the scales of those without cells.

use std::ops::Range;

use super::elites::{Elites, row};
use super::{Offer, Scale};
use crate::{Result, memory};

/// Whether to look at the data again, as the count of rows offered passes over `offered`. That is due eight
/// times for each doubling, so it costs little however long the run is.
pub(super) fn is_due(offered: &Range<usize>) -> bool {
    let unimportant_bits = offered.end.ilog2().saturating_sub(3);
    offered.start >> unimportant_bits != offered.end >> unimportant_bits
}

/// The values in order, without the outer twentieth on each side unless the rest would all be equal.
fn usual(values: &mut [f64]) -> &[f64] {
    values.sort_unstable_by(f64::total_cmp);
    let inner = &values[values.len() / 20..values.len() - values.len() / 20];
    if span(inner) > 0.0 { inner } else { values }
}

fn span(sorted: &[f64]) -> f64 {
    sorted[sorted.len() - 1] - sorted[0]
}

/// The values below and above a gap that dwarfs them both, as that to a penalty or a placeholder does.
fn split_at_gulf(sorted: &[f64]) -> Option<(&[f64], &[f64])> {
    const GULF: f64 = 50.0;
    let middle = sorted[0] / 2.0 + sorted[sorted.len() - 1] / 2.0;
    let (below, above) = sorted.split_at(sorted.partition_point(|&value| value < middle));
    let (gap, rest) = (above.first()? - below.last()?, span(below) + span(above));
    (rest > 0.0 && gap > GULF * rest).then_some((below, above))
}

/// A lowest threshold in the objective's own units: below these objectives, and deaf to outliers and penalties.
pub(super) fn floor_below(mut objectives: Vec<f64>) -> f64 {
    /// Nearer, the search shuns new cells whose objectives are worse. Farther, it is slow to turn to quality.
    const SPREADS_BELOW: f64 = 2.0;
    const FAR: f64 = f64::MAX / 4.0;
    let mut sorted = usual(&mut objectives);
    while let Some((_, above)) = split_at_gulf(sorted).filter(|(_, above)| span(above) > 0.0) {
        sorted = above;
    }
    // The lower half tells how far objectives may go on falling. Many pile up at a natural limit.
    let spreads = [span(&sorted[..=sorted.len() / 2]), span(sorted) / 2.0, sorted[0].abs().max(1.0)];
    let spread = spreads.into_iter().find(|&spread| spread > 0.0).unwrap_or(1.0);
    (sorted[0] - SPREADS_BELOW * spread).clamp(-FAR, FAR)
}

/// The scale to take in place of one that learns, if it is time for another.
pub(super) fn scale_for(scale: Option<&Scale>, elites: &Elites, offer: &Offer) -> Result<Option<Scale>> {
    let Some(scale) = scale.filter(|scale| scale.learns() && is_due(&offer.numbers)) else { return Ok(None) };
    memory::require("the distances", 24 * (elites.len() + offer.rows.len()) + 16 * scale.dim())?;
    let newcomers = offer.rows.iter().map(|&index| row(offer.batch.measures, scale.dim(), index));
    let all: Vec<_> = elites.rows.measures.chunks_exact(scale.dim()).chain(newcomers).collect();
    better_ranges(&all, scale, offer.numbers.start == 0).map(|ranges| scale.taking(&ranges)).transpose()
}

/// Ranges that weigh each measure of these rows equally, unless those of a scale that is not new nearly do.
fn better_ranges(rows: &[&[f64]], scale: &Scale, is_new: bool) -> Option<Vec<[f64; 2]>> {
    const TOLERATED_RATIO: f64 = 1.1;
    /// The rounding errors of a constant measure must not count as variety.
    const ROUNDING: f64 = 1e-14;
    let range_of = |axis: usize| {
        let mut values: Vec<_> = rows.iter().map(|row| scale.warp(axis, row[axis])).collect();
        let mut sorted = usual(&mut values);
        let is_varied = |part: &[f64]| span(part) > ROUNDING * part[0].abs();
        while let Some(wider) = split_at_gulf(sorted)
            .map(|(below, above)| if span(below) > span(above) { below } else { above })
            .filter(|wider| is_varied(wider))
        {
            sorted = wider;
        }
        let low = sorted[0];
        let width = if is_varied(sorted) { span(sorted) } else { low.abs().max(1.0) };
        if scale.logs[axis] {
            let low = low.clamp(-299.0, 298.0);
            return [low, low + width.max(1e-9)];
        }
        let low = low.clamp(f64::MIN / 4.0, f64::MAX / 4.0);
        [low, low + width.min(f64::MAX / 2.0)]
    };
    let ranges: Vec<_> = (0..rows[0].len()).map(range_of).collect();
    let is_near = |axis: usize| {
        let (new, old) = (ranges[axis], scale.warped(axis));
        !scale.learned[axis]
            || (1.0 / TOLERATED_RATIO..=TOLERATED_RATIO).contains(&((new[1] - new[0]) / (old[1] - old[0])))
    };
    let unwarped =
        || ranges.iter().zip(0..).map(|(range, axis)| range.map(|end| scale.unwarp(axis, end))).collect();
    (is_new || !(0..ranges.len()).all(is_near)).then(unwarped)
}
