//! Ranges of cells that follow the rows on offer.
//!
//! Cells that shift would cost many elites, since two often land in one. So an archive keeps a reserve of the
//! rows that it was offered, and fills its new cells from that.

use super::adaptation::is_due;
use super::elites::row;
use super::{Archive, Offer, Outcome, Partition, Rule};
use crate::decimal::times_ten_to;
use crate::{Result, memory};

/// Past this size, the reserve drops every second row.
const RESERVE_BYTES: usize = 16 << 20;
/// Once centroids have moved to the rows, ranges only weigh the measures, and this many rows settle that.
const ROWS_TO_WEIGH: usize = 256;

impl Archive {
    fn is_learning(&self) -> bool {
        self.partition().is_some_and(|cells| {
            cells.scale().learns() && !(cells.has_moved() && self.offered >= ROWS_TO_WEIGH)
        })
    }

    /// Moves the ranges to take in a batch, if that is due.
    pub(super) fn learn_ranges(&mut self, offer: &Offer) -> Result<()> {
        let (batch, rows) = (offer.batch, offer.rows);
        let Some(cells) =
            self.partition().filter(|_| self.is_learning() && !rows.is_empty() && is_due(&offer.numbers))
        else {
            return Ok(());
        };
        let (scale, dim) = (cells.scale(), cells.dim());
        memory::require("the ranges", 40 * (self.kept() + rows.len()))?;
        let newcomers = rows.iter().map(|&index| row(batch.measures, dim, index));
        let known: Vec<&[f64]> = match self.noisy() {
            Some(groups) => groups.trusted_measures(newcomers),
            None => self.reserve.measures.chunks_exact(dim).chain(newcomers).collect(),
        };
        // Where a move would lose rows, ranges that nearly fit stay.
        let is_lossless = self.reserve.len(self.layout()) == self.offered;
        let (mut ranges, [mut dims, most_dims]) = (scale.ranges.clone(), cells.dims());
        for axis in (0..dim).filter(|&axis| scale.learned[axis]) {
            let values = known.iter().map(|row| row[axis]).filter(|&value| value > 0.0 || !scale.logs[axis]);
            let values: Vec<_> = values.map(|value| scale.warp(axis, value)).collect();
            let Some(reach) = usual_reach(&values) else { continue };
            let counts = reach[1] - reach[0] + 1.0;
            let is_count =
                !scale.logs[axis] && values.iter().all(|value| value.fract() == 0.0) && reach[1].abs() < 1e12;
            if is_count && most_dims.get(axis).is_some_and(|&most| counts <= most as f64) {
                (ranges[axis], dims[axis]) = ([reach[0] - 0.5, reach[1] + 0.5], counts as usize);
            } else if is_lossless || dims.get(axis) != most_dims.get(axis) || !fits(reach, scale.warped(axis))
            {
                ranges[axis] = in_round_numbers(reach).map(|end| scale.unwarp(axis, end));
                if let Some(&most) = most_dims.get(axis) {
                    dims[axis] = most;
                }
            }
        }
        // Ranges that float64 cannot divide into these cells are passed over.
        if (ranges != scale.ranges || dims != cells.dims()[0])
            && let Ok(partition) = scale.taking(&ranges).and_then(|scale| cells.rescaled(scale, &dims))
        {
            let outside = |axis: usize| {
                let [low, high] = ranges[axis];
                let count =
                    known.iter().take(self.offered).filter(|row| !(low..=high).contains(&row[axis])).count();
                (count as f64 * self.offered as f64 / known.len().min(self.offered).max(1) as f64).round()
            };
            let outside: Vec<_> = (0..dim).map(|axis| scale.learned[axis].then(|| outside(axis))).collect();
            self.refill(partition)?;
            for (extent, outside) in self.extents.iter_mut().zip(outside) {
                extent[2] = outside.unwrap_or(extent[2]);
            }
        }
        Ok(())
    }

