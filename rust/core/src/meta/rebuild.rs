//! Builds maps from the database: most of a meta-evolution run's time.

use fearless_simd::prelude::*;

use super::{BLOCK, Database, Entries, FeatureMap, Line};
use crate::error::ensure;
use crate::simd::vectorized;
use crate::{Result, memory, parallel};

/// Each thread keeps a dense table a map.
pub const MAX_CELLS: usize = 1 << 22;
/// Entries in one parallel task.
const SPAN: usize = 64 * BLOCK;

/// The best objective of each cell, and the slot that has it.
#[derive(Clone)]
struct Leaders {
    objective: Vec<f64>,
    slot: Vec<u32>,
}

/// For each map, the best entry in every cell of a grid of `dims` over the unit cube, in cell order.
///
/// One pass serves all the maps. On equal objectives the lowest slot wins.
pub fn rebuild(database: &Database, maps: &[FeatureMap], dims: &[usize]) -> Result<Vec<Entries>> {
    let cells = dims.iter().fold(1usize, |cells, &dim| cells.saturating_mul(dim));
    ensure!(
        (1..=MAX_CELLS).contains(&cells),
        "dims {dims:?} must give from 1 cell to the limit of {MAX_CELLS}"
    );
    ensure!(
        maps.iter().all(|map| map.feature_dim == database.feature_dim && map.measure_dim == dims.len()),
        "each feature map must take {} features to {} measures",
        database.feature_dim,
        dims.len()
    );
    let tables = 12 * cells * (parallel::threads() + 1);
    let winners = 2 * cells.min(database.len()) * database.layout().row_bytes();
    memory::require("the maps", maps.len() * (tables + winners))?;
    let lines = database.feature_dim;
    let spans = database.objective.chunks(SPAN).zip(database.features.chunks(SPAN / BLOCK * lines));
    let nobody = || Leaders { objective: vec![f64::NEG_INFINITY; cells], slot: vec![0; cells] };
    let found = parallel::fold(
        spans.enumerate(),
        maps.iter().map(|map| map.nanos(database.slots())).sum(),
        || (vec![nobody(); maps.len()], Vec::new()),
        |(leaders, scratch), (span, (objective, features))| {
            // Block by block, so that memory delivers the next while every map works on this one.
            vectorized!(simd => for (block, (objective, features)) in objective.chunks(BLOCK).zip(features.chunks_exact(lines)).enumerate() {
                let ahead = database.features.get((span * SPAN / BLOCK + block + 2) * lines..).unwrap_or_default();
                let mut shares = ahead[..lines.min(ahead.len())].chunks(lines.div_ceil(maps.len().max(1)));
                for (map, leaders) in maps.iter().zip(&mut *leaders) {
                    shares.next().unwrap_or_default().iter().for_each(Line::prefetch);
                    let cells = find_cells(simd, map.apply(simd, features, scratch), dims);
                    leaders.challenge(&cells, objective, span * SPAN + block * BLOCK);
                }
            });
        },
    )?;
    let mut winners: Vec<_> = maps.iter().map(|_| Entries::default()).collect();
    let nanos = maps.len() * cells.min(database.len()) * 20;
    parallel::for_each(winners.iter_mut().enumerate(), nanos, |(map, winners)| {
        let winner = |cell: usize| {
            let claims =
                found.iter().map(|(leaders, _)| (leaders[map].objective[cell], leaders[map].slot[cell]));
            let best = claims.reduce(|a, b| if b.0 > a.0 || (b.0 == a.0 && b.1 < a.1) { b } else { a })?;
            best.0.is_finite().then_some(best.1 as usize)
        };
        *winners = database.entries((0..cells).filter_map(winner));
    })?;
    Ok(winners)
}

impl Leaders {
    /// A thread meets slots in rising order, so a strict comparison keeps the lowest of equals.
    #[inline(always)]
    fn challenge(&mut self, cells: &[i32; BLOCK], objective: &[f64], first_slot: usize) {
        let (leaders, slots) = (self.objective.as_mut_slice(), self.slot.as_mut_slice());
        for (lane, (&cell, &objective)) in cells.iter().zip(objective).enumerate() {
            let leader = &mut leaders[cell as u32 as usize];
            if objective > *leader {
                *leader = objective;
                slots[cell as u32 as usize] = (first_slot + lane) as u32;
            }
        }
    }
}

/// The cells that [`crate::archive::Grid`] gives to measures in [0, 1].
#[inline(always)]
fn find_cells<S: Simd>(simd: S, measures: &[Line], dims: &[usize]) -> [i32; BLOCK] {
    let lanes = S::f32s::LEN;
    let mut cells = [0; BLOCK];
    for start in (0..BLOCK).step_by(lanes) {
        let mut index = S::f32s::splat(simd, 0.0);
        for (line, &dim) in measures.iter().zip(dims) {
            let (measure, count) =
                (S::f32s::from_slice(simd, &line.0[start..start + lanes]), dim as u32 as f32);
            // The product must not round up to the next cell: it is exact in float64, or for a power of two.
            let cell = if dim.is_power_of_two() {
                (measure * count).floor()
            } else {
                let (low, high) = measure.widen();
                (low * f64::from(count)).floor().narrow((high * f64::from(count)).floor())
            };
            index = index * count + cell.min(count - 1.0);
        }
        index.to_int::<S::i32s>().store_slice(&mut cells[start..start + lanes]);
    }
    cells
}
