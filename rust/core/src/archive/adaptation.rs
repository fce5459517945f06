//! What archives take from their data: CMA-MAE's lowest threshold, and the scales of a Voronoi archive.

use std::ops::Range;

/// Whether to look at the data again, as the count of rows offered passes over `offered`. That is due eight
/// times for each doubling, so it costs little however long the run is.
pub(super) fn is_due(offered: &Range<usize>) -> bool {
    let unimportant_bits = offered.end.ilog2().saturating_sub(3);
    offered.start >> unimportant_bits != offered.end >> unimportant_bits
}

/// The span of some values without the outer twentieth on each side, or all of it if that would be a point.
fn usual_span(values: &mut [f64]) -> [f64; 2] {
    let (last, outer) = (values.len() - 1, values.len() / 20);
    let mut span = |skipped: usize| {
        [skipped, last - skipped].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
    };
    Some(span(outer)).filter(|[low, high]| low < high).unwrap_or_else(|| span(0))
}

/// A lowest threshold in the objective's own units: below these objectives, and deaf to their outliers.
pub(super) fn floor_below(mut objectives: Vec<f64>) -> f64 {
    /// Nearer, the search shuns new cells whose objectives are worse. Farther, it is slow to turn to quality.
    const SPREADS_BELOW: f64 = 1.5;
    const FAR: f64 = f64::MAX / 4.0;
    let [low, high] = usual_span(&mut objectives);
    let spread = if high > low { high - low } else { low.abs().max(1.0) };
    (low - SPREADS_BELOW * spread).clamp(-FAR, FAR)
}

/// Ranges that weigh each measure of these rows equally, unless the `present` ones nearly do.
pub(super) fn better_ranges(rows: &[&[f64]], present: Option<&[[f64; 2]]>) -> Option<Vec<[f64; 2]>> {
    const TOLERATED_RATIO: f64 = 1.1;
    let range_of = |axis: usize| {
        let [low, high] = usual_span(&mut rows.iter().map(|row| row[axis]).collect::<Vec<_>>());
        // The rounding errors of a constant measure must not count as variety.
        let is_constant = high - low <= 1e-12 * low.abs();
        let width = if is_constant { low.abs().max(1.0) } else { high - low };
        let low = low.clamp(f64::MIN / 4.0, f64::MAX / 4.0);
        [low, low + width.min(f64::MAX / 2.0)]
    };
    let ranges: Vec<_> = (0..rows[0].len()).map(range_of).collect();
    let is_near = |(new, old): (&[f64; 2], &[f64; 2])| {
        (1.0 / TOLERATED_RATIO..=TOLERATED_RATIO).contains(&((new[1] - new[0]) / (old[1] - old[0])))
    };
    present.is_none_or(|present| !ranges.iter().zip(present).all(is_near)).then_some(ranges)
}
