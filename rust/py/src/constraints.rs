use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use qdfast_core::constraints;

use crate::convert::{In, Out, read, write};
use crate::parallel::released;

#[pyfunction]
pub fn total_violation<'py>(
    py: Python<'py>,
    violation: In,
    mut units: Out,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (violation, units) = (read(&violation)?, write(&mut units)?);
    Ok(released(py, || constraints::total(violation, units))?.into_pyarray(py))
}
