use numpy::PyArray2;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qdfast_core::arm::Arm;
use qdfast_core::benchmarks::{Benchmark, Landscape};
use qdfast_core::trials::Trials;
use qdfast_core::variation::{self, Operator, Parents};
use qdfast_core::{memory, search};

use crate::archive::{Archive, BatchArrays, outcome_arrays, read_batch};
use crate::convert::{In, Out, matrix, pairs, read, read_optional, to_python, unknown, write};
use crate::genes::Genes;
use crate::parallel::{PATIENCE, Shared, released};

#[pyclass(frozen, module = "qdfast._core")]
pub struct Problem(Box<dyn search::Problem>);

#[pymethods]
impl Problem {
    #[new]
    fn new(name: &str, dim: usize) -> PyResult<Self> {
        Ok(Self(match name {
            "sphere" => Box::new(Benchmark { landscape: Landscape::Sphere, dim }),
            "rastrigin" => Box::new(Benchmark { landscape: Landscape::Rastrigin, dim }),
            "position" => Box::new(Arm::Position),
            "polar" => Box::new(Arm::Polar),
            "joint_pair_angle" => Box::new(Arm::JointPairAngle),
            "angle_sum" => Box::new(Arm::AngleSum),
            "features" => Box::new(Arm::AllFeatures),
            _ => return Err(unknown("problem", name)),
        }))
    }

    /// The genes and the measures.
    fn sizes(&self) -> (usize, usize) {
        (self.0.solution_dim(), self.0.measure_dim())
    }

    fn evaluate(&self, py: Python<'_>, solutions: In, mut objective: Out, mut measures: Out) -> PyResult<()> {
        let (solutions, objective, measures) =
            (read(&solutions)?, write(&mut objective)?, write(&mut measures)?);
        released(py, || self.0.evaluate(solutions, objective, measures))
    }
}

#[pyclass(frozen, module = "qdfast._core")]
pub struct Variation(variation::Variation);

impl Variation {
    fn new(operator: Operator, batch_size: usize, bounds: &In) -> PyResult<Self> {
        variation::Variation::new(operator, batch_size, &pairs(bounds)?).map(Self).map_err(to_python)
    }
}

#[pymethods]
impl Variation {
    #[staticmethod]
    fn gaussian(batch_size: usize, bounds: In, sigma: In) -> PyResult<Self> {
        Self::new(Operator::Gaussian { sigma: read(&sigma)?.to_vec() }, batch_size, &bounds)
    }

    #[staticmethod]
    fn iso_line(batch_size: usize, bounds: In, iso_sigma: In, line_sigma: f64) -> PyResult<Self> {
        Self::new(
            Operator::IsoLine { iso_sigma: read(&iso_sigma)?.to_vec(), line_sigma },
            batch_size,
            &bounds,
        )
    }

    #[staticmethod]
    fn lattice(batch_size: usize, bounds: In, steps: f64, rate: f64) -> PyResult<Self> {
        Self::new(Operator::Lattice { steps, rate }, batch_size, &bounds)
    }

    fn on(&self, genes: &Genes) -> PyResult<Self> {
        self.0.clone().on(genes.0.clone()).map(Self).map_err(to_python)
    }

    fn snap(&self, py: Python<'_>, mut solutions: Out) -> PyResult<()> {
        let solutions = write(&mut solutions)?;
        released(py, || {
            self.0.snap(solutions);
            Ok(())
        })
    }

    /// Writes the children of these parents.
    fn emit(&self, py: Python<'_>, parents: In, key: u64, mut children: Out) -> PyResult<()> {
        let (parents, children) = (read(&parents)?, write(&mut children)?);
        released(py, || self.0.emit(Parents::Listed(parents), key, children))
    }
}

#[pyclass(frozen, module = "qdfast._core")]
pub struct Search(Shared<search::Search>);

impl Search {
    fn with_archive<T: Send>(
        &self,
        py: Python<'_>,
        archive: &Archive,
        call: impl FnOnce(&mut search::Search, &mut qdfast_core::archive::Archive) -> qdfast_core::Result<T>
        + Send,
    ) -> PyResult<T> {
        self.0.with(py, |search| archive.0.lock(|archive| call(search, archive)))
    }
}

