//! Pure diversity (Wang, Jin and Yao 2017; Eq. 4 of Hagg et al. 2021).

use fearless_simd::prelude::*;

use crate::error::ensure;
use crate::points::{Points, TILE, first_least};
use crate::simd::{LANES, load, store, vectorized};
use crate::{Result, memory, parallel};

pub const MAX_ITEMS: usize = 200_000;
pub const MAX_EXACT_ITEMS: usize = 20;
/// Up to this many items every distance is kept (about 64 MB). Above it a row is measured again if needed.
const MAX_REMEMBERED: usize = 4096;

/// The score of the published linking procedure, in quadratic time.
///
/// Each group of that procedure has one active item, so a pair inside a group never has two. An item that
/// is picked therefore stays the farthest while it discards pairs, and ends by linking to the nearest item
/// outside its group. Until it is picked, the only pairs that it has lost are links made straight to it.
///
/// ```
/// use qdfast_core::{diversity::pure_diversity, points::{Metric, Points}};
/// let line = Points::from_reals(Metric::Euclidean, 1, &[0.0, 1.0, 4.0]);
/// assert_eq!(pure_diversity(&line), Ok(4.0));
/// ```
pub fn pure_diversity(points: &Points) -> Result<f64> {
    let count = points.len();
    ensure!(count <= MAX_ITEMS, "pure diversity of {count} items is over the limit of {MAX_ITEMS}");
    let (mut table, nearest) = Table::new(points)?;
    // Negated, so that the least is the farthest; infinity marks an inactive item.
    let mut urgency: Vec<_> = nearest.iter().map(|sum| -sum).collect();
    urgency[count..].fill(f64::INFINITY);
    let mut linked_to_me = vec![Vec::new(); count];
    let mut group: Vec<_> = (0..count).collect();
    let mut members: Vec<_> = (0..count).map(|item| vec![item]).collect();
    let mut score = 0.0;
    for _ in 1..count {
        if count > MAX_REMEMBERED {
            parallel::check_interrupt()?;
        }
        let (_, item) = vectorized!(simd => first_least(simd, &urgency));
        let (sum, partner) = table.nearest(item, &members[group[item]])?;
        score += points.distance(sum);
        urgency[item] = f64::INFINITY;
        linked_to_me[partner].push(item);
        if urgency[partner] == -sum {
            urgency[partner] = -table.nearest(partner, &linked_to_me[partner])?.0;
        }
        let mut groups = [group[item], group[partner]];
        groups.sort_by_key(|&group| members[group].len());
        let moved = std::mem::take(&mut members[groups[0]]);
        moved.iter().for_each(|&member| group[member] = groups[1]);
        members[groups[1]].extend(moved);
    }
    Ok(score)
}

/// Eq. 4 itself, by dynamic programming over subsets.
pub fn exact_pure_diversity(points: &Points) -> Result<f64> {
    let count = points.len();
    ensure!(
        count <= MAX_EXACT_ITEMS,
        "exact pure diversity of {count} items is over the limit of {MAX_EXACT_ITEMS}"
    );
    let (mut table, _) = Table::new(points)?;
    let mut by_distance = Vec::new();
    for item in 0..count {
        table.fill_row(item)?;
        let others = (0..count).filter(|&other| other != item);
        let mut row: Vec<_> = others.map(|other| (points.distance(table.row[other]), other)).collect();
        row.sort_by(|a, b| a.0.total_cmp(&b.0));
        by_distance.push(row);
    }
    let mut best = memory::filled("the subsets", 0.0, 1 << count)?;
    for set in 1..best.len() {
        let gains = (0..count).filter(|item| set >> item & 1 == 1).filter_map(|item| {
            let (distance, _) = by_distance[item].iter().find(|(_, other)| set >> other & 1 == 1)?;
            Some(best[set ^ 1 << item] + distance)
        });
        best[set] = gains.fold(0.0, f64::max);
    }
    Ok(best[best.len() - 1])
}

