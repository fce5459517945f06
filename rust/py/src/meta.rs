use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use qdfast_core::memory;
use qdfast_core::meta::{self, Entries, Kind};

use crate::convert::{In, matrix, read, to_python, unknown};
use crate::parallel::{Shared, released};

type EntryArrays<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<f64>>);

#[pyclass(frozen, module = "qdfast._core")]
pub struct FeatureMap(meta::FeatureMap);

#[pymethods]
impl FeatureMap {
    #[new]
    fn new(
        kind: &str,
        feature_dim: usize,
        hidden: usize,
        measure_dim: usize,
        genotype: In,
    ) -> PyResult<Self> {
        let kind = match kind {
            "linear" => Kind::Linear,
            "selection" => Kind::Selection,
            "nonlinear" => Kind::Nonlinear { hidden },
            "residual" => Kind::Residual { hidden },
            _ => return Err(unknown("feature map", kind)),
        };
        meta::FeatureMap::new(kind, feature_dim, measure_dim, read(&genotype)?).map(Self).map_err(to_python)
    }

    fn measures<'py>(&self, py: Python<'py>, features: In) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let features = read(&features)?;
        matrix(py, released(py, || self.0.measures(features))?, self.0.measure_dim)
    }
}

#[pyclass(frozen, module = "qdfast._core")]
pub struct Database {
    shared: Shared<meta::Database>,
    solution_dim: usize,
    feature_dim: usize,
}

impl Database {
    fn arrays<'py>(&self, py: Python<'py>, entries: Entries) -> PyResult<EntryArrays<'py>> {
        let solution = matrix(py, entries.solution, self.solution_dim)?;
        Ok((solution, entries.objective.into_pyarray(py), matrix(py, entries.features, self.feature_dim)?))
    }
}

#[pymethods]
impl Database {
    #[new]
    fn new(solution_dim: usize, feature_dim: usize, capacity: usize, bin_size: usize) -> PyResult<Self> {
        let database =
            meta::Database::new(solution_dim, feature_dim, capacity, bin_size).map_err(to_python)?;
        Ok(Self { shared: Shared::new(database), solution_dim, feature_dim })
    }

    /// The entries, the slots and k.
    fn sizes(&self, py: Python<'_>) -> PyResult<(usize, usize, usize)> {
        self.shared.with(py, |database| Ok((database.len(), database.slots(), database.bin_size())))
    }

    fn add(&self, py: Python<'_>, solution: In, objective: In, features: In) -> PyResult<()> {
        let (solution, objective, features) = (read(&solution)?, read(&objective)?, read(&features)?);
        self.shared.with(py, |database| database.add(solution, objective, features))
    }

    fn restore(&self, py: Python<'_>, solution: In, objective: In, features: In) -> PyResult<()> {
        let (solution, objective, features) = (read(&solution)?, read(&objective)?, read(&features)?);
        self.shared.with(py, |database| database.restore(solution, objective, features))
    }

    fn slots<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> PyResult<EntryArrays<'py>> {
        let entries = self.shared.with(py, |database| {
            let slots = start..stop.min(database.slots());
            memory::require("a copy of the entries", 2 * slots.len() * database.layout().row_bytes())?;
            Ok(database.entries(slots))
        })?;
        self.arrays(py, entries)
    }

    fn rebuild<'py>(
        &self,
        py: Python<'py>,
        maps: Vec<Bound<'py, FeatureMap>>,
        dims: Vec<usize>,
    ) -> PyResult<Vec<EntryArrays<'py>>> {
        let maps: Vec<_> = maps.iter().map(|map| map.get().0.clone()).collect();
        let winners = self.shared.with(py, |database| meta::rebuild(database, &maps, &dims))?;
        winners.into_iter().map(|entries| self.arrays(py, entries)).collect()
    }
}

#[pyfunction]
pub fn select_cover<'py>(
    py: Python<'py>,
    reached: In<i32>,
    conditions: usize,
    bonus: In,
    size: usize,
    decay: f64,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (reached, bonus) = (read(&reached)?, read(&bonus)?);
    Ok(released(py, || meta::select_cover(reached, conditions, bonus, size, decay))?.into_pyarray(py))
}
