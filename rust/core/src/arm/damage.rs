//! Where a damaged arm reaches: the meta-fitness and the damage test.

use fearless_simd::{mask64x8, prelude::*};

use super::kinematics::{Chain, Genes, JOINTS, RADIUS, load_genes};
use super::{CHUNK, write_rows};
use crate::error::{check_size, count_rows, ensure};
use crate::simd::{LANES, Lanes, clip, count_from, load, splat, store, vectorized};
use crate::{Result, memory, parallel};

/// Targets are the lattice points (i, j) with j <= -1 and i^2 + j^2 < RINGS^2, in steps of RADIUS / RINGS.
const RINGS: i32 = 15;
const SPACING: f64 = RADIUS / RINGS as f64;

#[derive(Clone, Copy)]
pub enum Fault {
    /// The gene is held at this value.
    Stuck(f64),
    /// This is added to the gene, which is then clipped.
    Offset(f64),
}

#[derive(Clone, Copy)]
pub struct Damage {
    joint: usize,
    fault: Fault,
}

impl Damage {
    pub fn new(joint: usize, fault: Fault) -> Result<Self> {
        ensure!(joint < JOINTS, "joint must be below {JOINTS}, got {joint}");
        Ok(Self { joint, fault })
    }

    /// The grippers' x and y, and which poses stay clear of the wall.
    #[inline(always)]
    fn grippers<S: Simd>(self, simd: S, mut genes: Genes<S>) -> (Lanes<S>, Lanes<S>, mask64x8<S>) {
        let gene = genes[self.joint];
        let damaged = match self.fault {
            Fault::Stuck(value) => splat(simd, value),
            Fault::Offset(offset) => clip(gene + offset, 0.0, 1.0),
        };
        genes[self.joint] = gene.is_nan().select(gene, damaged);
        let chain = Chain::new(simd, &genes);
        (chain.x[JOINTS], chain.y[JOINTS], chain.clear)
    }
}

/// The (x, y) of each gripper under a damage, or NaN for a pose that hits the wall.
pub fn reach(solutions: &[f64], damage: Damage) -> Result<Vec<f64>> {
    let mut out = memory::filled("the positions", 0.0, 2 * count_rows("solutions", solutions, JOINTS)?)?;
    let tasks = solutions.chunks(CHUNK * JOINTS).zip(out.chunks_mut(2 * CHUNK));
    parallel::for_each(tasks, solutions.len(), |(solutions, out)| {
        vectorized!(simd => for (group, poses) in solutions.chunks(LANES * JOINTS).enumerate() {
            let (x, y, clear) = damage.grippers(simd, load_genes(simd, poses));
            let nowhere = splat(simd, f64::NAN);
            write_rows(&[clear.select(x, nowhere), clear.select(y, nowhere)], out, group);
        });
    })?;
    Ok(out)
}

/// The summed distance over pairs of grippers, averaged over the damages: the paper's meta-fitness.
pub fn mean_spread(solutions: &[f64], damages: &[Damage]) -> Result<f64> {
    let count = count_rows("solutions", solutions, JOINTS)?;
    ensure!(count <= 100_000, "the spread of {count} poses is over the limit of 100000");
    let mut spreads = vec![0.0; damages.len()];
    let nanos = damages.len() * count * (8 + count / 8);
    parallel::for_each(damages.iter().zip(&mut spreads), nanos, |(&damage, spread)| {
        *spread = vectorized!(simd => summed_distance(simd, solutions, damage));
    })?;
    Ok(spreads.iter().sum::<f64>() / damages.len() as f64)
}

#[inline(always)]
fn summed_distance<S: Simd>(simd: S, solutions: &[f64], damage: Damage) -> f64 {
    let poses = solutions.len() / JOINTS;
    let (mut xs, mut ys, mut count) = (vec![0.0; poses + LANES], vec![0.0; poses + LANES], 0);
    for (group, genes) in solutions.chunks(LANES * JOINTS).enumerate() {
        let (x, y, clear) = damage.grippers(simd, load_genes(simd, genes));
        let clear = clear & count_from(simd, group * LANES).simd_lt(poses as f64);
        store(x.compress(clear), &mut xs, count);
        store(y.compress(clear), &mut ys, count);
        count += clear.to_bitmask().count_ones() as usize;
    }
    let zero = splat(simd, 0.0);
    let mut total = zero;
    for pose in 1..count {
        for at in (0..pose).step_by(LANES) {
            let (dx, dy) = (load(simd, &xs, at) - xs[pose], load(simd, &ys, at) - ys[pose]);
            total += count_from(simd, at).simd_lt(pose as f64).select((dx * dx + dy * dy).sqrt(), zero);
        }
    }
    total.reduce_sum()
}

/// Each row of targets, from the top: its j, and the largest |i| in it.
fn target_rows() -> impl Iterator<Item = (i32, i32)> {
    (1..RINGS).map(|depth| (-depth, (RINGS * RINGS - 1 - depth * depth).isqrt()))
}

/// The (x, y) of the 334 targets.
pub fn targets() -> Vec<f64> {
    let lattice = target_rows().flat_map(|(j, half)| (-half..=half).flat_map(move |i| [i, j]));
    lattice.map(|steps| f64::from(steps) * SPACING).collect()
}

/// Writes, for each pose and damage, the target nearest to the gripper, or -1 if the pose hits the wall.
pub fn reached_targets(solutions: &[f64], damages: &[Damage], out: &mut [i32]) -> Result<()> {
    const POSES: usize = 8 * LANES;
    let width = damages.len();
    ensure!(width > 0, "there must be a damage");
    check_size("targets", out, count_rows("solutions", solutions, JOINTS)?, width)?;
    let rows: Vec<_> = target_rows().map(|(j, half)| (f64::from(j), f64::from(half))).collect();
    let nanos = out.len() * 10;
    parallel::for_each(
        solutions.chunks(POSES * JOINTS).zip(out.chunks_mut(POSES * width)),
        nanos,
        |(solutions, out)| {
            vectorized!(simd => for (poses, out) in solutions.chunks(LANES * JOINTS).zip(out.chunks_mut(LANES * width)) {
                let genes = load_genes(simd, poses);
                for (column, damage) in damages.iter().enumerate() {
                    let (x, y, clear) = damage.grippers(simd, genes);
                    let target = clear.select(nearest_target(&rows, x / SPACING, y / SPACING), splat(simd, -1.0));
                    for (row, target) in out.chunks_exact_mut(width).zip(target.to_array()) {
                        row[column] = target as i32;
                    }
                }
            });
        },
    )
}

/// Rounds within each row of targets, and takes the best row.
#[inline(always)]
fn nearest_target<S: Simd>(rows: &[(f64, f64)], i: Lanes<S>, j: Lanes<S>) -> Lanes<S> {
    let (mut least, mut target, mut first) = (splat(i.token(), f64::INFINITY), i, 0.0);
    let rounded = i.round_ties_even();
    for &(row, half) in rows {
        let column = clip(rounded, -half, half);
        let square = (i - column) * (i - column) + (j - row) * (j - row);
        target = square.simd_lt(least).select(column + (first + half), target);
        least = least.min(square);
        first += 2.0 * half + 1.0;
    }
    target
}
