//! Maps from base features to measures. Each kind is a small stack of dense layers in float32.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;

use super::{BLOCK, Line, narrow};
use crate::error::{check_size, count_rows, ensure};
use crate::math::logistic_base_two;
use crate::simd::vectorized;
use crate::{Result, memory, parallel};

/// The gain of the nonlinear map's logistic units (the paper's alpha_s).
const GAIN: f64 = 30.0;
/// Units and vectors worked on at once: eight sums stay in registers even under AVX2.
const UNITS: usize = 2;
const VECTORS: usize = 4;
/// Keeps every sum of a residual map finite in float32.
pub const MAX_RESIDUAL_WEIGHT: f64 = 1e9;

#[derive(Clone, Copy)]
pub enum Kind {
    /// Genes in [0, 1]: a matrix whose rows are normalised, then [0.2, 0.8] stretched to [0, 1].
    Linear,
    /// Genes in [0, 1]: each measure is the feature with the largest gene in its row.
    Selection,
    /// Genes in [-1, 1]: W1, B1, W2, B2 of a logistic network, each bias a single number.
    Nonlinear { hidden: usize },
    /// Two layers whose outputs are clipped to [0, 1]. The second takes the features and then the hidden
    /// units. Each unit has a row of weights that ends in its bias.
    Residual { hidden: usize },
}

#[derive(Clone)]
struct Layer {
    /// For each group of units: their biases, then their weights input by input.
    weights: Vec<[f32; UNITS]>,
    inputs: usize,
    /// Otherwise the output is clipped to [0, 1].
    logistic: bool,
}

impl Layer {
    fn new(matrix: &[f64], inputs: usize, bias: f64, scale: f64, logistic: bool) -> Self {
        let mut weights = Vec::new();
        for rows in matrix.chunks(UNITS * inputs) {
            weights.push([(bias * scale) as f32; UNITS]);
            let weight = |unit: usize, input| {
                rows.get(unit * inputs + input).map_or(0.0, |weight| (weight * scale) as f32)
            };
            weights.extend((0..inputs).map(|input| std::array::from_fn(|unit| weight(unit, input))));
        }
        Self { weights, inputs, logistic }
    }

    /// `genes` holds a row for each unit: its weights and then its bias.
    fn clipped(genes: &[f64], inputs: usize) -> Self {
        let mut weights = Vec::new();
        for rows in genes.chunks(UNITS * (inputs + 1)) {
            let gene =
                |unit: usize, column| rows.get(unit * (inputs + 1) + column).map_or(0.0, |&gene| gene as f32);
            let columns = std::iter::once(inputs).chain(0..inputs);
            weights.extend(columns.map(|column| std::array::from_fn(|unit| gene(unit, column))));
        }
        Self { weights, inputs, logistic: false }
    }

    /// `genes` holds the matrix and then the bias, all within +-1, so the logistic's input is within +-GAIN.
    fn logistic(genes: &[f64], inputs: usize) -> Self {
        let (matrix, bias) = genes.split_at(genes.len() - 1);
        Self::new(matrix, inputs, bias[0], -LOG2_E * GAIN / (inputs + 1) as f64, true)
    }

    fn outputs(&self) -> usize {
        self.weights.len() / (self.inputs + 1) * UNITS
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, inputs: &[Line], outputs: &mut [Line]) {
        let lanes = S::f32s::LEN;
        for (weights, outputs) in
            self.weights.chunks_exact(self.inputs + 1).zip(outputs.as_chunks_mut::<UNITS>().0)
        {
            for start in (0..BLOCK).step_by(VECTORS * lanes) {
                let mut sums = [[S::f32s::splat(simd, 0.0); VECTORS]; UNITS];
                for unit in 0..UNITS {
                    sums[unit] = [S::f32s::splat(simd, weights[0][unit]); VECTORS];
                }
                for (weights, line) in weights[1..].iter().zip(inputs) {
                    for vector in 0..VECTORS {
                        let input = S::f32s::from_slice(simd, &line.0[start + vector * lanes..][..lanes]);
                        for (sums, &weight) in sums.iter_mut().zip(weights) {
                            sums[vector] += input * weight;
                        }
                    }
                }
                for (sums, line) in sums.into_iter().zip(&mut *outputs) {
                    for (vector, sum) in sums.into_iter().enumerate() {
                        let output =
                            if self.logistic { logistic_base_two::<S>(sum) } else { sum.max(0.0).min(1.0) };
                        output.store_slice(&mut line.0[start + vector * lanes..][..lanes]);
                    }
                }
            }
        }
    }
}

/// ```
/// use qdfast_core::meta::{FeatureMap, Kind};
/// let second = FeatureMap::new(Kind::Selection, 3, 1, &[0.2, 0.9, 0.9]).unwrap();
/// assert_eq!(second.measures(&[0.0, 0.25, 1.0]).unwrap(), [0.25]);
/// ```
#[derive(Clone)]
pub struct FeatureMap {
    layers: Vec<Layer>,
    /// Whether the second layer takes the features too.
    is_residual: bool,
    pub feature_dim: usize,
    pub measure_dim: usize,
}

