use pyo3::prelude::*;
use qdfast_core::gradients::Branching;

use crate::convert::{In, Out, read, write};
use crate::parallel::released;

/// `rule` is the fields of a [`Branching`], and `origins` is the solutions and their Jacobians.
#[pyfunction]
pub fn branch(
    py: Python<'_>,
    rule: (In, In, bool, usize),
    origins: (In, In),
    weights: In,
    key: u64,
    mut children: Out,
) -> PyResult<()> {
    let (bounds, units) = (read(&rule.0)?.as_chunks().0, read(&rule.1)?);
    let branching = Branching { bounds, units, normalises: rule.2, directions: rule.3 };
    let (origins, weights, children) =
        ((read(&origins.0)?, read(&origins.1)?), read(&weights)?, write(&mut children)?);
    released(py, || branching.branch(origins, weights, key, children))
}
