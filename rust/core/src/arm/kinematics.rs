//! Forward kinematics of eight poses at a time.

use fearless_simd::{mask64x8, prelude::*};

use crate::math::sin_cos_pi;
use crate::simd::{LANES, Lanes, load, splat, transpose};

pub const JOINTS: usize = 8;
/// The radius of the half disc that the arm works in, in metres.
pub const RADIUS: f64 = 0.62;
const LINKS: [f64; JOINTS] = [0.041, 0.0775, 0.0775, 0.0775, 0.0775, 0.0775, 0.0775, 0.115];
/// How far along its link each of the markers M0 to M7 sits.
const MARKS: [f64; JOINTS] = [0.001, 0.0375, 0.0375, 0.0375, 0.0375, 0.0375, 0.0375, 0.0375];
const SHOULDER_Y: f64 = 0.001;
const WALL_Y: f64 = 0.01;
/// 359 degrees, in half turns.
const MAX_TURN: f64 = 359.0 / 180.0;

pub(super) type Genes<S> = [Lanes<S>; JOINTS];

/// Up to eight poses, one to a lane.
#[inline(always)]
pub(super) fn load_genes<S: Simd>(simd: S, poses: &[f64]) -> Genes<S> {
    let mut rows = [splat(simd, 0.5); LANES];
    for (row, pose) in rows.iter_mut().zip(poses.as_chunks::<JOINTS>().0) {
        *row = load(simd, pose, 0);
    }
    transpose(rows)
}

pub(super) struct Chain<S: Simd> {
    /// The markers M0 to M8; the last is the gripper.
    pub x: [Lanes<S>; JOINTS + 1],
    pub y: [Lanes<S>; JOINTS + 1],
    /// Every gene is in [0, 1] and no marker is in the wall.
    pub clear: mask64x8<S>,
    /// Clear, and no link has made a full turn.
    pub valid: mask64x8<S>,
}

impl<S: Simd> Chain<S> {
    #[inline(always)]
    pub fn new(simd: S, genes: &Genes<S>) -> Self {
        let zero = splat(simd, 0.0);
        let (mut x, mut y) = ([zero; JOINTS + 1], [zero; JOINTS + 1]);
        let (mut pivot_x, mut pivot_y) = (zero, splat(simd, SHOULDER_Y));
        let (mut turn, mut widest_turn, mut highest) = (zero, zero, zero);
        let mut in_range = mask64x8::splat(simd, true);
        for joint in 0..JOINTS {
            in_range &= genes[joint].simd_ge(0.0) & genes[joint].simd_le(1.0);
            turn += genes[joint] - 0.5;
            widest_turn = widest_turn.max(turn.abs());
            let (sine, cosine) = sin_cos_pi(turn);
            (x[joint], y[joint]) = (pivot_x + sine * MARKS[joint], pivot_y - cosine * MARKS[joint]);
            (pivot_x, pivot_y) = (pivot_x + sine * LINKS[joint], pivot_y - cosine * LINKS[joint]);
            // M0 is never high enough to matter.
            highest = highest.max(y[joint]);
        }
        (x[JOINTS], y[JOINTS]) = (pivot_x, pivot_y);
        let clear = in_range & highest.max(pivot_y).simd_le(WALL_Y);
        Self { x, y, clear, valid: clear & widest_turn.simd_le(MAX_TURN) }
    }
}
