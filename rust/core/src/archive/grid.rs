//! Equal cells over a box.

use super::scale::{Scale, log_of};
use crate::decimal::ten_to;
use crate::error::ensure;
use crate::levels::Levels;
use crate::{Result, memory, normal};

#[derive(Clone)]
struct Axis {
    cells: i64,
    range: [f64; 2],
    is_log: bool,
    /// These three are of the logarithm on a log scale.
    start: f64,
    edges: Levels,
    cells_per_unit: f64,
    /// Nearer to an edge than this share of a cell, rounding may have chosen the wrong side.
    doubt: f64,
}

impl Axis {
    fn edge(&self, index: i64) -> f64 {
        match index {
            0 => self.range[0],
            _ if index == self.cells => self.range[1],
            _ if self.is_log => ten_to(self.edges.at(index as f64)),
            _ => self.edges.at(index as f64),
        }
    }

    /// `warped` is the measure, or on a log scale its logarithm.
    #[inline(always)]
    fn cell(&self, measure: f64, warped: f64) -> i64 {
        let position = ((warped - self.start) * self.cells_per_unit).max(0.5).min(self.cells as f64 - 0.5);
        let cell = position as i64;
        if (position - cell as f64 - 0.5).abs() < 0.5 - self.doubt {
            return cell;
        }
        let above = (position + 0.5) as i64;
        above - i64::from(measure < self.edge(above))
    }

    fn cell_on_any_scale(&self, measure: f64) -> i64 {
        self.cell(measure, if self.is_log { log_of(measure) } else { measure })
    }
}

/// A measure outside its range goes to the edge cell, an edge belongs to the cell above it, and the index is
/// row-major.
///
/// ```
/// use qdfast_core::archive::{Grid, Scale};
/// let grid = Grid::new(&[10, 4], Scale::linear(&[[0.0, 1.0], [0.0, 1.0]])).unwrap();
/// assert_eq!(grid.cell(&[0.3, 1e300]), 3 * 4 + 3);
/// ```
#[derive(Clone)]
pub struct Grid {
    axes: Vec<Axis>,
    pub(super) scale: Scale,
    /// As it was made. A learned measure may have fewer cells.
    pub(super) most_dims: Vec<usize>,
}

impl Grid {
    pub fn new(dims: &[usize], scale: Scale) -> Result<Self> {
        ensure!(
            !dims.is_empty() && dims.len() == scale.dim(),
            "dims and ranges must have one entry a measure"
        );
        let total = dims.iter().try_fold(1i64, |total, &cells| total.checked_mul(cells.try_into().ok()?));
        ensure!(
            total.is_some_and(|total| total > 0),
            "dims {dims:?} must give from 1 cell to the limit of 2^63"
        );
        scale.check()?;
        let mut axes = Vec::new();
        for (axis, (&cells, &range)) in dims.iter().zip(&scale.ranges).enumerate() {
            let ([low, high], is_log) = (scale.warped(axis), scale.logs[axis]);
            let cells_per_unit = cells as f64 / (high - low);
            let rounding = 8.0 * f64::EPSILON * (low.abs().max(high.abs()) * cells_per_unit + cells as f64);
            // The edges of a log scale have twelve digits.
            let doubt = rounding + if is_log { 1e-11 * cells_per_unit } else { 0.0 };
            ensure!(
                cells_per_unit > 0.0 && doubt < 0.25,
                "ranges[{axis}] = ({}, {}) is too narrow for float64 to tell {cells} cells apart",
                range[0],
                range[1]
            );
            let edges = Levels::new([low, high], cells as f64);
            axes.push(Axis { cells: cells as i64, range, is_log, start: low, edges, cells_per_unit, doubt });
        }
        Ok(Self { axes, scale, most_dims: dims.to_vec() })
    }

    pub(super) fn rescaled(&self, scale: Scale, dims: &[usize]) -> Result<Self> {
        Ok(Self { most_dims: self.most_dims.clone(), ..Self::new(dims, scale)? })
    }

    pub(super) fn dims(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.cells as usize).collect()
    }

    pub(super) fn len(&self) -> i64 {
        self.axes.iter().map(|axis| axis.cells).product()
    }

    /// The edges along each axis, both ends included.
    pub fn edges(&self) -> Result<Vec<Vec<f64>>> {
        memory::require("the edges", self.axes.iter().map(|axis| 8 * axis.cells as usize).sum())?;
        Ok(self.axes.iter().map(|axis| (0..=axis.cells).map(|index| axis.edge(index)).collect()).collect())
    }

    pub fn cell(&self, measures: &[f64]) -> i64 {
        self.index(measures, Axis::cell_on_any_scale)
    }

    pub(super) fn cells(&self, rows: &[f64], out: &mut [i64]) {
        let rows = out.iter_mut().zip(rows.chunks_exact(self.axes.len()));
        if self.scale.logs.contains(&true) {
            return rows.for_each(|(out, row)| *out = self.cell(row));
        }
        rows.for_each(|(out, row)| *out = self.index(row, |axis, measure| axis.cell(measure, measure)));
    }

    #[inline(always)]
    fn index(&self, measures: &[f64], cell: impl Fn(&Axis, f64) -> i64) -> i64 {
        self.axes
            .iter()
            .zip(measures)
            .fold(0, |index, (axis, &measure)| index * axis.cells + cell(axis, measure))
    }

    pub(super) fn chance(&self, measures: &[f64], errors: &[f64]) -> f64 {
        let within = |((axis, &measure), &error): ((&Axis, &f64), &f64)| {
            let cell = axis.cell_on_any_scale(measure);
            let below = |edge| normal::below(axis.edge(edge) - measure, error);
            let upper = if cell + 1 == axis.cells { 1.0 } else { below(cell + 1) };
            upper - if cell == 0 || error == 0.0 { 0.0 } else { below(cell) }
        };
        self.axes.iter().zip(measures).zip(errors).map(within).product()
    }
}
