//! Branches from solutions along their gradients (Fontaine and Nikolaidis 2021).

use crate::archive::row;
use crate::error::{check_size, count_rows, ensure};
use crate::math::length;
use crate::normal::Ziggurat;
use crate::simd::{all_finite, vectorized};
use crate::{Result, memory, parallel, random};

pub struct Branching<'a> {
    pub bounds: &'a [[f64; 2]],
    /// The size of a step in each gene. One of 0 holds its gene still.
    pub units: &'a [f64],
    /// Whether each gradient gets a length of 1, in those units. If not, it is only multiplied by them.
    pub normalises: bool,
    /// The gradients of each solution.
    pub directions: usize,
}

impl Branching<'_> {
    /// Writes each solution plus its `jacobians` weighted by each of its rows of `weights`, within the bounds.
    ///
    /// An entry that is not finite counts as 0. A gradient with no length to normalise gives way to a random one.
    pub fn branch(
        &self,
        (solutions, jacobians): (&[f64], &[f64]),
        weights: &[f64],
        key: u64,
        children: &mut [f64],
    ) -> Result<()> {
        let (dim, directions) = (self.units.len(), self.directions);
        let (count, rows) =
            (count_rows("solutions", solutions, dim)?, count_rows("weights", weights, directions)?);
        ensure!(rows > 0 && count > 0 && rows.is_multiple_of(count), "each solution needs as many children");
        check_size("bounds", self.bounds, dim, 1)?;
        check_size("jacobians", jacobians, count, directions * dim)?;
        check_size("children", children, rows, dim)?;
        memory::require("the gradients", 8 * dim * (2 + directions * parallel::threads()))?;
        let (lows, highs): (Vec<_>, Vec<_>) = self.bounds.iter().map(|&[low, high]| (low, high)).unzip();
        let each = rows / count;
        let branch = |steps: &mut Vec<f64>, (parent, children): (usize, &mut [f64])| {
            vectorized!(_ => {
                for (step, at) in steps.chunks_exact_mut(dim).zip(parent * directions..) {
                    self.step_along(row(jacobians, dim, at), (key, at), step);
                }
                for (child, at) in children.chunks_exact_mut(dim).zip(parent * each..) {
                    child.copy_from_slice(row(solutions, dim, parent));
                    for (step, &weight) in steps.chunks_exact(dim).zip(row(weights, directions, at)) {
                        child.iter_mut().zip(step).for_each(|(gene, step)| *gene += weight * step);
                    }
                    for (gene, (&low, &high)) in child.iter_mut().zip(lows.iter().zip(&highs)) {
                        *gene = gene.max(low).min(high);
                    }
                }
            });
        };
        let nanos = (jacobians.len() + children.len() * directions) / 4;
        parallel::fold(
            children.chunks_mut(each * dim).enumerate(),
            nanos,
            || vec![0.0; directions * dim],
            branch,
        )
        .map(drop)
    }

    #[inline(always)]
    fn step_along(&self, gradient: &[f64], (key, number): (u64, usize), step: &mut [f64]) {
        step.iter_mut()
            .zip(gradient.iter().zip(self.units))
            .for_each(|(out, (slope, unit))| *out = slope * unit);
        if !all_finite(step) {
            step.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = 0.0);
        }
        if !self.normalises {
            return;
        }
        if step.iter().all(|&value| value == 0.0) {
            let (mut stream, normal) = (random::stream(key, number), Ziggurat::get());
            for (out, &unit) in step.iter_mut().zip(self.units) {
                *out = normal.draw(&mut stream) * f64::from(unit > 0.0);
            }
        }
        let inverse = (1.0 / length(step)).min(f64::MAX);
        step.iter_mut().zip(self.units).for_each(|(value, unit)| *value = *value * inverse * unit);
    }
}