/// Hands out rows of the distance matrix.
struct Table<'a> {
    points: &'a Points,
    /// Strip `s` has a tile of sums to the points of tile `s` for each item from that tile on.
    strips: Vec<Vec<f64>>,
    row: Vec<f64>,
}

impl<'a> Table<'a> {
    /// Measures each pair once, and also returns each item's sum to its nearest.
    fn new(points: &'a Points) -> Result<(Self, Vec<f64>)> {
        let count = points.len();
        let remembered = if count <= MAX_REMEMBERED { 4 * count * (count + TILE) } else { 0 };
        memory::require("the distances", remembered + count * (256 + 8 * parallel::threads()))?;
        let far = vec![f64::INFINITY; count.next_multiple_of(TILE)];
        let mut strips = vec![Vec::new(); far.len() / TILE];
        let found = parallel::fold(
            strips.iter_mut().enumerate(),
            points.nanos(count * count / 2),
            || far.clone(),
            |nearest, (tile, strip)| vectorized!(simd => measure_strip(simd, points, tile * TILE, strip, nearest)),
        )?;
        let nearest =
            (0..far.len()).map(|item| found.iter().fold(f64::INFINITY, |least, sums| least.min(sums[item])));
        let nearest = nearest.collect();
        Ok((Self { points, strips, row: far }, nearest))
    }

    fn fill_row(&mut self, item: usize) -> Result<()> {
        let count = self.points.len();
        if count <= MAX_REMEMBERED {
            let own = item / TILE;
            for (tile, out) in self.row.as_chunks_mut::<TILE>().0.iter_mut().enumerate().take(own) {
                out.copy_from_slice(&self.strips[tile][(item - tile * TILE) * TILE..][..TILE]);
            }
            for (out, sums) in self.row[own * TILE..].iter_mut().zip(self.strips[own].as_chunks::<TILE>().0) {
                *out = sums[item % TILE];
            }
        } else {
            const SPAN: usize = 32 * TILE;
            let mut query = Vec::new();
            self.points.read(item, &mut query);
            // Twice the usual cost: one query alone waits on memory.
            parallel::for_each(
                self.row.chunks_mut(SPAN).enumerate(),
                self.points.nanos(2 * count),
                |(span, out)| {
                    self.points.sums_into(&query, span * SPAN, out);
                },
            )?;
        }
        self.row[count..].fill(f64::INFINITY);
        Ok(())
    }

    fn nearest(&mut self, item: usize, excluded: &[usize]) -> Result<(f64, usize)> {
        self.fill_row(item)?;
        self.row[item] = f64::INFINITY;
        excluded.iter().for_each(|&other| self.row[other] = f64::INFINITY);
        Ok(vectorized!(simd => first_least(simd, &self.row)))
    }
}

#[inline(always)]
fn measure_strip<S: Simd>(simd: S, points: &Points, start: usize, strip: &mut Vec<f64>, nearest: &mut [f64]) {
    let count = points.len();
    let remember = count <= MAX_REMEMBERED;
    strip.reserve_exact(if remember { (count - start) * TILE } else { 0 });
    let (mut query, mut row) = (Vec::new(), [0.0; TILE]);
    for item in start..count {
        points.read(item, &mut query);
        for (vector, sum) in points.sums(simd, &query, start).into_iter().enumerate() {
            store(sum, &mut row, vector * LANES);
        }
        if remember {
            strip.extend_from_slice(&row);
        }
        row[(item - start).min(TILE)..].fill(f64::INFINITY);
        let mut least = load(simd, &row, 0);
        for at in (0..TILE).step_by(LANES) {
            least = least.min(load(simd, &row, at));
            store(load(simd, nearest, start + at).min(load(simd, &row, at)), nearest, start + at);
        }
        nearest[item] = nearest[item].min(least.reduce_min());
    }
}
