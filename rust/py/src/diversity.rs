use std::num::NonZeroUsize;

use pyo3::prelude::*;
use qdfast_core::points::Points;
use qdfast_core::{diversity, memory};

use crate::convert::{self, In, read};
use crate::parallel::released;

#[derive(FromPyObject)]
pub enum Items<'py> {
    Flags(In<'py, u8>),
    Reals(In<'py>),
}

#[pyfunction]
pub fn pure_diversity(
    py: Python<'_>,
    items: Items,
    dim: NonZeroUsize,
    metric: &str,
    p: f64,
    exact: bool,
) -> PyResult<f64> {
    let metric = convert::metric(metric, p)?;
    let score = if exact { diversity::exact_pure_diversity } else { diversity::pure_diversity };
    match &items {
        Items::Flags(rows) => read(rows).and_then(|rows| {
            released(py, || {
                memory::require("the items", rows.len() / 2 + 32 * rows.len() / dim)?;
                score(&Points::from_flags(metric, dim.get(), rows))
            })
        }),
        Items::Reals(rows) => read(rows).and_then(|rows| {
            released(py, || {
                memory::require("the items", 8 * (rows.len() + 40 * dim.get()))?;
                score(&Points::from_reals(metric, dim.get(), rows))
            })
        }),
    }
}