#[pymethods]
impl Search {
    #[new]
    fn new(
        seed: u64,
        variations: Vec<Option<Bound<Variation>>>,
        x0: Option<In>,
        history: In,
    ) -> PyResult<Self> {
        let variations =
            variations.iter().map(|variation| Some(variation.as_ref()?.get().0.clone())).collect();
        let (x0, history) = (x0.as_ref().map(read).transpose()?.map(<[f64]>::to_vec), read(&history)?);
        memory::require("the history", size_of_val(history)).map_err(to_python)?;
        let history = history.as_chunks().0.to_vec();
        Ok(Self(Shared::new(search::Search { seed, variations, x0, history, ..Default::default() })))
    }

    fn generation(&self, py: Python<'_>) -> PyResult<usize> {
        self.0.peek(py, |search| search.history.len())
    }

    fn key(&self, py: Python<'_>, batch: u64, user: u64) -> PyResult<u64> {
        self.0.peek(py, |search| search.key(batch, user))
    }

    /// The records from generation `start` on.
    fn history<'py>(&self, py: Python<'py>, start: usize) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let records = self.0.with(py, |search| {
            let records = search.history.get(start..).unwrap_or_default();
            memory::require("the history", size_of_val(records)).map(|()| records.concat())
        })?;
        matrix(py, records, size_of::<search::Record>() / size_of::<f64>())
    }

    fn ask<'py>(
        &self,
        py: Python<'py>,
        archive: &Archive,
        guides: Option<&Archive>,
        batch: u64,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (solutions, dim) = self.with_archive(py, archive, |search, archive| {
            let solutions = match guides {
                Some(guides) => guides.0.lock(|guides| search.ask(archive, Some(guides), batch)),
                None => search.ask(archive, None, batch),
            };
            Ok((solutions?, archive.layout().solution_dim))
        })?;
        matrix(py, solutions, dim)
    }

    fn tell<'py>(
        &self,
        py: Python<'py>,
        archive: &Archive,
        batch: BatchArrays,
        violation: Option<In>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (batch, violation) = (read_batch(&batch)?, read_optional(&violation)?);
        outcome_arrays(
            py,
            self.with_archive(py, archive, |search, archive| search.tell(archive, batch, violation))?,
        )
    }

    fn record(
        &self,
        py: Python<'_>,
        batch: BatchArrays,
        counts: [usize; 2],
        standing: search::Standing,
    ) -> PyResult<()> {
        let batch = read_batch(&batch)?;
        self.0.with(py, |search| search.record(batch, counts, standing))
    }

    fn limit_trials(&self, py: Python<'_>, most_bytes: usize) -> PyResult<()> {
        self.0.with(py, |search| {
            search.trials.most_bytes = most_bytes;
            Ok(())
        })
    }

    /// The rows of the trials, and the bytes in each of their columns.
    fn trial_sizes(&self, py: Python<'_>) -> PyResult<(usize, [usize; 4])> {
        self.0.peek(py, |search| (search.trials.rows, search.trials.sizes()))
    }

    fn read_trials(&self, py: Python<'_>, column: usize, mut out: Out<u8>) -> PyResult<()> {
        let out = write(&mut out)?;
        self.0.with(py, |search| {
            search.trials.read(column, out);
            Ok(())
        })
    }

    /// Replaces the trials with this batch of so many rows, whatever its size.
    fn set_trials(&self, py: Python<'_>, batch: BatchArrays, rows: usize) -> PyResult<()> {
        let batch = read_batch(&batch)?;
        self.0.with(py, |search| {
            search.trials = Trials::of(batch, rows, search.trials.most_bytes)?;
            Ok(())
        })
    }

    /// Runs up to `generations`, and returns in time for Python to see Ctrl-C.
    fn run(&self, py: Python<'_>, archive: &Archive, problem: &Problem, generations: usize) -> PyResult<()> {
        self.with_archive(py, archive, |search, archive| {
            search.run(archive, &*problem.0, generations, PATIENCE)
        })
    }
}
