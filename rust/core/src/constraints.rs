//! Violations of constraints. A row has one for each constraint, and is feasible if none is above 0.

use crate::Result;
use crate::error::{check_size, count_rows};

/// The largest violation of each of `count` rows, or NaN if it has one. It is empty without constraints.
pub(crate) fn worst(violation: &[f64], count: usize) -> Result<Vec<f64>> {
    if violation.is_empty() {
        return Ok(Vec::new());
    }
    let width = violation.len() / count.max(1);
    check_size("violation", violation, count, width)?;
    let larger = |worst: f64, &value: &f64| if value > worst || value.is_nan() { value } else { worst };
    Ok(violation.chunks_exact(width).map(|row| row.iter().fold(f64::MIN, larger)).collect())
}

/// How far each row is from feasible, whatever the constraints' units: 0 if it is, and infinity for a NaN.
///
/// That is the sum of its positive violations, each over its constraint's entry in `units`. An entry of 0 is
/// first set to the median of that constraint's positive violations, if these rows have any.
pub fn total(violation: &[f64], units: &mut [f64]) -> Result<Vec<f64>> {
    let width = units.len();
    crate::memory::require("a batch", 16 * count_rows("violation", violation, width)?)?;
    for (constraint, unit) in units.iter_mut().enumerate().filter(|(_, unit)| **unit == 0.0) {
        let column = violation.iter().copied().skip(constraint).step_by(width);
        let mut broken: Vec<_> = column.filter(|value| *value > 0.0 && value.is_finite()).collect();
        broken.sort_unstable_by(f64::total_cmp);
        *unit = broken.get(broken.len() / 2).copied().unwrap_or(0.0);
    }
    let share = |(&value, unit): (&f64, &f64)| match value {
        _ if value.is_nan() => f64::INFINITY,
        _ if value > 0.0 => (value / unit).max(f64::MIN_POSITIVE),
        _ => 0.0,
    };
    Ok(violation.chunks_exact(width).map(|row| row.iter().zip(&*units).map(share).sum()).collect())
}
