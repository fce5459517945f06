//! The archive of novelty search, with or without local competition (Lehman and Stanley 2011).
//!
//! Every row is judged against the elites from before its batch.

use hashbrown::{HashMap, HashSet};

use super::index::Index;
use super::{Contest, Move, mean_distance};
use crate::Result;
use crate::archive::elites::{Elites, row};
use crate::archive::kd_tree::Nearest;
use crate::archive::{Offer, Outcome, Status};

#[derive(Clone, Copy)]
pub struct Proximity {
    pub admission: Admission,
    /// Whether a row that is not novel takes the place of the nearest elite, if it is better.
    pub competes: bool,
}

/// Which rows are novel. Novelty is the mean distance to the nearest elites.
#[derive(Clone, Copy)]
pub enum Admission {
    Threshold(f64, Option<Decay>),
    /// The most novel of each batch, up to this share of it, but none with the measures of another.
    Share(f64),
}

/// After so many `batches` with nothing novel, the threshold is multiplied by the `rate`.
#[derive(Clone, Copy)]
pub struct Decay {
    pub rate: f64,
    pub batches: usize,
    pub floor: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub threshold: f64,
    pub barren_batches: f64,
}

impl Progress {
    pub fn new(contest: Contest) -> Self {
        let threshold = match contest {
            Contest::Proximity(Proximity { admission: Admission::Threshold(threshold, _), .. }) => threshold,
            _ => 0.0,
        };
        Self { threshold, barren_batches: 0.0 }
    }
}

/// What its neighbours say of a row. There are none in an empty archive.
#[derive(Clone, Default)]
pub(super) struct Verdict {
    novelty: Option<f64>,
    /// The squared distance to the nearest, and its slot.
    nearest: Option<(f64, usize)>,
    beaten: usize,
}

pub(super) fn judge(
    index: &mut Index,
    count: usize,
    elites: &Elites,
    offer: &Offer,
    places: &[f64],
) -> Result<Vec<Verdict>> {
    let verdict = |newcomer: usize, found: &[(f64, usize)]| {
        let objective = offer.batch.objective[offer.rows[newcomer]];
        let beaten = found.iter().filter(|near| elites.rows.objective[near.1] < objective).count();
        Verdict { novelty: mean_distance(found), nearest: found.first().copied(), beaten }
    };
    index.ask(places, Nearest::new(count), |_, _| true, verdict)
}

impl Proximity {
    pub(super) fn admit(
        self,
        verdicts: &[Verdict],
        progress: &mut Progress,
        elites: &Elites,
        offer: &Offer,
        outcome: &mut Outcome,
    ) -> Vec<Move> {
        let is_novel = match self.admission {
            Admission::Share(share) => most_novel(verdicts, share, offer, elites.layout.measure_dim),
            _ => {
                verdicts.iter().map(|each| each.novelty.is_none_or(|own| own >= progress.threshold)).collect()
            }
        };
        outcome.novelty = vec![f64::NEG_INFINITY; outcome.value.len()];
        outcome.local_competition = vec![0; if self.competes { outcome.value.len() } else { 0 }];
        let objective_of = |newcomer: usize| offer.batch.objective[offer.rows[newcomer]];
        let (mut moves, mut challengers) = (Vec::new(), HashMap::new());
        for (newcomer, (verdict, &index)) in verdicts.iter().zip(offer.rows).enumerate() {
            let objective = objective_of(newcomer);
            outcome.novelty[index] = verdict.novelty.unwrap_or(progress.threshold);
            outcome.value[index] = if self.competes { objective } else { outcome.novelty[index] };
            if self.competes {
                outcome.local_competition[index] = verdict.beaten as i32;
            }
            if is_novel[newcomer] {
                outcome.status[index] = Status::New as i32;
                moves.push(Move { newcomer, slot: elites.len() + moves.len() });
            } else if let Some((_, slot)) = verdict.nearest.filter(|_| self.competes) {
                outcome.value[index] = (objective - elites.rows.objective[slot]).max(f64::MIN);
                if outcome.value[index] > 0.0 {
                    outcome.status[index] = Status::Improved as i32;
                    let best = challengers.entry(slot).or_insert(newcomer);
                    *best = if objective > objective_of(*best) { newcomer } else { *best };
                }
            }
        }
        if let Admission::Threshold(_, Some(decay)) = self.admission {
            progress.barren_batches = if moves.is_empty() { progress.barren_batches + 1.0 } else { 0.0 };
            if progress.barren_batches >= decay.batches as f64 {
                let threshold = (progress.threshold * decay.rate).max(decay.floor);
                *progress = Progress { threshold, barren_batches: 0.0 };
            }
        }
        moves.extend(challengers.into_iter().map(|(slot, newcomer)| Move { newcomer, slot }));
        moves
    }
}

/// An empty archive has room for all. Of rows that are equally novel, the better comes first.
fn most_novel(verdicts: &[Verdict], share: f64, offer: &Offer, dim: usize) -> Vec<bool> {
    let due = |offered: usize| (share * offered as f64) as usize;
    let is_empty = verdicts[0].novelty.is_none();
    let room = if is_empty { verdicts.len() } else { due(offer.numbers.end) - due(offer.numbers.start) };
    let merit = |at: usize| (verdicts[at].novelty, offer.batch.objective[offer.rows[at]]);
    let is_apart = |&at: &usize| verdicts[at].nearest.is_none_or(|near| near.0 > 0.0);
    let mut order: Vec<_> = (0..verdicts.len()).filter(is_apart).collect();
    order.sort_by(|&a, &b| merit(b).partial_cmp(&merit(a)).unwrap_or(std::cmp::Ordering::Equal));
    let (mut seen, mut is_novel) = (HashSet::new(), vec![false; verdicts.len()]);
    let bits = |at: usize| -> Vec<_> {
        row(offer.batch.measures, dim, offer.rows[at]).iter().map(|value| (value + 0.0).to_bits()).collect()
    };
    order.into_iter().filter(|&at| seen.insert(bits(at))).take(room).for_each(|at| is_novel[at] = true);
    is_novel
}
