//! The module `qdfast._core`. A binding checks, releases the GIL, calls the core and converts.

mod archive;
mod arm;
mod constraints;
mod convert;
mod density;
mod diversity;
mod genes;
mod gradients;
mod meta;
mod parallel;
mod pareto;
mod random;
mod search;
mod shapes;
mod simd;

#[pyo3::pymodule(gil_used = true)]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        archive::{Archive, note_extents, spread_centroids},
        arm::{arm_evaluate, arm_markers, arm_mean_spread, arm_reach, arm_reached_targets, arm_targets},
        constraints::total_violation,
        density::log_density,
        diversity::pure_diversity,
        genes::Genes,
        gradients::branch,
        meta::{Database, FeatureMap, select_cover},
        parallel::{get_num_threads, set_num_threads},
        pareto::{hypervolume, pareto_front, pareto_standings},
        random::{derive_key, fill_normal},
        search::{Problem, Search, Variation},
        shapes::{keep_solid, rasterize, symmetry, topology},
        simd::limit_instructions,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_VORONOI_POINTS: usize = qdfast_core::archive::MAX_POINTS;
    #[pymodule_export]
    const MAX_NEIGHBOURS: usize = qdfast_core::archive::MAX_NEIGHBOURS;
    #[pymodule_export]
    const MAX_FRONT_SIZE: usize = qdfast_core::archive::MAX_FRONT_SIZE;
    #[pymodule_export]
    const MAX_OBJECTIVES: usize = qdfast_core::pareto::MAX_OBJECTIVES;
    #[pymodule_export]
    const PARENTS_PER_GUIDE: usize = qdfast_core::variation::PARENTS_PER_GUIDE;
    #[pymodule_export]
    const MOST_EVEN_MEASURES: usize = qdfast_core::archive::MOST_EVEN_MEASURES;
    #[pymodule_export]
    const MAX_DIVERSITY_ITEMS: usize = qdfast_core::diversity::MAX_ITEMS;
    #[pymodule_export]
    const MAX_EXACT_DIVERSITY_ITEMS: usize = qdfast_core::diversity::MAX_EXACT_ITEMS;
    #[pymodule_export]
    const MAX_IMAGE_SIDE: usize = qdfast_core::shapes::MAX_SIDE;
    #[pymodule_export]
    const MAX_RESIDUAL_WEIGHT: f64 = qdfast_core::meta::MAX_RESIDUAL_WEIGHT;

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::parallel::become_host();
        Ok(())
    }
}