    /// Lets the elites and the reserve compete in other cells.
    fn refill(&mut self, partition: Partition) -> Result<()> {
        let layout = self.layout();
        if let Rule::Groups(groups) = &mut self.rule
            && groups.keeping.is_noisy
        {
            return groups.regroup(partition);
        }
        let mut refilled = Self::new(layout, self.rule.emptied(layout, Some(partition))?)?;
        // The reserve lacks some elites once it has been thinned.
        let elites = (self.reserve.len(layout) < self.offered).then(|| self.copy_of_elites()).transpose()?;
        for rows in elites.iter().chain([&self.reserve]) {
            let all: Vec<_> = (0..rows.len(layout)).collect();
            // With a count of 0, no centroid moves.
            let offer =
                Offer { batch: rows.batch(), rows: &all, worst: &[], numbers: 0..all.len(), count: 0 };
            refilled.compete(&offer, &mut Outcome::rejecting(all.len()))?;
        }
        refilled.elites.min_ever = refilled.elites.min_ever.min(self.elites.min_ever);
        (self.elites, self.rule) = (refilled.elites, refilled.rule);
        Ok(())
    }

    /// Whether rows go into the reserve. Noisy cells have runners-up instead, whose estimates are worth more.
    pub(super) fn keeps_reserve(&self) -> bool {
        self.is_learning() && self.noisy().is_none()
    }

    /// The reserve must have room for the rows.
    pub(super) fn hold_in_reserve(&mut self, offer: &Offer) {
        let (layout, reserve) = (self.layout(), &mut self.reserve);
        offer.rows.iter().for_each(|&index| reserve.push(offer.batch.row(layout, index)));
        while reserve.len(layout) > (RESERVE_BYTES / layout.row_bytes()).max(ROWS_TO_WEIGH) {
            reserve.halve(layout);
        }
    }
}

/// The lowest and the highest of the values that are no outliers.
fn usual_reach(values: &[f64]) -> Option<[f64; 2]> {
    const FAR: f64 = f64::MAX / 64.0;
    let fence = fence(values)?;
    let usual = values.iter().filter(|value| (fence[0]..=fence[1]).contains(value));
    let reach = usual.fold([FAR, -FAR], |[low, high], &value| [low.min(value), high.max(value)]);
    Some(reach.map(|end| end.clamp(-FAR, FAR)))
}

/// Whether values of this reach take up most of a range, and hardly pass it.
fn fits([low, high]: [f64; 2], [from, to]: [f64; 2]) -> bool {
    let (width, spill) = (high - low, 0.01 * (high - low));
    width > 0.75 * (to - from) && low >= from - spill && high <= to + spill
}

fn in_round_numbers([low, high]: [f64; 2]) -> [f64; 2] {
    /// Rounding widens an end by at most this share.
    const STEP: f64 = 0.04;
    let width = high - low;
    if width <= 1e-9 * low.abs() || width < 1e-290 {
        let half = if low.abs() < 1e-290 { 0.5 } else { low.abs() / 2.0 };
        return [low - half, low + half];
    }
    let power = libm::log10(STEP * width).floor();
    let digit =
        [5.0, 2.0].into_iter().find(|&digit| times_ten_to(digit, power) <= STEP * width).unwrap_or(1.0);
    let step = times_ten_to(digit, power);
    let ends = [(low / step + 1e-9).floor(), (high / step - 1e-9).ceil()];
    ends.map(|count| times_ten_to(count * digit, power) + 0.0)
}

/// Values beyond these two are outliers: more than three interquartile ranges from the quartiles (Tukey).
fn fence(values: &[f64]) -> Option<[f64; 2]> {
    const SAMPLE: usize = 2048;
    // An odd step does not fall in with a batch's pattern of emitters.
    let mut sorted: Vec<_> = values.iter().copied().step_by((values.len() / SAMPLE) | 1).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    // No one value, such as a count of 0 or a placeholder, may decide the quartiles.
    let most = sorted.len() / 20 + 1;
    let weighed: Vec<_> = sorted.chunk_by(|a, b| a == b).flat_map(|equal| equal.iter().take(most)).collect();
    let last = weighed.len().checked_sub(1)?;
    let (first, third) = (*weighed[last.div_ceil(4)], *weighed[last - last.div_ceil(4)]);
    let margin = if third > first { 3.0 * (third - first) } else { f64::INFINITY };
    Some([first.min(third) - margin, first.max(third) + margin])
}
