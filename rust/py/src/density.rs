use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use qdfast_core::density;

use crate::convert::{In, read};
use crate::parallel::released;

#[pyfunction]
pub fn log_density<'py>(
    py: Python<'py>,
    points: In,
    queries: In,
    dim: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (points, queries) = (read(&points)?, read(&queries)?);
    Ok(released(py, || density::log_density(points, queries, dim))?.into_pyarray(py))
}
