use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qdfast_core::archive::{
    self, Admission, Batch, Contest, Culling, Cvt, Decay, Dominance, Grid, Keeping, Layout, Niche, Outcome,
    Partition, Past, Proximity, Scale, Thresholds,
};
use qdfast_core::{Error, Result, extent, memory};

use crate::convert::{self, In, Out, matrix, pairs, read, read_optional, to_python, unknown, write};
use crate::parallel::{Shared, released};

/// Solution, objective, measures, and the bytes of any extra fields.
pub type BatchArrays<'py> = (In<'py>, In<'py>, In<'py>, Option<In<'py, u8>>);

pub fn read_batch<'a>((solution, objective, measures, extra): &'a BatchArrays) -> PyResult<Batch<'a>> {
    let extra = read_optional(extra)?;
    Ok(Batch { solution: read(solution)?, objective: read(objective)?, measures: read(measures)?, extra })
}

/// What `add` returns.
pub fn outcome_arrays(py: Python<'_>, outcome: Outcome) -> PyResult<Bound<'_, PyDict>> {
    let arrays = PyDict::new(py);
    arrays.set_item(intern!(py, "status"), outcome.status.into_pyarray(py))?;
    arrays.set_item(intern!(py, "value"), outcome.value.into_pyarray(py))?;
    if !outcome.novelty.is_empty() {
        arrays.set_item("novelty", outcome.novelty.into_pyarray(py))?;
    }
    if !outcome.local_competition.is_empty() {
        arrays.set_item("local_competition", outcome.local_competition.into_pyarray(py))?;
    }
    Ok(arrays)
}

/// One field of some elites; the number is the width of a matrix.
enum Column {
    Reals(Vec<f64>),
    RealRows((Vec<f64>, usize)),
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
            _ => 8 * layout.objectives,
        };
        memory::require("a copy of the elites", ranks.len().saturating_mul(row_bytes))?;
        Ok(match name {
            "solution" => Self::RealRows((archive.solutions(ranks), layout.solution_dim)),
            "objective" if layout.objectives > 1 => {
                Self::RealRows((archive.objectives(ranks), layout.objectives))
            }
            "objective" => Self::Reals(archive.objectives(ranks)),
            "measures" => Self::RealRows((archive.measures(ranks), layout.measure_dim)),
            "estimates" => Self::RealRows(archive.estimates(ranks)?),
            "details" => Self::RealRows(archive.details(ranks)?),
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
            Self::RealRows((values, width)) => matrix(py, values, width)?.into_any(),
            Self::ByteRows(values, width) => matrix(py, values, width)?.into_any(),
            Self::Integers(values) => values.into_pyarray(py).into_any(),
            Self::Flags(values) => values.into_pyarray(py).into_any(),
        })
    }
}

/// The parts of a saved archive's rows that make their [`Niche`]s, and the details of noisy ones.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct NicheArrays<'py> {
    index: In<'py, i64>,
    threshold: In<'py>,
    beaten: In<'py, u8>,
    share_of_minimum: In<'py>,
    details: In<'py>,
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
    infeasible: usize,
    offered: usize,
    objective_min_ever: f64,
    threshold_min: Option<f64>,
    adapts_threshold_min: bool,
    extents: Vec<extent::Extent>,
    have_centroids_moved: bool,
    learned_ranges: Vec<[f64; 2]>,
    learned_dims: Vec<usize>,
    summary: Vec<f64>,
}

/// The ranges, which measures are on a log scale, which ranges are learned, and whether it is by cosine.
type ScaleParts<'py> = (In<'py>, Vec<bool>, Vec<bool>, bool);

fn read_scale((ranges, logs, learned, is_cosine): ScaleParts) -> PyResult<Scale> {
    Ok(Scale { ranges: pairs(&ranges)?, logs, learned, is_cosine })
}

/// In the order of Python's `Totals`.
type TotalsTuple = (usize, f64, f64, usize, f64, f64, usize, usize);

