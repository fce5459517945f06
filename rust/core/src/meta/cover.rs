//! Greedy choice of a repertoire that reaches many targets under many conditions.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use crate::archive::row;
use crate::error::{check_size, ensure};
use crate::{Result, memory, parallel};

const MAX_PAIRS: usize = 1 << 27;

#[derive(PartialEq)]
struct Gain(f64);

impl Eq for Gain {}

impl Ord for Gain {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Gain {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Picks up to `size` rows, each time the one with the largest gain, the first on a tie.
///
/// `reached` gives the target of each row under each condition, negative for none. A row's gain is its
/// `bonus` plus the worth of its (condition, target) pairs: 1 at first, and `decay` times as much each time
/// that pair is reached. Rows whose bonus is not finite are left out.
///
/// ```
/// let picked = qdfast_core::meta::select_cover(&[0, 0, 1], 1, &[0.2, 0.1, 0.0], 2, 0.4);
/// assert_eq!(picked, Ok(vec![0, 2]));
/// ```
pub fn select_cover(
    reached: &[i32],
    conditions: usize,
    bonus: &[f64],
    size: usize,
    decay: f64,
) -> Result<Vec<i64>> {
    check_size("targets", reached, bonus.len(), conditions)?;
    ensure!((0.0..=1.0).contains(&decay), "decay must be in [0, 1]");
    // Column 0 of each condition stands for "no target" and is worth nothing.
    let columns = reached.iter().max().map_or(0, |&target| target.max(0) as usize) + 2;
    ensure!(
        columns.saturating_mul(conditions) <= MAX_PAIRS,
        "conditions x targets is over the limit of {MAX_PAIRS}"
    );
    memory::require("the cover", 8 * conditions * columns + 48 * bonus.len())?;
    let mut worth: Vec<_> = (0..conditions * columns).map(|pair| f64::from(pair % columns != 0)).collect();
    let pairs = |candidate| {
        let targets = row(reached, conditions, candidate).iter().enumerate();
        targets
            .map(move |(condition, &target)| condition * columns + (i64::from(target.max(-1)) + 1) as usize)
    };
    let gain = |worth: &[f64], candidate| {
        Gain(bonus[candidate] + pairs(candidate).map(|pair| worth[pair]).sum::<f64>())
    };
    let usable = (0..bonus.len()).filter(|&candidate| bonus[candidate].is_finite());
    let mut queue: BinaryHeap<_> =
        usable.map(|candidate| (gain(&worth, candidate), Reverse(candidate))).collect();
    let mut picked = Vec::new();
    // Gains only fall, so a row whose stale gain still holds at the top is the best.
    for step in 0usize.. {
        let Some(mut top) = queue.peek_mut().filter(|_| picked.len() < size) else { break };
        let candidate = top.1.0;
        let fresh = gain(&worth, candidate);
        if fresh < top.0 {
            top.0 = fresh;
        } else {
            PeekMut::pop(top);
            pairs(candidate).for_each(|pair| worth[pair] *= decay);
            picked.push(candidate as i64);
        }
        if step % 4096 == 0 {
            parallel::check_interrupt()?;
        }
    }
    Ok(picked)
}
