//! Voronoi-Elites (Hagg et al. 2021): while over capacity, the worse of the closest pair goes.
//!
//! Points stand in order of age, and each knows only its nearest *younger* point. Every pair then has one
//! owner, the tie rules become "lowest index", and a run of identical points is a chain instead of a star.
//! When a partner is removed, its distance stays as a lower bound and is measured again only if it ever
//! becomes the least.

use std::borrow::Cow;

use fearless_simd::prelude::*;

use super::adaptation::scale_for;
use super::elites::{Batch, Elites, row};
use super::{Offer, Outcome, Scale, Status};
use crate::error::{count_rows, ensure};
use crate::points::{Metric, Points, TILE, first_least, least, retain};
use crate::simd::{LANES, count_from, load, splat, store, vectorized};
use crate::{Result, memory, parallel};

/// The most elites, and the most rows in one batch.
pub const MAX_POINTS: usize = 1_000_000;
/// Stands for a partner that was removed.
const GONE: f64 = -1.0;

/// Who competes with whom in a Voronoi archive.
#[derive(Clone, Copy)]
pub struct Culling {
    pub capacity: usize,
    pub metric: Metric,
    /// Whether the worse of two equal points goes even while there is room.
    pub distinct: bool,
}

impl Culling {
    /// The published rule.
    pub fn new(capacity: usize, metric: Metric) -> Self {
        Self { capacity, metric, distinct: false }
    }
}

#[derive(Clone)]
pub(super) struct Voronoi {
    pub culling: Culling,
    pub scale: Option<Scale>,
    /// The slot of each point, oldest first.
    pub slots: Vec<usize>,
    dim: usize,
    points: Points,
    // These three are padded to whole tiles. Partners are floats to share lanes with the gaps.
    objective: Vec<f64>,
    gap: Vec<f64>,
    partner: Vec<f64>,
}

/// Each elite's gap and partner before a batch came.
struct Pairs {
    gap: Vec<f64>,
    partner: Vec<f64>,
}

impl Voronoi {
    pub fn new(dim: usize, culling: Culling, scale: Option<Scale>) -> Self {
        let (points, objective, gap, partner) =
            (Points::new(culling.metric, dim), Vec::new(), Vec::new(), Vec::new());
        Self { culling, scale, slots: Vec::new(), dim, points, objective, gap, partner }
    }

    /// The same rule on another scale, holding the elites in these `slots`, oldest first.
    pub fn holding(&self, elites: &Elites, slots: Vec<usize>, scale: Option<Scale>) -> Result<Self> {
        ensure!(slots.len() <= self.culling.capacity, "the saved elites do not fit their archive");
        let mut holding = Self::new(self.dim, self.culling, scale);
        if !slots.is_empty() {
            holding.require_memory(slots.len(), &elites.rows.measures, true)?;
            let measures = slots.iter().flat_map(|&slot| row(&elites.rows.measures, self.dim, slot)).copied();
            let objective: Vec<_> = slots.iter().map(|&slot| elites.rows.objective[slot]).collect();
            holding.insert(
                measures.collect(),
                &objective,
                self.points.nanos(slots.len() * slots.len() / 2),
            )?;
        }
        Ok(Self { slots, ..holding })
    }

    pub fn add(&mut self, elites: &mut Elites, offer: &Offer, outcome: &mut Outcome) -> Result<()> {
        let (batch, rows) = (offer.batch, offer.rows);
        ensure!(rows.len() <= MAX_POINTS, "a batch of {} is over the limit of {MAX_POINTS}", rows.len());
        if let Some(scale) = scale_for(self.scale.as_ref(), elites, offer)? {
            let mut rescaled = self.holding(elites, self.slots.clone(), Some(scale))?;
            return rescaled.compete(elites, batch, rows, outcome).map(|()| *self = rescaled);
        }
        self.compete(elites, batch, rows, outcome)
    }

    fn compete(
        &mut self,
        elites: &mut Elites,
        batch: Batch,
        rows: &[usize],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let old = self.slots.len();
        let nanos = self.points.nanos(rows.len() * (old + rows.len() / 2));
        let long = nanos > parallel::PATIENT_NANOS;
        elites.reserve(rows.len().min(self.culling.capacity - old))?;
        self.require_memory(old + rows.len(), batch.measures, long)?;
        // Only a long call can be interrupted, and beside it a copy is cheap.
        let before = long.then(|| self.clone());
        let earlier = Pairs { gap: self.gap[..old].to_vec(), partner: self.partner[..old].to_vec() };
        let objective: Vec<_> = rows.iter().map(|&index| batch.objective[index]).collect();
        let culled = self
            .insert(batch.measures_of(rows, self.dim), &objective, nanos)
            .and_then(|novelty| Ok((novelty, vectorized!(simd => self.cull(simd, &earlier, long))?)));
        let (novelty, floor) = culled.inspect_err(|_| *self = before.unwrap_or_else(|| self.clone()))?;

        let largest = novelty.iter().copied().filter(|sum| sum.is_finite()).fold(0.0, f64::max);
        let mut free: Vec<_> =
            (0..old).filter(|&point| floor[point] > 0.0).map(|point| self.slots[point]).collect();
        for (new, &index) in rows.iter().enumerate() {
            outcome.value[index] = self.points.distance(novelty[new].min(largest));
            self.slots.push(0);
            if floor[old + new] == 0.0 {
                outcome.status[index] = Status::New as i32;
                self.slots[old + new] = free.pop().unwrap_or(elites.len());
                elites.put(self.slots[old + new], batch, index);
            }
        }
        if self.slots.len() > elites.len() {
            self.close_ranks(&floor);
        }
        Ok(())
    }

