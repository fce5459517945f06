use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qdfast_core::archive::{
    self, Batch, Culling, Cvt, Grid, Layout, Niche, Outcome, Partition, Past, Thresholds,
};
use qdfast_core::{Error, Result, extent, memory};

use crate::convert::{self, In, Out, matrix, pairs, read, to_python, unknown, write};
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
            "index" => Self::Integers(archive.niches(ranks).map(|niche| niche.cell).collect()),
            "threshold" => Self::Reals(archive.niches(ranks).map(|niche| niche.threshold).collect()),
            "beaten" => Self::Flags(archive.niches(ranks).map(|niche| niche.beaten).collect()),
            "share_of_minimum" => {
                Self::Reals(archive.niches(ranks).map(|niche| niche.share_of_minimum).collect())
            }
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

/// The parts of a saved archive's elites that make their [`Niche`]s.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct NicheArrays<'py> {
    index: In<'py, i64>,
    threshold: In<'py>,
    beaten: In<'py, u8>,
    share_of_minimum: In<'py>,
}

impl NicheArrays<'_> {
    fn read(&self) -> PyResult<Vec<Niche>> {
        let cells = read(&self.index)?;
        memory::require("the cells", cells.len() * size_of::<Niche>()).map_err(to_python)?;
        let parts = cells.iter().zip(read(&self.threshold)?).zip(read(&self.beaten)?);
        let niches =
            parts.zip(read(&self.share_of_minimum)?).map(|(((&cell, &threshold), &beaten), &share)| Niche {
                cell,
                threshold,
                beaten: beaten != 0,
                share_of_minimum: share,
            });
        Ok(niches.collect())
    }
}

/// Makes a twin of [`Past`] that converts to and from entries of an archive's state.
macro_rules! past_entries {
    ($($name:ident: $kind:ty,)*) => {
        #[derive(FromPyObject, IntoPyObject)]
        #[pyo3(from_item_all)]
        struct PastEntries { $($name: $kind,)* }

        impl From<Past> for PastEntries {
            fn from(Past { $($name,)* }: Past) -> Self { Self { $($name,)* } }
        }

        impl From<PastEntries> for Past {
            fn from(PastEntries { $($name,)* }: PastEntries) -> Self { Self { $($name,)* } }
        }
    };
}

past_entries! {
    failures: usize,
    offered: usize,
    objective_min_ever: f64,
    threshold_min: Option<f64>,
    adapts_threshold_min: bool,
    extents: Vec<extent::Extent>,
    have_centroids_moved: bool,
    learned_ranges: Vec<[f64; 2]>,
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
        let found = self.0.with(py, |archive| archive.partition().and_then(call).transpose())?;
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
        follow: Option<usize>,
    ) -> PyResult<Self> {
        Self::with_cells(
            sizes,
            Cvt::new(read(&centroids)?, &pairs(&ranges)?, follow).map(Partition::Cvt),
            rule,
        )
    }

    #[staticmethod]
    fn voronoi(
        sizes: (usize, usize),
        measure_dim: usize,
        capacity: usize,
        metric: &str,
        ranges: Option<In>,
        learns_ranges: bool,
        distinct: bool,
    ) -> PyResult<Self> {
        let layout = Layout { solution_dim: sizes.0, measure_dim, extra_bytes: sizes.1 };
        let ranges = ranges.as_ref().map(pairs).transpose()?;
        let culling = Culling { capacity, metric: convert::metric(metric, 1.0)?, distinct, learns_ranges };
        Self::wrap(archive::Archive::voronoi(layout, culling, ranges))
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.0.peek(py, archive::Archive::len)
    }

    /// The elites, their summed and best objective, the failures, and the lowest objective ever kept.
    fn totals(&self, py: Python<'_>) -> PyResult<(usize, f64, f64, usize, f64)> {
        self.0.with(py, |archive| {
            let (sum, max) = (archive.objective_sum(), archive.objective_max());
            Ok((archive.len(), sum, max, archive.failures, archive.objective_min_ever()))
        })
    }

    fn best(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        self.0.with(py, |archive| Ok(archive.best()))
    }

    fn past(&self, py: Python<'_>) -> PyResult<PastEntries> {
        self.0.with(py, |archive| Ok(archive.past().into()))
    }

    fn add<'py>(&self, py: Python<'py>, batch: BatchArrays) -> PyResult<OutcomeArrays<'py>> {
        let batch = read_batch(&batch)?;
        Ok(outcome_arrays(py, self.0.with(py, |archive| archive.add(batch))?))
    }

    fn remap(&self, py: Python<'_>, measures: In) -> PyResult<()> {
        let measures = read(&measures)?;
        self.0.with(py, |archive| archive.remap(measures))
    }

    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        self.0.with(py, archive::Archive::clear)
    }

    fn restore(
        &self,
        py: Python<'_>,
        batch: BatchArrays,
        niches: NicheArrays,
        past: PastEntries,
        centroids: Option<In>,
    ) -> PyResult<()> {
        let (batch, niches) = (read_batch(&batch)?, niches.read()?);
        let centroids = centroids.as_ref().map(read).transpose()?;
        self.0.with(py, |archive| archive.restore(batch, niches, past.into(), centroids))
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

    fn centroids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (centroids, dim) = self.with_partition(py, |partition| match partition {
            Partition::Cvt(cvt) => {
                let room = memory::require("the centroids", size_of_val(&cvt.centroids[..]));
                Some(room.map(|()| (cvt.centroids.clone(), cvt.dim())))
            }
            Partition::Grid(_) => None,
        })?;
        matrix(py, centroids, dim)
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
pub fn note_extents(
    py: Python<'_>,
    mut extents: Out,
    ranges: In,
    objective: In,
    rows: In,
) -> PyResult<usize> {
    let (extents, ranges) = (write(&mut extents)?.as_chunks_mut().0, pairs(&ranges)?);
    let (objective, rows) = (read(&objective)?, read(&rows)?);
    released(py, || extent::note(extents, &ranges, objective, rows))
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
