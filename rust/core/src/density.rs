//! A Gaussian kernel density estimate.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;

use crate::error::{count_rows, ensure};
use crate::math::power_of_two;
use crate::points::{Metric, Points, TILE, least};
use crate::simd::{LANES, all_finite, load, splat, vectorized};
use crate::{Result, memory, parallel};

/// For each query, the logarithm of the mean of exp(-d^2 / 2) over its distances d to the points.
///
/// The nearest point's term is taken out first, so far queries still differ from each other.
///
/// ```
/// assert_eq!(qdfast_core::density::log_density(&[0.0], &[0.0, 100.0], 1)?, [0.0, -5000.0]);
/// # Ok::<(), qdfast_core::Error>(())
/// ```
pub fn log_density(points: &[f64], queries: &[f64], dim: usize) -> Result<Vec<f64>> {
    let (count, asked) = (count_rows("points", points, dim)?, count_rows("queries", queries, dim)?);
    ensure!(count > 0 && all_finite(points) && all_finite(queries), "a density needs points, all finite");
    memory::require("the density", 8 * (count + 2 * TILE) * (dim + parallel::threads()))?;
    let (points, mut out) =
        (Points::from_reals(Metric::Euclidean, dim, points), memory::filled("a batch", 0.0, asked)?);
    let estimate = |sums: &mut Vec<f64>, (query, out): (&[f64], &mut f64)| {
        points.sums_into(query, 0, sums);
        sums[count..].fill(f64::INFINITY);
        let (nearest, total) = vectorized!(simd => {
            let (nearest, mut total) = (least(simd, sums), splat(simd, 0.0));
            for lanes in sums.as_chunks::<LANES>().0 {
                total += power_of_two((load(simd, lanes, 0) - nearest) * (-LOG2_E / 2.0));
            }
            (nearest, total.as_slice().iter().sum::<f64>())
        });
        *out = libm::log(total / count as f64) - nearest / 2.0;
    };
    let nanos = points.nanos(asked * count) + asked * count;
    parallel::fold(
        queries.chunks_exact(dim).zip(&mut out),
        nanos,
        || vec![0.0; count.next_multiple_of(TILE)],
        estimate,
    )?;
    Ok(out)
}
