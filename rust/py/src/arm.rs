use numpy::PyArray2;
use pyo3::prelude::*;
use qdfast_core::arm::{self, Arm, Damage, Fault};

use crate::convert::{In, Out, matrix, read, to_python, write};
use crate::parallel::released;

/// The joint, whether it is stuck rather than offset, and the gene value.
type Description = (usize, bool, f64);

fn damage((joint, stuck, value): Description) -> PyResult<Damage> {
    Damage::new(joint, if stuck { Fault::Stuck(value) } else { Fault::Offset(value) }).map_err(to_python)
}

fn damages(descriptions: Vec<Description>) -> PyResult<Vec<Damage>> {
    descriptions.into_iter().map(damage).collect()
}

#[pyfunction]
pub fn arm_evaluate(
    py: Python<'_>,
    solutions: In,
    mut objective: Out,
    mut features: Out,
    mut position: Out,
) -> PyResult<()> {
    let (solutions, objective) = (read(&solutions)?, write(&mut objective)?);
    let (features, position) = (write(&mut features)?, write(&mut position)?);
    released(py, || Arm::AllFeatures.describe(solutions, objective, features, position))
}

#[pyfunction]
pub fn arm_markers<'py>(py: Python<'py>, solutions: In) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let solutions = read(&solutions)?;
    matrix(py, released(py, || arm::markers(solutions))?, 2)
}

#[pyfunction]
pub fn arm_reach<'py>(
    py: Python<'py>,
    solutions: In,
    description: Description,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (solutions, damage) = (read(&solutions)?, damage(description)?);
    matrix(py, released(py, || arm::reach(solutions, damage))?, 2)
}

#[pyfunction]
pub fn arm_mean_spread(py: Python<'_>, solutions: In, descriptions: Vec<Description>) -> PyResult<f64> {
    let (solutions, damages) = (read(&solutions)?, damages(descriptions)?);
    released(py, || arm::mean_spread(solutions, &damages))
}

#[pyfunction]
pub fn arm_targets(py: Python<'_>) -> PyResult<Bound<'_, PyArray2<f64>>> {
    matrix(py, arm::targets(), 2)
}

#[pyfunction]
pub fn arm_reached_targets(
    py: Python<'_>,
    solutions: In,
    descriptions: Vec<Description>,
    mut out: Out<i32>,
) -> PyResult<()> {
    let (solutions, damages, out) = (read(&solutions)?, damages(descriptions)?, write(&mut out)?);
    released(py, || arm::reached_targets(solutions, &damages, out))
}