    /// The age rank of the elite nearest to each row, or -1 in an empty archive.
    pub fn nearest(&mut self, measures: &[f64]) -> Result<Vec<i64>> {
        let mut ranks = memory::filled("a batch", -1, count_rows("measures", measures, self.dim)?)?;
        self.require_memory(self.slots.len(), measures, false)?;
        let scaled = self.scale(measures.into());
        let queries = self.points.encode(&scaled);
        let (points, count) = (&self.points, self.slots.len());
        let nanos = points.nanos(ranks.len() * count);
        let tasks = queries.chunks_exact(points.width()).zip(&mut ranks).filter(|_| count > 0);
        parallel::fold(
            tasks,
            nanos,
            || vec![0.0; count.next_multiple_of(TILE)],
            |sums, (query, rank)| {
                points.sums_into(query, 0, sums);
                sums[count..].fill(f64::INFINITY);
                *rank = vectorized!(simd => first_least(simd, sums)).1 as i64;
            },
        )?;
        Ok(ranks)
    }

    /// For measuring a batch among `count` points, beside a copy of them if the call may be undone.
    fn require_memory(&self, count: usize, measures: &[f64], is_copied: bool) -> Result<()> {
        let points = self.points.peak_bytes(count, measures) + 128 * count;
        let batch = 16 * measures.len() + 8 * LANES * measures.len() / self.dim;
        memory::require("the distances", points * (1 + usize::from(is_copied)) + batch)
    }

