use pyo3::prelude::*;
use qdfast_core::shapes;

use crate::convert::{In, Out, read, write};
use crate::parallel::released;

#[pyfunction]
pub fn rasterize(py: Python<'_>, solutions: In, resolution: usize, mut images: Out<u8>) -> PyResult<()> {
    let (solutions, images) = (read(&solutions)?, write(&mut images)?);
    released(py, || shapes::rasterize(solutions, resolution, images))
}

#[pyfunction]
pub fn keep_solid(py: Python<'_>, mut images: Out<u8>, height: usize, width: usize) -> PyResult<()> {
    let images = write(&mut images)?;
    released(py, || shapes::keep_solid(images, height, width))
}

#[pyfunction]
pub fn topology(
    py: Python<'_>,
    images: In<u8>,
    height: usize,
    width: usize,
    mut counts: Out<u32>,
) -> PyResult<()> {
    let (images, counts) = (read(&images)?, write(&mut counts)?);
    released(py, || shapes::topology(images, height, width, counts))
}

#[pyfunction]
pub fn symmetry(
    py: Python<'_>,
    images: In<u8>,
    height: usize,
    width: usize,
    mut scores: Out,
) -> PyResult<()> {
    let (images, scores) = (read(&images)?, write(&mut scores)?);
    released(py, || shapes::symmetry(images, height, width, scores))
}
