use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use qdfast_core::pareto;

use crate::convert::{In, matrix, read};
use crate::parallel::released;

#[pyfunction]
pub fn pareto_front<'py>(
    py: Python<'py>,
    points: In,
    objectives: usize,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let points = read(&points)?;
    let rows = released(py, || pareto::front(points, objectives))?;
    Ok(rows.into_iter().map(|row| row as i64).collect::<Vec<_>>().into_pyarray(py))
}

#[pyfunction]
pub fn pareto_standings<'py>(
    py: Python<'py>,
    points: In,
    objectives: usize,
    group: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let points = read(&points)?;
    matrix(py, released(py, || pareto::standings(points, objectives, group))?.into_flattened(), 2)
}

#[pyfunction]
pub fn hypervolume(py: Python<'_>, points: In, reference: In) -> PyResult<f64> {
    let (points, reference) = (read(&points)?, read(&reference)?);
    released(py, || pareto::hypervolume(points, reference))
}
