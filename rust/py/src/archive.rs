use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qdfast_core::archive::{self, Batch, Cvt, Grid, Layout, Outcome, Partition, Thresholds};
use qdfast_core::{Error, Result, memory};

use crate::convert::{self, In, matrix, pairs, read, to_python, unknown};
use crate::parallel::{Shared, released};

/// Solution, objective, measures, and the bytes of any extra fields.
pub type BatchArrays<'py> = (In<'py>, In<'py>, In<'py>, Option<In<'py, u8>>);
pub type OutcomeArrays<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>);

pub fn read_batch<'a>((solution, objective, measures, extra): &'a BatchArrays) -> PyResult<Batch<'a>> {
    let extra = extra.as_ref().map_or(Ok(&[][..]), read)?;
    Ok(Batch { solution: read(solution)?, objective: read(objective)?, measures: read(measures)?, extra })
}

pub fn outcome_arrays(py: Python<'_>, outcome: Outcome) -> OutcomeArrays<'_> {
    (outcome.status.into_pyarray(py), outcome.value.into_pyarray(py))
}

/// One field of some elites; the number is the width of a matrix.
enum Column {
    Reals(Vec<f64>),
    RealRows(Vec<f64>, usize),
    ByteRows(Vec<u8>, usize),
    Integers(Vec<i64>),
    Flags(Vec<bool>),
}

impl Column {
    fn gather(archive: &archive::Archive, name: &str, ranks: &[i64]) -> Result<Self> {
        let layout = archive.layout();
        let row_bytes = match name {
            "solution" => 8 * layout.solution_dim,
            "measures" => 8 * layout.measure_dim,
            "extra" => layout.extra_bytes,
            _ => 8,
        };
        memory::require("a copy of the elites", ranks.len().saturating_mul(row_bytes))?;
        Ok(match name {
            "solution" => Self::RealRows(archive.solutions(ranks), layout.solution_dim),
            "objective" => Self::Reals(archive.objectives(ranks)),
            "measures" => Self::RealRows(archive.measures(ranks), layout.measure_dim),
            "extra" => Self::ByteRows(archive.extras(ranks), layout.extra_bytes),
            "index" => Self::Integers(archive.indices(ranks)),
            "threshold" => Self::Reals(archive.thresholds(ranks).map(|niche| niche.0).collect()),
            "beaten" => Self::Flags(archive.thresholds(ranks).map(|niche| niche.1).collect()),
            _ => return Err(Error::Invalid(format!("unknown field {name:?}"))),
        })
    }

    fn into_array(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        Ok(match self {
            Self::Reals(values) => values.into_pyarray(py).into_any(),
            Self::RealRows(values, width) => matrix(py, values, width)?.into_any(),
            Self::ByteRows(values, width) => matrix(py, values, width)?.into_any(),
            Self::Integers(values) => values.into_pyarray(py).into_any(),
            Self::Flags(values) => values.into_pyarray(py).into_any(),
        })
    }
}

#[pyclass(frozen, module = "qdfast._core")]
pub struct Archive(pub Shared<archive::Archive>);

impl Archive {
    fn wrap(archive: Result<archive::Archive>) -> PyResult<Self> {
        Ok(Self(Shared::new(archive.map_err(to_python)?)))
    }

    fn with_cells(
        sizes: (usize, usize),
        partition: Result<Partition>,
        rule: (Option<f64>, Option<f64>),
    ) -> PyResult<Self> {
        let thresholds = Thresholds { learning_rate: rule.0, minimum: rule.1 };
        Self::wrap(
            partition
                .and_then(|partition| archive::Archive::with_cells(sizes.0, sizes.1, partition, thresholds)),
        )
    }

    fn with_partition<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&Partition) -> Option<Result<T>> + Send,
    ) -> PyResult<T> {
        let found = self.0.with(py, |archive| archive.cells().and_then(|cells| call(cells.0)).transpose())?;
        found.ok_or_else(|| unknown("cells of this", "archive"))
    }
}

/// `sizes` is (genes, extra bytes) and `rule` is (learning rate, minimum threshold).
#[pymethods]
impl Archive {
    #[staticmethod]
    fn grid(
        sizes: (usize, usize),
        dims: Vec<usize>,
        ranges: In,
        rule: (Option<f64>, Option<f64>),
    ) -> PyResult<Self> {
        Self::with_cells(sizes, Grid::new(&dims, &pairs(&ranges)?).map(Partition::Grid), rule)
    }

