use pyo3::prelude::*;
use qdfast_core::simd::{Ceiling, level, set_ceiling};

use crate::convert::unknown;

/// Returns the instruction set now in use.
#[pyfunction]
pub fn limit_instructions(ceiling: &str) -> PyResult<String> {
    set_ceiling(match ceiling {
        "baseline" => Ceiling::Baseline,
        "avx2" => Ceiling::Avx2,
        "best" => Ceiling::Best,
        _ => return Err(unknown("instruction set", ceiling)),
    });
    Ok(format!("{:?}", level()).chars().take_while(|&letter| letter != '(').collect())
}