impl FeatureMap {
    /// Matrices stand row by row in `genotype`.
    pub fn new(kind: Kind, feature_dim: usize, measure_dim: usize, genotype: &[f64]) -> Result<Self> {
        ensure!(feature_dim > 0 && measure_dim > 0, "a feature map needs a feature and a measure");
        let (lowest, highest) = match kind {
            Kind::Linear | Kind::Selection => (0.0, 1.0),
            Kind::Nonlinear { .. } => (-1.0, 1.0),
            Kind::Residual { .. } => (-MAX_RESIDUAL_WEIGHT, MAX_RESIDUAL_WEIGHT),
        };
        ensure!(
            genotype.iter().all(|gene| (lowest..=highest).contains(gene)),
            "genotype must lie in [{lowest}, {highest}]"
        );
        let by_row = |change: fn(&[f64]) -> Vec<f64>| {
            check_size("genotype", genotype, measure_dim, feature_dim)?;
            Ok(genotype.chunks_exact(feature_dim).flat_map(change).collect::<Vec<_>>())
        };
        let layers = match kind {
            Kind::Linear => vec![Layer::new(&by_row(normalised)?, feature_dim, -0.2, 1.0 / 0.6, false)],
            Kind::Selection => vec![Layer::new(&by_row(one_hot)?, feature_dim, 0.0, 1.0, false)],
            Kind::Nonlinear { hidden } => {
                ensure!(hidden > 0, "a nonlinear map needs a hidden unit");
                check_size("genotype", genotype, 1, hidden * (feature_dim + measure_dim) + 2)?;
                let (first, second) = genotype.split_at(hidden * feature_dim + 1);
                vec![Layer::logistic(first, feature_dim), Layer::logistic(second, hidden)]
            }
            Kind::Residual { hidden } => {
                ensure!(hidden > 0, "a residual map needs a hidden unit");
                let (first_genes, inputs) = (hidden * (feature_dim + 1), feature_dim + hidden);
                check_size("genotype", genotype, 1, first_genes + measure_dim * (inputs + 1))?;
                let (first, second) = genotype.split_at(first_genes);
                vec![Layer::clipped(first, feature_dim), Layer::clipped(second, inputs)]
            }
        };
        Ok(Self { layers, is_residual: matches!(kind, Kind::Residual { .. }), feature_dim, measure_dim })
    }

    /// The rough time to map this many entries.
    pub(super) fn nanos(&self, entries: usize) -> usize {
        entries * (1 + self.layers.iter().map(|layer| layer.weights.len()).sum::<usize>() / 32)
    }

    /// Maps one block, and returns its measures from within `scratch`.
    #[inline(always)]
    pub(super) fn apply<'a, S: Simd>(
        &self,
        simd: S,
        features: &'a [Line],
        scratch: &'a mut Vec<Line>,
    ) -> &'a [Line] {
        let copied = if self.is_residual { features.len() } else { 0 };
        let needed = copied + self.layers.iter().map(Layer::outputs).sum::<usize>();
        scratch.resize(scratch.len().max(needed), Line::ZERO);
        scratch[..copied].copy_from_slice(&features[..copied]);
        let (mut start, mut end) = (0, copied);
        for (depth, layer) in self.layers.iter().enumerate() {
            let (below, rest) = scratch.split_at_mut(end);
            let inputs = if depth == 0 { features } else { below };
            layer.apply(simd, inputs, &mut rest[..layer.outputs()]);
            (start, end) = (end, end + layer.outputs());
        }
        &scratch[start..start + self.measure_dim]
    }

    /// The measures of rows of features, which are clipped to [0, 1]. A row that is not finite gives NaN.
    pub fn measures(&self, features: &[f64]) -> Result<Vec<f64>> {
        let (inputs, outputs) = (self.feature_dim, self.measure_dim);
        let count = count_rows("features", features, inputs)?;
        let mut measures = memory::filled("the measures", 0.0, count * outputs)?;
        parallel::fold(
            features.chunks(BLOCK * inputs).zip(measures.chunks_mut(BLOCK * outputs)),
            self.nanos(count) + features.len(),
            || (vec![Line::ZERO; inputs], Vec::new()),
            |(block, scratch), (rows, out)| {
                vectorized!(simd => {
                    let mut finite = [true; BLOCK];
                    for (lane, row) in rows.chunks_exact(inputs).enumerate() {
                        finite[lane] = crate::simd::all_finite(row);
                        block.iter_mut().zip(row).for_each(|(line, &feature)| line.0[lane] = narrow(feature));
                    }
                    let mapped = self.apply(simd, block, scratch);
                    for (lane, row) in out.chunks_exact_mut(outputs).enumerate() {
                        for (measure, line) in row.iter_mut().zip(mapped) {
                            *measure = if finite[lane] { line.0[lane].into() } else { f64::NAN };
                        }
                    }
                });
            },
        )?;
        Ok(measures)
    }
}

fn normalised(row: &[f64]) -> Vec<f64> {
    let sum: f64 = row.iter().sum();
    row.iter().map(|gene| if sum > 0.0 { gene / sum } else { 0.0 }).collect()
}

fn one_hot(row: &[f64]) -> Vec<f64> {
    let largest = (0..row.len()).fold(0, |best, index| if row[index] > row[best] { index } else { best });
    (0..row.len()).map(|index| f64::from(index == largest)).collect()
}