/// What each cell keeps.
#[derive(FromPyObject)]
enum CellRule {
    /// The learning rate and the minimum threshold.
    Best(Option<f64>, Option<f64>),
    /// The objectives, the size of a front, whether the function is noisy, and the measures that are labels.
    Group(usize, usize, bool, Vec<usize>),
}

/// Who stays in an archive of neighbours.
#[derive(FromPyObject)]
enum NeighbourRule {
    /// The capacity.
    Dominance(usize),
    /// Whether there is local competition, and the share that is novel.
    Share(bool, f64),
    /// Whether there is local competition, the threshold, and the fields of its decay.
    Threshold(bool, f64, Option<(f64, usize, f64)>),
}

impl From<NeighbourRule> for Contest {
    fn from(rule: NeighbourRule) -> Self {
        let proximity = |competes, admission| Self::Proximity(Proximity { admission, competes });
        match rule {
            NeighbourRule::Dominance(capacity) => Self::Dominance(Dominance { capacity }),
            NeighbourRule::Share(competes, share) => proximity(competes, Admission::Share(share)),
            NeighbourRule::Threshold(competes, threshold, decay) => {
                let decay = decay.map(|(rate, batches, floor)| Decay { rate, batches, floor });
                proximity(competes, Admission::Threshold(threshold, decay))
            }
        }
    }
}

#[pyclass(frozen, module = "qdfast._core")]
pub struct Archive(pub Shared<archive::Archive>);

impl Archive {
    fn wrap(archive: Result<archive::Archive>) -> PyResult<Self> {
        Ok(Self(Shared::new(archive.map_err(to_python)?)))
    }

    fn with_cells(
        (genes, extra_bytes): (usize, usize),
        partition: Result<Partition>,
        rule: CellRule,
    ) -> PyResult<Self> {
        Self::wrap(partition.and_then(|cells| match rule {
            CellRule::Best(learning_rate, minimum) => {
                archive::Archive::with_cells(genes, extra_bytes, cells, Thresholds { learning_rate, minimum })
            }
            CellRule::Group(objectives, front_size, is_noisy, labels) => archive::Archive::with_groups(
                genes,
                extra_bytes,
                cells,
                Keeping { objectives, front_size, is_noisy, labels },
            ),
        }))
    }

    fn solutions<'py>(
        &self,
        py: Python<'py>,
        draw: impl FnOnce(&archive::Archive) -> Result<Vec<f64>> + Send,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (solutions, dim) =
            self.0.with(py, |archive| Ok((draw(archive)?, archive.layout().solution_dim)))?;
        matrix(py, solutions, dim)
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

/// `sizes` is (genes, extra bytes).
#[pymethods]
impl Archive {
    #[staticmethod]
    fn grid(sizes: (usize, usize), dims: Vec<usize>, scale: ScaleParts, rule: CellRule) -> PyResult<Self> {
        Self::with_cells(sizes, Grid::new(&dims, read_scale(scale)?).map(Partition::Grid), rule)
    }

    #[staticmethod]
    fn cvt(
        sizes: (usize, usize),
        centroids: In,
        scale: ScaleParts,
        rule: CellRule,
        follow: Option<usize>,
    ) -> PyResult<Self> {
        Self::with_cells(
            sizes,
            Cvt::new(read(&centroids)?, read_scale(scale)?, follow).map(Partition::Cvt),
            rule,
        )
    }

    #[staticmethod]
    fn voronoi(
        sizes: (usize, usize),
        measure_dim: usize,
        capacity: usize,
        metric: &str,
        scale: Option<ScaleParts>,
        distinct: bool,
    ) -> PyResult<Self> {
        let culling = Culling { capacity, metric: convert::metric(metric, 1.0)?, distinct };
        let scale = scale.map(read_scale).transpose()?;
        Self::wrap(archive::Archive::voronoi(Layout::new(sizes.0, measure_dim, sizes.1), culling, scale))
    }

