//! Equal cells over a box.

use crate::error::ensure;
use crate::levels::Levels;
use crate::{Result, memory};

#[derive(Clone)]
struct Axis {
    cells: i64,
    low: f64,
    high: f64,
    edges: Levels,
    cells_per_unit: f64,
    /// Nearer to an edge than this share of a cell, rounding may have chosen the wrong side.
    doubt: f64,
}

impl Axis {
    fn edge(&self, index: i64) -> f64 {
        match index {
            0 => self.low,
            _ if index == self.cells => self.high,
            _ => self.edges.at(index as f64),
        }
    }

    #[inline(always)]
    fn cell(&self, measure: f64) -> i64 {
        let position = ((measure - self.low) * self.cells_per_unit).max(0.5).min(self.cells as f64 - 0.5);
        let cell = position as i64;
        if (position - cell as f64 - 0.5).abs() < 0.5 - self.doubt {
            return cell;
        }
        let above = (position + 0.5) as i64;
        above - i64::from(measure < self.edge(above))
    }
}

/// A measure outside its range goes to the edge cell, an edge belongs to the cell above it, and the index is
/// row-major.
///
/// ```
/// let grid = qdfast_core::archive::Grid::new(&[10, 4], &[[0.0, 1.0], [0.0, 1.0]]).unwrap();
/// assert_eq!(grid.cell(&[0.3, 1e300]), 3 * 4 + 3);
/// ```
#[derive(Clone)]
pub struct Grid {
    axes: Vec<Axis>,
}

impl Grid {
    pub fn new(dims: &[usize], ranges: &[[f64; 2]]) -> Result<Self> {
        ensure!(
            !dims.is_empty() && dims.len() == ranges.len(),
            "dims and ranges must have one entry a measure"
        );
        let total = dims.iter().try_fold(1i64, |total, &cells| total.checked_mul(cells.try_into().ok()?));
        ensure!(
            total.is_some_and(|total| total > 0),
            "dims {dims:?} must give from 1 cell to the limit of 2^63"
        );
        let mut axes = Vec::new();
        for (axis, (&cells, &[low, high])) in dims.iter().zip(ranges).enumerate() {
            let cells_per_unit = cells as f64 / (high - low);
            let doubt = 8.0 * f64::EPSILON * (low.abs().max(high.abs()) * cells_per_unit + cells as f64);
            ensure!(
                cells_per_unit > 0.0 && doubt < 0.25,
                "ranges[{axis}] = ({low}, {high}) is too narrow for float64 to tell {cells} cells apart"
            );
            let edges = Levels::new([low, high], cells as f64);
            axes.push(Axis { cells: cells as i64, low, high, edges, cells_per_unit, doubt });
        }
        Ok(Self { axes })
    }

    pub fn dim(&self) -> usize {
        self.axes.len()
    }

    pub(super) fn ranges(&self) -> Vec<[f64; 2]> {
        self.axes.iter().map(|axis| [axis.low, axis.high]).collect()
    }

    pub(super) fn len(&self) -> i64 {
        self.axes.iter().map(|axis| axis.cells).product()
    }

    /// The edges along each axis, both ends included.
    pub fn edges(&self) -> Result<Vec<Vec<f64>>> {
        memory::require("the edges", self.axes.iter().map(|axis| 8 * axis.cells as usize).sum())?;
        Ok(self.axes.iter().map(|axis| (0..=axis.cells).map(|index| axis.edge(index)).collect()).collect())
    }

    #[inline(always)]
    pub fn cell(&self, measures: &[f64]) -> i64 {
        self.axes
            .iter()
            .zip(measures)
            .fold(0, |index, (axis, &measure)| index * axis.cells + axis.cell(measure))
    }
}
