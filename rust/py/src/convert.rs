//! Arrays and errors between Python and the core.

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray2, PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use qdfast_core::Error;
use qdfast_core::points::Metric;

pub type In<'py, T = f64> = PyReadonlyArrayDyn<'py, T>;
/// Large results go into arrays that NumPy made, since it asks the system for huge pages.
pub type Out<'py, T = f64> = PyReadwriteArrayDyn<'py, T>;

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Interrupted => crate::parallel::take_interrupt(),
    }
}

/// `as_slice` alone would also pass Fortran order, which the core would misread.
fn require_row_major(is_row_major: bool) -> PyResult<()> {
    if is_row_major { Ok(()) } else { Err(PyValueError::new_err("the array must be C-contiguous")) }
}

pub fn read<'a, T: Element>(array: &'a In<T>) -> PyResult<&'a [T]> {
    require_row_major(array.is_c_contiguous())?;
    Ok(if array.is_empty() { &[] } else { array.as_slice()? })
}

pub fn write<'a, T: Element>(array: &'a mut Out<T>) -> PyResult<&'a mut [T]> {
    require_row_major(array.is_c_contiguous())?;
    Ok(if array.is_empty() { &mut [] } else { array.as_slice_mut()? })
}

/// Empty for `None`.
pub fn read_optional<'a, T: Element>(array: &'a Option<In<T>>) -> PyResult<&'a [T]> {
    array.as_ref().map_or(Ok(&[]), read)
}

pub fn pairs(array: &In) -> PyResult<Vec<[f64; 2]>> {
    Ok(read(array)?.as_chunks().0.to_vec())
}

pub fn matrix<T: Element>(py: Python<'_>, values: Vec<T>, width: usize) -> PyResult<Bound<'_, PyArray2<T>>> {
    let array = Array2::from_shape_vec((values.len() / width.max(1), width), values);
    Ok(array.map_err(|error| PyValueError::new_err(error.to_string()))?.into_pyarray(py))
}

pub fn unknown(what: &str, name: &str) -> PyErr {
    PyValueError::new_err(format!("unknown {what} {name:?}"))
}

pub fn metric(name: &str, p: f64) -> PyResult<Metric> {
    match name {
        "euclidean" => Ok(Metric::Euclidean),
        "hamming" => Ok(Metric::Hamming),
        "minkowski" => Ok(Metric::Minkowski(p)),
        _ => Err(unknown("metric", name)),
    }
}
