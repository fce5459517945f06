//! Pareto fronts of objectives that are all maximised, their crowding, and their hypervolume.

use crate::error::{count_rows, ensure};
use crate::simd::all_finite;
use crate::{Result, memory, parallel};

/// The time for a hypervolume grows steeply with their number.
pub const MAX_OBJECTIVES: usize = 6;

/// Whether `a` is at least as good as `b` in every objective.
pub(crate) fn covers(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(a, b)| a >= b)
}

/// Offers a newcomer to a front of at most `size` members, oldest first. Whoever does not stay goes to `leave`.
///
/// This is MOME's rule with the crowding of Janmohamed et al. 2023, except that a copy is turned away.
pub(crate) fn admit<T>(
    front: &mut Vec<T>,
    newcomer: T,
    size: usize,
    point: impl Fn(&T) -> &[f64],
    mut leave: impl FnMut(T),
) {
    if front.iter().any(|member| covers(point(member), point(&newcomer))) {
        return leave(newcomer);
    }
    front.extract_if(.., |member| covers(point(&newcomer), point(member))).for_each(&mut leave);
    front.push(newcomer);
    if front.len() > size {
        let room = crowding(&front.iter().map(&point).collect::<Vec<_>>(), |_| f64::INFINITY);
        let youngest_first = (0..front.len()).rev();
        leave(front.remove(youngest_first.min_by(|&a, &b| room[a].total_cmp(&room[b])).unwrap_or(0)));
    }
}

/// For each point, the gap between its neighbours as a share of the span, summed over the
/// objectives. `at_end` gives that of a point with one neighbour, from the gap to it.
pub(crate) fn crowding(points: &[&[f64]], at_end: impl Fn(f64) -> f64) -> Vec<f64> {
    let (mut room, last) = (vec![0.0; points.len()], points.len() - 1);
    for objective in 0..points[0].len() {
        // Halved, so that no difference overflows.
        let mut sorted: Vec<_> = points.iter().map(|point| point[objective] / 2.0).zip(0..).collect();
        sorted.sort_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0));
        let span = sorted[last].0 - sorted[0].0;
        for (place, &(_, point)) in sorted.iter().enumerate().filter(|_| span > 0.0) {
            let gap = (sorted[(place + 1).min(last)].0 - sorted[place.saturating_sub(1)].0) / span;
            room[point] += if place == 0 || place == last { at_end(gap) } else { gap };
        }
    }
    room
}

/// For each row, the number of its front within its `group` of rows, from 0, and its crowding distance there.
///
/// This is the order of NSGA-II (Deb et al. 2002). The time is quadratic in the size of a group.
pub fn standings(points: &[f64], objectives: usize, group: usize) -> Result<Vec<[f64; 2]>> {
    let count = count_rows("points", points, objectives)?;
    ensure!(
        group > 0 && count.is_multiple_of(group) && all_finite(points),
        "points must be finite, in whole groups"
    );
    memory::require("the fronts", 16 * count + 128 * group)?;
    let mut standings = vec![[0.0; 2]; count];
    for (points, standings) in points.chunks(group * objectives).zip(standings.chunks_mut(group)) {
        parallel::check_interrupt()?;
        let mut rows: Vec<_> = points.chunks_exact(objectives).zip(0..).collect();
        // In this order, only an earlier row can dominate.
        rows.sort_by(|a, b| b.0.partial_cmp(a.0).unwrap_or(std::cmp::Ordering::Equal));
        let mut fronts: Vec<Vec<(&[f64], usize)>> = Vec::new();
        for row in rows {
            let at = fronts.partition_point(|front| {
                front.iter().any(|rival| rival.0 != row.0 && covers(rival.0, row.0))
            });
            fronts.resize_with(fronts.len().max(at + 1), Vec::new);
            fronts[at].push(row);
        }
        for (number, front) in fronts.iter().enumerate() {
            let room = crowding(&front.iter().map(|row| row.0).collect::<Vec<_>>(), |_| f64::INFINITY);
            front.iter().zip(room).for_each(|(row, room)| standings[row.1] = [number as f64, room]);
        }
    }
    Ok(standings)
}