    fn scale<'a>(&self, measures: Cow<'a, [f64]>) -> Cow<'a, [f64]> {
        match &self.scale {
            Some(scale) => scale.to_unit(&measures).into(),
            None => measures,
        }
    }

    /// Appends the rows, and returns the sum from each to the nearest better elite.
    fn insert(&mut self, measures: Cow<[f64]>, objective: &[f64], nanos: usize) -> Result<Vec<f64>> {
        let (measures, count) = (self.scale(measures), objective.len());
        let queries = self.points.encode(&measures);
        let old = self.points.len();
        self.points.extend(&queries);
        let padded = self.points.len().next_multiple_of(TILE);
        for (column, filler) in
            [(&mut self.objective, f64::MIN), (&mut self.gap, f64::INFINITY), (&mut self.partner, GONE)]
        {
            column.truncate(old);
            column.resize(padded, filler);
        }
        let arrivals = Arrivals { points: &self.points, queries: &queries, objective, first: old };
        // Threads on neighbouring tiles would fight over the cache lines between them.
        const SPAN: usize = 16 * TILE;
        let spans =
            self.gap.chunks_mut(SPAN).zip(self.partner.chunks_mut(SPAN)).zip(self.objective.chunks(SPAN));
        let found = parallel::fold(
            spans.enumerate(),
            nanos,
            || vec![f64::INFINITY; count * LANES],
            |novelty, (span, ((gap, partner), rivals))| {
                vectorized!(simd => for at in (0..gap.len()).step_by(TILE) {
                    arrivals.meet(simd, span * SPAN + at, &mut gap[at..], &mut partner[at..], &rivals[at..], novelty);
                });
            },
        )?;
        // Written only now: the rows of one batch do not count against each other's novelty.
        self.objective[old..old + count].copy_from_slice(objective);
        Ok((0..count)
            .map(|new| {
                found.iter().fold(f64::INFINITY, |least, sums| {
                    row(sums, LANES, new).iter().fold(least, |a, &b| if b < a { b } else { a })
                })
            })
            .collect())
    }

    /// Returns 0 for each survivor and infinity for the rest: a floor under any distance to that point.
    #[inline(always)]
    fn cull<S: Simd>(&mut self, simd: S, earlier: &Pairs, interruptible: bool) -> Result<Vec<f64>> {
        let (count, old) = (self.points.len(), earlier.gap.len());
        let mut floor = vec![f64::INFINITY; self.gap.len()];
        floor[..count].fill(0.0);
        let Culling { capacity, distinct, .. } = self.culling;
        // Equal points go even below capacity, but never so many that a slot would be left empty.
        let (mut alive, fewest) = (count, if distinct { old } else { capacity });
        let mut tile_gaps = vec![f64::INFINITY; (floor.len() / TILE).next_multiple_of(LANES)];
        for (tile_gap, gaps) in tile_gaps.iter_mut().zip(self.gap.as_chunks::<TILE>().0) {
            *tile_gap = least(simd, gaps);
        }
        let mut query = Vec::new();
        while alive > fewest {
            let (gap, tile) = first_least(simd, &tile_gaps);
            if alive <= capacity && gap > 0.0 {
                break;
            }
            let older = tile * TILE + first_least(simd, row(&self.gap, TILE, tile)).1;
            let younger = self.partner[older] as usize;
            if self.partner[older] != GONE && floor[younger] == 0.0 {
                let loser = if self.objective[older] < self.objective[younger] { older } else { younger };
                (floor[loser], self.gap[loser]) = (f64::INFINITY, f64::INFINITY);
                alive -= 1;
            }
            // A survivor has now lost its partner, and would be the next to come up.
            if floor[older] == 0.0 {
                if interruptible {
                    parallel::check_interrupt()?;
                }
                // Most newcomers go at once. Whoever lost one need only be measured against the others.
                let (from, best) = match older < old && younger >= old {
                    true => (old, (earlier.gap[older], earlier.partner[older])),
                    false => (older + 1, (f64::INFINITY, GONE)),
                };
                self.points.read(older, &mut query);
                let found = self.nearest_from(simd, &query, from, &floor);
                (self.gap[older], self.partner[older]) = if found.0 < best.0 { found } else { best };
            }
            for tile in [tile, younger / TILE] {
                tile_gaps[tile] = least(simd, row(&self.gap, TILE, tile));
            }
        }
        Ok(floor)
    }

    /// The sum to the first nearest survivor from point `from` on, and its number.
    #[inline(always)]
    fn nearest_from<S: Simd>(&self, simd: S, query: &[f64], from: usize, floor: &[f64]) -> (f64, f64) {
        let far = splat(simd, f64::INFINITY);
        let (mut gaps, mut partners) = (far, far);
        for start in (from / TILE * TILE..floor.len()).step_by(TILE) {
            for (vector, sum) in self.points.sums(simd, query, start).into_iter().enumerate() {
                let at = start + vector * LANES;
                let (sum, numbers) = (sum.max(load(simd, floor, at)), count_from(simd, at));
                let closer = sum.simd_lt(gaps) & numbers.simd_ge(from as f64);
                (gaps, partners) = (closer.select(sum, gaps), closer.select(numbers, partners));
            }
        }
        let gap = gaps.reduce_min();
        (gap, gaps.simd_eq(gap).select(partners, far).reduce_min())
    }

    /// Drops the removed points and renumbers the rest.
    fn close_ranks(&mut self, floor: &[f64]) {
        let count = self.slots.len();
        let mut keep = vec![0u8; count.div_ceil(LANES)];
        // Shifted by one, so that `GONE` has an entry too.
        let (mut renumbered, mut kept) = (vec![GONE; count + 1], 0);
        for point in 0..count {
            let alive = floor[point] == 0.0;
            keep[point / LANES] |= u8::from(alive) << (point % LANES);
            renumbered[point + 1] = std::hint::select_unpredictable(alive, kept as f64, GONE);
            self.slots[kept as usize] = self.slots[point];
            kept += i32::from(alive);
        }
        self.slots.truncate(kept as usize);
        self.partner[..count]
            .iter_mut()
            .for_each(|partner| *partner = renumbered[(*partner as i32 + 1) as usize]);
        self.points.retain(&keep);
        for column in [&mut self.objective, &mut self.gap, &mut self.partner] {
            retain(column, &keep);
        }
    }
}

/// The points of one batch, numbered from `first`.
struct Arrivals<'a> {
    points: &'a Points,
    queries: &'a [f64],
    objective: &'a [f64],
    first: usize,
}

impl Arrivals<'_> {
    /// Measures every arrival against the tile at `start`. `novelty` has a vector for each of them.
    #[inline(always)]
    fn meet<S: Simd>(
        &self,
        simd: S,
        start: usize,
        gap: &mut [f64],
        partner: &mut [f64],
        rivals: &[f64],
        novelty: &mut [f64],
    ) {
        let far = splat(simd, f64::INFINITY);
        let (gap, partner, rivals) = (&mut gap[..TILE], &mut partner[..TILE], &rivals[..TILE]);
        let queries = self.queries.chunks_exact(self.points.width()).enumerate();
        for (new, query) in queries.skip(start.saturating_sub(self.first)) {
            let number = splat(simd, (self.first + new) as f64);
            let mut to_better = load(simd, novelty, new * LANES);
            for (vector, sum) in self.points.sums(simd, query, start).into_iter().enumerate() {
                let at = vector * LANES;
                let closer = sum.simd_lt(load(simd, gap, at)) & count_from(simd, start + at).simd_lt(number);
                store(closer.select(sum, load(simd, gap, at)), gap, at);
                store(closer.select(number, load(simd, partner, at)), partner, at);
                to_better =
                    to_better.min(load(simd, rivals, at).simd_gt(self.objective[new]).select(sum, far));
            }
            store(to_better, novelty, new * LANES);
        }
    }
}
