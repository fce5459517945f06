//! Dominated Novelty Search (Bahlous-Boldi et al. 2025): those stay that are farthest from better ones.
//!
//! Of two equal objectives the first in the pool is the better. In the published rule each beats the other, so that
//! twins can both go, even if they are the best.

use super::index::Index;
use super::{Move, mean_distance};
use crate::archive::elites::Elites;
use crate::archive::kd_tree::Nearest;
use crate::archive::{Offer, Outcome, Status};
use crate::{Result, memory};

#[derive(Clone, Copy)]
pub struct Dominance {
    pub capacity: usize,
}

impl Dominance {
    /// The pool is the elites, followed by the newcomers with their `places`.
    pub(super) fn cull(
        self,
        index: &Index,
        count: usize,
        elites: &Elites,
        (offer, places): (&Offer, &[f64]),
        outcome: &mut Outcome,
    ) -> Result<Vec<Move>> {
        let (old, size) = (elites.len(), elites.len() + offer.rows.len());
        memory::require("the distances", size * (16 * index.dim + 64))?;
        let newcomers = offer.rows.iter().map(|&index| &offer.batch.objective[index]);
        let objective: Vec<f64> = elites.rows.objective.iter().chain(newcomers).copied().collect();
        let points = [&index.points[..], places].concat();
        let is_better = |own: usize, other: usize| (objective[other], own) > (objective[own], other);
        let score = |_, found: &[(f64, usize)]| mean_distance(found).unwrap_or(f64::INFINITY);
        let scores = Index::of(points.clone(), index.dim).ask(
            &points,
            Nearest::by_distance_alone(count),
            is_better,
            score,
        )?;

        let (mut order, mut stays) = ((0..size).collect::<Vec<_>>(), vec![true; size]);
        if size > self.capacity {
            order.select_nth_unstable_by(self.capacity, |&a, &b| {
                scores[b].total_cmp(&scores[a]).then(a.cmp(&b))
            });
            order[self.capacity..].iter().for_each(|&member| stays[member] = false);
        }
        let largest = scores.iter().copied().filter(|score| score.is_finite()).fold(0.0, f64::max);
        let (mut slots, mut moves) = ((0..old).filter(|&slot| !stays[slot]).chain(old..), Vec::new());
        for (newcomer, &index) in offer.rows.iter().enumerate() {
            outcome.value[index] = scores[old + newcomer].min(largest);
            if stays[old + newcomer] {
                outcome.status[index] = Status::New as i32;
                moves.extend(slots.next().map(|slot| Move { newcomer, slot }));
            }
        }
        Ok(moves)
    }
}
