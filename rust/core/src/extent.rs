//! How far measures or features reach, and how often they leave their ranges.

use crate::Result;
use crate::error::{check_size, count_rows};
use crate::simd::all_finite;

/// The lowest and the highest value of one measure, and the number of its values outside the range.
pub type Extent = [f64; 3];

pub const NOTHING_SEEN: Extent = [f64::INFINITY, f64::NEG_INFINITY, 0.0];

/// Takes one row of finite values into the `extents`.
#[inline]
pub(crate) fn note_row(extents: &mut [Extent], ranges: &[[f64; 2]], row: &[f64]) {
    for (([lowest, highest, outside], &[low, high]), &value) in extents.iter_mut().zip(ranges).zip(row) {
        if value < *lowest || value > *highest {
            (*lowest, *highest) = (lowest.min(value), highest.max(value));
        }
        if value < low || value > high {
            *outside += 1.0;
        }
    }
}

/// Takes the rows that are no failed evaluations into the `extents`, and counts them.
pub fn note(extents: &mut [Extent], ranges: &[[f64; 2]], objective: &[f64], rows: &[f64]) -> Result<usize> {
    check_size("extents", extents, ranges.len(), 1)?;
    check_size("objective", objective, count_rows("rows", rows, ranges.len())?, 1)?;
    let results = objective.iter().zip(rows.chunks_exact(ranges.len()));
    let valid = results.filter(|(objective, row)| objective.is_finite() && all_finite(row));
    Ok(valid.inspect(|(_, row)| note_row(extents, ranges, row)).count())
}
