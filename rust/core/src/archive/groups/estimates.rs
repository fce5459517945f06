//! What repeated evaluations say about a solution of a noisy function.

use crate::{normal, random};

/// The pooled variance counts as this many samples of each solution's own.
const POOLED_SAMPLES: f64 = 8.0;

/// A solution in a cell. Without noise, its means are its one result.
#[derive(Clone)]
pub(super) struct Member {
    pub solution: Box<[f64]>,
    /// With noise, of the solution.
    pub hash: u64,
    /// The extra fields of its first evaluation.
    pub extra: Box<[u8]>,
    /// Of the objectives, the measures and, with noise, the worst violation.
    pub means: Box<[f64]>,
    /// With noise, the summed squared deviations from each mean.
    pub squares: Box<[f64]>,
    pub samples: f64,
    /// The evaluations that failed, too.
    pub tries: f64,
    /// The probability that it does not fail, truly belongs in its cell and is feasible.
    pub chance: f64,
    /// How much one more evaluation of it is worth.
    pub need: f64,
}

impl Member {
    pub fn new(solution: &[f64], extra: &[u8], means: Box<[f64]>, is_noisy: bool) -> Self {
        let squares = vec![0.0; if is_noisy { means.len() } else { 0 }].into();
        let (hash, solution, extra) =
            (if is_noisy { hash(solution) } else { 0 }, solution.into(), extra.into());
        Self { solution, hash, extra, means, squares, samples: 1.0, tries: 1.0, chance: 1.0, need: 0.0 }
    }

    /// Takes one more result, by Welford's method.
    pub fn take(&mut self, result: &[f64], noise: &mut Noise) {
        (self.samples, self.tries) = (self.samples + 1.0, self.tries + 1.0);
        for (at, value) in result.iter().enumerate() {
            if noise.labels.contains(&at) {
                noise.squares[at] += f64::from(*value != self.means[at]);
                self.vote(at, *value);
                continue;
            }
            // Halved, so that it does not overflow.
            let half_step = value / 2.0 - self.means[at] / 2.0;
            self.means[at] += half_step * (2.0 / self.samples);
            let square = (2.0 * half_step * (value - self.means[at])).min(f64::MAX / 1e20);
            self.squares[at] += square;
            noise.squares[at] += square;
        }
        noise.repeats += 1.0;
    }

    /// A label has no mean. It keeps one that about half of its samples gave, and counts the others.
    fn vote(&mut self, at: usize, label: f64) {
        self.squares[at] += f64::from(label != self.means[at]);
        if self.squares[at] > self.samples / 2.0 {
            (self.means[at], self.squares[at]) = (label, self.samples - self.squares[at]);
        }
    }

    pub fn chance_of_labels(&self, noise: &Noise) -> f64 {
        let dissent =
            |at: usize| self.squares[at] + POOLED_SAMPLES * noise.squares[at] / noise.repeats.max(1.0);
        noise.labels.iter().map(|&at| 1.0 - dissent(at) / (self.samples + POOLED_SAMPLES)).product()
    }

    /// The standard error of one of its means. It is 0 until some solution has been repeated.
    pub fn error(&self, at: usize, noise: &Noise) -> f64 {
        if noise.labels.contains(&at) {
            return 0.0;
        }
        let pooled = noise.squares[at] / noise.repeats.max(1.0);
        ((self.squares[at] + POOLED_SAMPLES * pooled) / (self.samples - 1.0 + POOLED_SAMPLES) / self.samples)
            .sqrt()
    }

    pub fn chance_of_feasibility(&self, noise: &Noise) -> f64 {
        let at = self.means.len() - 1;
        // A violation that is cut off at 0 does not say how near it came.
        if self.means[at] == 0.0 { 1.0 } else { normal::below(-self.means[at], self.error(at, noise)) }
    }
}

/// What all the repeats together have shown.
#[derive(Clone, Default)]
pub(super) struct Noise {
    /// The places of the measures that are labels.
    pub labels: Vec<usize>,
    /// The deviations from the means, pooled.
    pub squares: Vec<f64>,
    pub repeats: f64,
    /// Over recent repeats of elites, the sums of (shortfall times error) and of (error squared).
    pub luck: [f64; 2],
}

impl Noise {
    /// Notes how far a fresh sample of an elite's first objective fell short of its mean.
    pub fn note_shortfall(&mut self, shortfall: f64, error: f64) {
        let sums = [self.luck[0] + shortfall * error, self.luck[1] + error * error];
        self.luck = if sums.iter().all(|sum| sum.is_finite()) { sums } else { self.luck };
    }

    /// Lets the earlier shortfalls count for less.
    pub fn age(&mut self) {
        self.luck = self.luck.map(|sum| 0.5 * sum);
    }

    /// By how many of their errors the elites' objectives are too high. Picking the best picks the lucky, and
    /// the samples that come after the pick show by how much.
    pub fn luck_in_errors(&self) -> f64 {
        let variance = self.squares.first().map_or(0.0, |squares| squares / self.repeats.max(1.0));
        if variance > 0.0 { (self.luck[0] / (self.luck[1] + variance)).clamp(0.0, 3.0) } else { 0.0 }
    }
}

pub(super) fn hash(solution: &[f64]) -> u64 {
    solution.iter().fold(0, |hash, gene| random::derive(hash, (gene + 0.0).to_bits()))
}
