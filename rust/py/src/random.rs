use pyo3::prelude::*;
use qdfast_core::random;

use crate::convert::{Out, write};
use crate::parallel::released;

#[pyfunction]
pub fn derive_key(key: u64, part: u64) -> u64 {
    random::derive(key, part)
}

#[pyfunction]
pub fn fill_normal(py: Python<'_>, key: u64, mut out: Out) -> PyResult<()> {
    let out = write(&mut out)?;
    released(py, || random::fill_normal(key, out))
}
