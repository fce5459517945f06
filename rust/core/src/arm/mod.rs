//! The eight-joint arm of Bossens and Tarapore 2021.

mod damage;
mod kinematics;

use std::f64::consts::{FRAC_1_PI, TAU};
use std::ops::Range;

use fearless_simd::prelude::*;

pub use damage::{Damage, Fault, mean_spread, reach, reached_targets, targets};
pub use kinematics::{JOINTS, RADIUS};

use crate::error::{check_size, count_rows};
use crate::math::atan2;
use crate::search::Problem;
use crate::simd::{LANES, Lanes, clip, splat, vectorized};
use crate::{Result, memory, parallel};
use kinematics::{Chain, Genes, load_genes};

pub const FEATURES: usize = 14;
/// Poses in one parallel task.
const CHUNK: usize = 512;

/// The arm as a problem whose measures are some of the base features.
#[derive(Clone, Copy, PartialEq)]
pub enum Arm {
    Position,
    Polar,
    JointPairAngle,
    AngleSum,
    AllFeatures,
}

impl Arm {
    fn features(self) -> Range<usize> {
        match self {
            Self::Position => 0..2,
            Self::Polar => 2..4,
            Self::JointPairAngle => 4..8,
            Self::AngleSum => 8..FEATURES,
            Self::AllFeatures => 0..FEATURES,
        }
    }

    /// Like [`Problem::evaluate`], and also writes each gripper's (x, y) unless `position` is empty.
    pub fn describe(
        self,
        solutions: &[f64],
        objective: &mut [f64],
        measures: &mut [f64],
        position: &mut [f64],
    ) -> Result<()> {
        let (count, width) = (objective.len(), self.measure_dim());
        check_size("solutions", solutions, count, JOINTS)?;
        check_size("measures", measures, count, width)?;
        check_size("position", position, count, if position.is_empty() { 0 } else { 2 })?;
        let positions = position.chunks_mut(2 * CHUNK).chain(std::iter::repeat_with(Default::default));
        let outputs = objective.chunks_mut(CHUNK).zip(measures.chunks_mut(CHUNK * width)).zip(positions);
        let tasks = solutions.chunks(CHUNK * JOINTS).zip(outputs);
        parallel::for_each(tasks, count * (6 + width), |(solutions, ((objective, measures), position))| {
            vectorized!(simd => for (group, poses) in solutions.chunks(LANES * JOINTS).enumerate() {
                let genes = load_genes(simd, poses);
                let chain = Chain::new(simd, &genes);
                let score = chain.valid.select(-variance(&genes), splat(simd, f64::NAN));
                write_rows(&[score], objective, group);
                write_rows(&self.base_features(simd, &genes, &chain)[self.features()], measures, group);
                if !position.is_empty() {
                    write_rows(&[chain.x[JOINTS], chain.y[JOINTS]], position, group);
                }
            });
        })
    }

    /// Works out only the features that this space uses.
    #[inline(always)]
    fn base_features<S: Simd>(self, simd: S, genes: &Genes<S>, chain: &Chain<S>) -> [Lanes<S>; FEATURES] {
        let mut features = [splat(simd, 0.0); FEATURES];
        let uses = |space| self == space || self == Self::AllFeatures;
        let (x, y) = (chain.x[JOINTS], chain.y[JOINTS]);
        (features[0], features[1]) = ((x + RADIUS) / (2.0 * RADIUS), -y / RADIUS);
        if uses(Self::Polar) {
            let angle = atan2(y, x);
            features[2] = (x * x + y * y).sqrt() / RADIUS;
            features[3] = angle.simd_le(0.1).select(angle + TAU, angle) * FRAC_1_PI - 1.0;
        }
        if uses(Self::JointPairAngle) {
            for pair in 0..4 {
                let (from, to) = (2 * pair, 2 * pair + 2);
                let angle = atan2(chain.y[to] - chain.y[from], chain.x[to] - chain.x[from]);
                features[4 + pair] = angle.simd_lt(-0.1).select(angle + TAU, angle) / TAU;
            }
        }
        if uses(Self::AngleSum) {
            for first in 0..6 {
                features[8 + first] = (genes[first] + genes[first + 1] + genes[first + 2]) / 3.0;
            }
        }
        for feature in &mut features[self.features()] {
            // A NaN would be clipped differently on each instruction set.
            *feature = feature.is_nan().select(*feature, clip(*feature, 0.0, 1.0));
        }
        features
    }
}

impl Problem for Arm {
    fn solution_dim(&self) -> usize {
        JOINTS
    }

    fn measure_dim(&self) -> usize {
        self.features().len()
    }

    fn evaluate(&self, solutions: &[f64], objective: &mut [f64], measures: &mut [f64]) -> Result<()> {
        self.describe(solutions, objective, measures, &mut [])
    }
}

/// The (x, y) of the markers M0 to M8 of each pose.
pub fn markers(solutions: &[f64]) -> Result<Vec<f64>> {
    let mut out =
        memory::filled("the markers", 0.0, count_rows("solutions", solutions, JOINTS)? * 2 * (JOINTS + 1))?;
    vectorized!(simd => for (group, poses) in solutions.chunks(LANES * JOINTS).enumerate() {
        let chain = Chain::new(simd, &load_genes(simd, poses));
        let columns: Vec<_> = chain.x.into_iter().zip(chain.y).flat_map(<[_; 2]>::from).collect();
        write_rows(&columns, &mut out, group);
    });
    Ok(out)
}

#[inline(always)]
fn variance<S: Simd>(genes: &Genes<S>) -> Lanes<S> {
    let mut total = genes[0];
    for &gene in &genes[1..] {
        total += gene;
    }
    let (mean, mut squares) = (total / JOINTS as f64, splat(total.token(), 0.0));
    for &gene in genes {
        squares += (gene - mean) * (gene - mean);
    }
    squares / JOINTS as f64
}

/// Writes the lanes of `columns` as the rows of one group of poses, as far as `out` goes.
#[inline(always)]
fn write_rows<S: Simd>(columns: &[Lanes<S>], out: &mut [f64], group: usize) {
    let width = columns.len();
    let out = &mut out[group * LANES * width..];
    match (columns, out.get_mut(..LANES * width)) {
        ([only], Some(out)) => only.store_slice(out),
        ([first, second], Some(out)) => {
            let (low, high) = first.interleave(*second);
            low.store_slice(&mut out[..LANES]);
            high.store_slice(&mut out[LANES..]);
        }
        _ => {
            for (lane, row) in out.chunks_exact_mut(width).take(LANES).enumerate() {
                row.iter_mut().zip(columns).for_each(|(value, column)| *value = column[lane]);
            }
        }
    }
}