    #[staticmethod]
    fn cvt(
        sizes: (usize, usize),
        centroids: In,
        ranges: In,
        rule: (Option<f64>, Option<f64>),
    ) -> PyResult<Self> {
        Self::with_cells(sizes, Cvt::new(read(&centroids)?, &pairs(&ranges)?).map(Partition::Cvt), rule)
    }

    #[staticmethod]
    fn voronoi(
        sizes: (usize, usize),
        measure_dim: usize,
        capacity: usize,
        metric: &str,
        ranges: Option<In>,
    ) -> PyResult<Self> {
        let layout = Layout { solution_dim: sizes.0, measure_dim, extra_bytes: sizes.1 };
        let ranges = ranges.as_ref().map(pairs).transpose()?;
        Self::wrap(archive::Archive::voronoi(layout, capacity, convert::metric(metric, 1.0)?, ranges))
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.0.peek(py, archive::Archive::len)
    }

    /// The elites, their summed and best objective, and the failures.
    fn totals(&self, py: Python<'_>) -> PyResult<(usize, f64, f64, usize)> {
        self.0.with(py, |archive| {
            Ok((archive.len(), archive.objective_sum(), archive.objective_max(), archive.failures))
        })
    }

    fn best(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        self.0.with(py, |archive| Ok(archive.best()))
    }

    fn threshold_min(&self, py: Python<'_>) -> PyResult<Option<f64>> {
        self.0.with(py, |archive| Ok(archive.cells().and_then(|cells| cells.1.minimum)))
    }

    fn add<'py>(&self, py: Python<'py>, batch: BatchArrays) -> PyResult<OutcomeArrays<'py>> {
        let batch = read_batch(&batch)?;
        Ok(outcome_arrays(py, self.0.with(py, |archive| archive.add(batch))?))
    }

    fn remap(&self, py: Python<'_>, measures: In) -> PyResult<()> {
        let measures = read(&measures)?;
        self.0.with(py, |archive| archive.remap(measures))
    }

    fn clear(&self, py: Python<'_>, forget_minimum: bool) -> PyResult<()> {
        self.0.with(py, |archive| archive.clear(forget_minimum))
    }

    fn restore(
        &self,
        py: Python<'_>,
        batch: BatchArrays,
        niches: (In, In<u8>),
        minimum: Option<f64>,
        failures: usize,
    ) -> PyResult<()> {
        let (batch, thresholds) = (read_batch(&batch)?, read(&niches.0)?);
        let beaten: Vec<_> = read(&niches.1)?.iter().map(|&flag| flag != 0).collect();
        self.0.with(py, |archive| {
            archive.restore(batch, thresholds, &beaten, minimum).map(|()| archive.failures = failures)
        })
    }

    /// The named fields of the elites of these ranks, or of all, as they are at one moment.
    fn fields<'py>(
        &self,
        py: Python<'py>,
        names: Vec<String>,
        ranks: Option<In<i64>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let ranks = ranks.as_ref().map(read).transpose()?;
        let columns = self.0.with(py, |archive| {
            let count = if ranks.is_none() { archive.len() } else { 0 };
            memory::require("a copy of the elites", 8 * count)?;
            let all: Vec<_> = (0..count as i64).collect();
            names
                .iter()
                .map(|name| Column::gather(archive, name, ranks.unwrap_or(&all)))
                .collect::<Result<Vec<_>>>()
        })?;
        let fields = PyDict::new(py);
        for (name, column) in names.iter().zip(columns) {
            fields.set_item(name, column.into_array(py)?)?;
        }
        Ok(fields)
    }

    fn locate<'py>(&self, py: Python<'py>, measures: In) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let measures = read(&measures)?;
        Ok(self.0.with(py, |archive| archive.locate(measures))?.into_pyarray(py))
    }

    fn index_of<'py>(&self, py: Python<'py>, measures: In) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let measures = read(&measures)?;
        Ok(self.with_partition(py, |partition| Some(partition.index_of(measures)))?.into_pyarray(py))
    }

    fn edges<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
        let edges = self.with_partition(py, |partition| match partition {
            Partition::Grid(grid) => Some(grid.edges()),
            Partition::Cvt(_) => None,
        })?;
        Ok(edges.into_iter().map(|axis| axis.into_pyarray(py)).collect())
    }
}

#[pyfunction]
pub fn spread_centroids(
    py: Python<'_>,
    count: usize,
    dim: usize,
    seed: u64,
) -> PyResult<Bound<'_, PyArray2<f64>>> {
    matrix(py, released(py, || archive::spread_centroids(count, dim, seed))?, dim)
}
