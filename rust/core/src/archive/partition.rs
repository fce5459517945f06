//! Cells over the measures.

use super::following::{self, Placed};
use super::{Batch, Cvt, Grid, Scale};
use crate::error::count_rows;
use crate::{Result, memory, parallel};

#[derive(Clone)]
pub enum Partition {
    Grid(Grid),
    Cvt(Cvt),
}

impl Partition {
    pub fn dim(&self) -> usize {
        self.scale().dim()
    }

    pub(super) fn len(&self) -> i64 {
        match self {
            Self::Grid(grid) => grid.len(),
            Self::Cvt(cvt) => cvt.len() as i64,
        }
    }

    pub fn scale(&self) -> &Scale {
        match self {
            Self::Grid(grid) => &grid.scale,
            Self::Cvt(cvt) => &cvt.scale,
        }
    }

    pub(super) fn has_moved(&self) -> bool {
        matches!(self, Self::Cvt(cvt) if cvt.has_moved)
    }

    pub(super) fn copied(&self) -> Result<Self> {
        if let Self::Cvt(cvt) = self {
            Cvt::require_memory(cvt.len(), cvt.dim())?;
        }
        Ok(self.clone())
    }

    /// A grid's cells along each measure: now, and at most. A CVT has none.
    pub(super) fn dims(&self) -> [Vec<usize>; 2] {
        if let Self::Grid(grid) = self { [grid.dims(), grid.most_dims.clone()] } else { Default::default() }
    }

    /// Cells over other ranges, and for a grid with other `dims`. Centroids that have moved to the rows stay where they are.
    pub(super) fn rescaled(&self, scale: Scale, dims: &[usize]) -> Result<Self> {
        match self {
            Self::Grid(grid) => grid.rescaled(scale, dims).map(Self::Grid),
            Self::Cvt(cvt) => cvt.rescaled(scale).map(Self::Cvt),
        }
    }

    /// The cell of each row. A row with a NaN gets some cell.
    pub fn index_of(&self, measures: &[f64]) -> Result<Vec<i64>> {
        const CHUNK: usize = 64;
        let dim = self.dim();
        let mut cells = memory::filled("the cells", 0, count_rows("measures", measures, dim)?)?;
        let (chunk, nanos) = match self {
            Self::Grid(_) => (64 * CHUNK, measures.len() * 2),
            Self::Cvt(cvt) => (CHUNK, cvt.nanos(cells.len())),
        };
        parallel::for_each(
            measures.chunks(chunk * dim).zip(cells.chunks_mut(chunk)),
            nanos,
            |(rows, out)| match self {
                Self::Grid(grid) => grid.cells(rows, out),
                Self::Cvt(cvt) => cvt.cells(rows, out),
            },
        )?;
        Ok(cells)
    }

    /// The cell of each row of a batch. If centroids move towards its valid `rows` first, also the new cells.
    ///
    /// The archive has `filled` cells, and `kept` gives what is in them. It has been `offered` this many rows.
    pub(super) fn place<'a>(
        &self,
        (batch, rows): (Batch, &[usize]),
        (filled, kept): (usize, impl FnOnce() -> Placed<'a>),
        offered: usize,
    ) -> Result<(Vec<i64>, Option<Self>)> {
        let cells = self.index_of(batch.measures)?;
        if let Self::Cvt(cvt) = self
            && let Some(due) = following::cells_due(cvt, filled, offered)
        {
            let measures = batch.measures_of(rows, self.dim());
            let newcomers = Placed { measures, cells: rows.iter().map(|&index| cells[index]).collect() };
            if let Some(moved) = following::follow(cvt, &kept(), &newcomers, due)?.map(Self::Cvt) {
                return Ok((moved.index_of(batch.measures)?, Some(moved)));
            }
        }
        Ok((cells, None))
    }

    /// The probability that a point lies in `cell`, if it has normal `errors` around `measures` there.
    pub(super) fn chance(&self, cell: i64, measures: &[f64], errors: &[f64]) -> f64 {
        match self {
            Self::Grid(grid) => grid.chance(measures, errors),
            Self::Cvt(cvt) => cvt.chance(cell as usize, measures, errors),
        }
    }
}
