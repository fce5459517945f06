use pyo3::prelude::*;
use qdfast_core::genes::{self, Kind, Variable};

use crate::convert::{Out, to_python, unknown, write};
use crate::parallel::released;

/// Each method changes its rows in place.
#[pyclass(frozen, module = "qdfast._core")]
pub struct Genes(pub genes::Genes);

#[pymethods]
impl Genes {
    /// Takes each variable's kind, whether it is on a log scale, and its range.
    #[new]
    fn new(variables: Vec<(String, bool, [f64; 2])>) -> PyResult<Self> {
        let variable = |(kind, is_log, range): (String, bool, [f64; 2])| {
            let kind = match kind.as_str() {
                "real" => Kind::Real,
                "integer" => Kind::Integer,
                "choice" => Kind::Choice,
                _ => return Err(unknown("kind of variable", &kind)),
            };
            Ok(Variable { kind, is_log, range })
        };
        let variables = variables.into_iter().map(variable).collect::<PyResult<_>>()?;
        genes::Genes::new(variables).map(Self).map_err(to_python)
    }

    fn encode(&self, py: Python<'_>, mut rows: Out) -> PyResult<()> {
        let rows = write(&mut rows)?;
        released(py, || self.0.encode(rows))
    }

    fn decode(&self, py: Python<'_>, mut rows: Out) -> PyResult<()> {
        let rows = write(&mut rows)?;
        released(py, || self.0.decode(rows))
    }

    fn snap(&self, py: Python<'_>, mut rows: Out) -> PyResult<()> {
        let rows = write(&mut rows)?;
        released(py, || self.0.snap(rows))
    }
}