    #[staticmethod]
    fn neighbours(
        sizes: (usize, usize),
        measure_dim: usize,
        rule: NeighbourRule,
        count: usize,
        scale: Option<ScaleParts>,
    ) -> PyResult<Self> {
        let (layout, scale) =
            (Layout::new(sizes.0, measure_dim, sizes.1), scale.map(read_scale).transpose()?);
        Self::wrap(archive::Archive::with_neighbours(layout, rule.into(), count, scale))
    }

    /// Takes on the rule and the elites of another, which is left with an empty archive.
    fn replace_with(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        let taken = other.0.with(py, |other| other.emptied().map(|empty| std::mem::replace(other, empty)))?;
        self.0.with(py, |archive| {
            *archive = taken;
            Ok(())
        })
    }

    /// The measures on the archive's scale, where each range runs from 0 to 1. `None` if it has no scale.
    fn to_unit<'py>(&self, py: Python<'py>, measures: In) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        let measures = read(&measures)?;
        let scaled = self.0.with(py, |archive| {
            archive.scale().map(|scale| Ok((scale.places(measures)?, scale.dim()))).transpose()
        })?;
        scaled.map(|(places, dim)| matrix(py, places, dim)).transpose()
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.0.peek(py, archive::Archive::len)
    }

    fn kept(&self, py: Python<'_>) -> PyResult<usize> {
        self.0.peek(py, archive::Archive::kept)
    }

    fn totals(&self, py: Python<'_>) -> PyResult<TotalsTuple> {
        let all = self.0.with(py, |archive| Ok(archive.totals()))?;
        Ok((
            all.elites,
            all.objective_sum,
            all.objective_max,
            all.filled,
            all.score,
            all.offset_weight,
            all.failures,
            all.infeasible,
        ))
    }

    fn lowest_ever(&self, py: Python<'_>) -> PyResult<Vec<f64>> {
        self.0.peek(py, archive::Archive::lowest_ever)
    }

    fn best(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        self.0.with(py, |archive| Ok(archive.best()))
    }

    fn past(&self, py: Python<'_>) -> PyResult<PastEntries> {
        self.0.with(py, |archive| Ok(archive.past().into()))
    }

    fn add<'py>(
        &self,
        py: Python<'py>,
        batch: BatchArrays,
        violation: Option<In>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (batch, violation) = (read_batch(&batch)?, read_optional(&violation)?);
        outcome_arrays(py, self.0.with(py, |archive| archive.add_constrained(batch, violation))?)
    }

    fn remap(&self, py: Python<'_>, measures: In) -> PyResult<()> {
        let measures = read(&measures)?;
        self.0.with(py, |archive| archive.remap(measures))
    }

    fn set_extras(&self, py: Python<'_>, extras: In<u8>, row_bytes: usize) -> PyResult<()> {
        let extras = read(&extras)?;
        self.0.with(py, |archive| archive.set_extras(extras, row_bytes))
    }

    fn set_reference(&self, py: Python<'_>, reference: Option<Vec<f64>>) -> PyResult<()> {
        self.0.with(py, |archive| archive.set_reference(reference))
    }

    fn repeats<'py>(&self, py: Python<'py>, count: usize, key: u64) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.solutions(py, |archive| archive.repeats(count, key))
    }

    fn parents<'py>(&self, py: Python<'py>, count: usize, key: u64) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.solutions(py, |archive| archive.parents(count, key))
    }

    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        self.0.with(py, archive::Archive::clear)
    }

    fn restore(
        &self,
        py: Python<'_>,
        batch: BatchArrays,
        elites: usize,
        niches: NicheArrays,
        past: PastEntries,
        centroids: Option<In>,
    ) -> PyResult<()> {
        let (batch, niches) = (read_batch(&batch)?, (niches.read()?, read(&niches.details)?));
        let centroids = centroids.as_ref().map(read).transpose()?;
        self.0.with(py, |archive| archive.restore((batch, elites), niches, past.into(), centroids))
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
