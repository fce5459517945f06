//! How measures are put on one scale before they are binned or compared.

use crate::decimal::ten_to;
use crate::error::{count_rows, ensure};
use crate::math::length;
use crate::{Result, memory};

#[derive(Clone, PartialEq)]
pub struct Scale {
    /// In the measures' own units.
    pub ranges: Vec<[f64; 2]>,
    /// Which measures count by their logarithm.
    pub logs: Vec<bool>,
    /// Which ranges follow the rows that are offered.
    pub learned: Vec<bool>,
    /// Whether only the direction of a row counts. Then the rest is ignored.
    pub is_cosine: bool,
}

impl Scale {
    pub fn linear(ranges: &[[f64; 2]]) -> Self {
        let none = vec![false; ranges.len()];
        Self { ranges: ranges.to_vec(), logs: none.clone(), learned: none, is_cosine: false }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.logs.len() == self.dim() && self.learned.len() == self.dim(), "one flag a measure");
        let is_range = |[low, high]: [f64; 2]| low < high && (high - low).is_finite();
        ensure!(
            (0..self.dim()).all(|axis| is_range(self.warped(axis))),
            "ranges must be finite and not empty"
        );
        Ok(())
    }

    pub fn dim(&self) -> usize {
        self.ranges.len()
    }

    pub(super) fn learns(&self) -> bool {
        self.learned.contains(&true)
    }

    /// The same scale, but with the `ranges` of the measures that it learns.
    pub(super) fn taking(&self, ranges: &[[f64; 2]]) -> Result<Self> {
        ensure!(ranges.len() == self.dim(), "one range a measure");
        let chosen = (0..self.dim()).map(|axis| if self.learned[axis] { ranges } else { &self.ranges }[axis]);
        let scale = Self { ranges: chosen.collect(), ..self.clone() };
        scale.check().map(|()| scale)
    }

    /// The value along an even axis. On a log scale, one of 0 or less lies far below all others.
    pub(super) fn warp(&self, axis: usize, value: f64) -> f64 {
        if self.logs[axis] { log_of(value) } else { value }
    }

    pub(super) fn unwarp(&self, axis: usize, value: f64) -> f64 {
        if self.logs[axis] { ten_to(value.clamp(-300.0, 300.0)) } else { value }
    }

    pub(super) fn warped(&self, axis: usize) -> [f64; 2] {
        self.ranges[axis].map(|end| self.warp(axis, end))
    }

    /// Maps each range to [0, 1]. Far outliers are drawn in to where their squares still tell points apart.
    pub(super) fn to_unit(&self, rows: &[f64]) -> Vec<f64> {
        const FAR: f64 = 1e6;
        if self.is_cosine {
            let mut scaled = rows.to_vec();
            for row in scaled.chunks_exact_mut(self.dim()) {
                let length = length(row);
                row.iter_mut().for_each(|value| *value /= length);
            }
            return scaled;
        }
        let share = |value: f64, [low, high]: [f64; 2]| ((value - low) / (high - low)).clamp(-FAR, FAR);
        if !self.logs.contains(&true) {
            return rows
                .iter()
                .zip(self.ranges.iter().cycle())
                .map(|(&value, &range)| share(value, range))
                .collect();
        }
        let axes: Vec<_> = (0..self.dim()).map(|axis| (axis, self.warped(axis))).collect();
        let entries = rows.iter().zip(axes.iter().cycle());
        entries.map(|(&value, &(axis, range))| share(self.warp(axis, value), range)).collect()
    }

    /// `to_unit` for rows of any length.
    pub fn places(&self, rows: &[f64]) -> Result<Vec<f64>> {
        count_rows("measures", rows, self.dim())?;
        memory::require("a batch", size_of_val(rows)).map(|()| self.to_unit(rows))
    }

    /// The inverse of `to_unit`, unless that is by direction.
    pub(super) fn to_measures(&self, rows: &[f64]) -> Vec<f64> {
        let value = |(share, axis): (&f64, usize)| {
            let [low, high] = self.warped(axis);
            self.unwarp(axis, low + share * (high - low))
        };
        rows.iter().zip((0..self.dim()).cycle()).map(value).collect()
    }

    /// Squared, along the learned measures, and in shares of their ranges. Outliers count as on the edge.
    pub(super) fn distance_from_middle(&self, row: &[f64]) -> f64 {
        let offset = |axis: usize| {
            let [low, high] = self.warped(axis);
            ((self.warp(axis, row[axis]) - low) / (high - low)).clamp(0.0, 1.0) - 0.5
        };
        (0..self.dim()).filter(|&axis| self.learned[axis]).map(|axis| offset(axis).powi(2)).sum()
    }

    /// What small `steps` from a row come to after `to_unit`.
    pub(super) fn unit_steps(&self, row: &[f64], steps: &[f64]) -> Vec<f64> {
        if self.is_cosine {
            let length = length(row);
            return steps.iter().map(|step| step / length).collect();
        }
        let moved: Vec<_> = row.iter().zip(steps).map(|(value, step)| value + step).collect();
        self.to_unit(&moved).iter().zip(self.to_unit(row)).map(|(to, from)| to - from).collect()
    }
}

pub(super) fn log_of(value: f64) -> f64 {
    libm::log10(value.max(f64::MIN_POSITIVE))
}