/// The rows that no other row dominates, in order. Of equal rows, it gives the first.
pub fn front(points: &[f64], objectives: usize) -> Result<Vec<usize>> {
    memory::require("the front", 64 * count_rows("points", points, objectives)?)?;
    ensure!(all_finite(points), "points must be finite");
    let mut rows: Vec<_> = points.chunks_exact(objectives).zip(0..).collect();
    keep_front(&mut rows, |row| row.0, true)?;
    let mut numbers: Vec<usize> = rows.into_iter().map(|row| row.1).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

/// Leaves the front in falling order of its first objective.
fn keep_front<'a, T: Copy>(rows: &mut Vec<T>, point: impl Fn(T) -> &'a [f64], polls: bool) -> Result<()> {
    // In this order, only an earlier row can dominate.
    rows.sort_by(|&a, &b| point(b).partial_cmp(point(a)).unwrap_or(std::cmp::Ordering::Equal));
    let mut kept: usize = 0;
    for at in 0..rows.len() {
        if polls && at % 1024 == 0 {
            parallel::check_interrupt()?;
        }
        let first_rival = if point(rows[at]).len() <= 2 { kept.saturating_sub(1) } else { 0 };
        if !rows[first_rival..kept].iter().rev().any(|&rival| covers(point(rival), point(rows[at]))) {
            rows[kept] = rows[at];
            kept += 1;
        }
    }
    rows.truncate(kept);
    Ok(())
}

/// The volume that the points dominate above the `reference`. A point that does not beat it counts for nothing.
///
/// ```
/// assert_eq!(qdfast_core::pareto::hypervolume(&[1.0, 3.0, 2.0, 2.0, 9.0, -1.0], &[0.0, 0.0])?, 5.0);
/// # Ok::<(), qdfast_core::Error>(())
/// ```
pub fn hypervolume(points: &[f64], reference: &[f64]) -> Result<f64> {
    count_rows("points", points, reference.len())?;
    ensure!(reference.len() <= MAX_OBJECTIVES, "the limit is {MAX_OBJECTIVES} objectives");
    ensure!(all_finite(points) && all_finite(reference), "the points and the reference must be finite");
    memory::require("the hypervolume", 16 * (reference.len() + 2) * points.len())?;
    volume_above(points.chunks_exact(reference.len()), reference, true)
}

/// It can fail only if it `polls` for an interruption.
pub(crate) fn volume_above<'a>(
    points: impl Iterator<Item = &'a [f64]>,
    reference: &[f64],
    polls: bool,
) -> Result<f64> {
    let above = points.filter(|point| point.iter().zip(reference).all(|(value, floor)| value > floor));
    let corners = above.flat_map(|point| point.iter().zip(reference).map(|(value, floor)| value - floor));
    union_of_boxes(&corners.collect::<Vec<_>>(), reference.len(), polls)
}

/// Each box reaches from the origin to its corner, and adds what the boxes before it leave of it (While,
/// Bradstreet and Barone 2012).
fn union_of_boxes(corners: &[f64], dim: usize, polls: bool) -> Result<f64> {
    let mut front: Vec<_> = corners.chunks_exact(dim).collect();
    keep_front(&mut front, |corner| corner, polls && dim > 2)?;
    let (mut volume, mut overlaps) = (0.0, Vec::new());
    for (at, corner) in front.iter().enumerate() {
        let base = &corner[1..];
        let covered = if at == 0 {
            0.0
        } else if dim == 2 {
            front[at - 1][1]
        } else {
            if polls {
                parallel::check_interrupt()?;
            }
            overlaps.clear();
            overlaps.extend(
                front[..at].iter().flat_map(|other| other[1..].iter().zip(base).map(|(a, b)| a.min(*b))),
            );
            union_of_boxes(&overlaps, dim - 1, polls)?
        };
        volume += corner[0] * (base.iter().product::<f64>() - covered);
    }
    Ok(volume)
}
