//! Draws the parents of new solutions.

use super::elites::row;
use super::{Archive, Rule};
use crate::error::ensure;
use crate::random::{self, Stream};
use crate::{Result, memory};

impl Archive {
    /// The solution of an elite in a random cell. The archive must have one.
    #[inline]
    pub(crate) fn parent(&self, stream: &mut Stream) -> &[f64] {
        let count = if let Rule::Groups(groups) = &self.rule { groups.filled() } else { self.elites.len() };
        let mut filled = random::below(stream, count);
        if self.learns_cells && random::below(stream, 2) == 0 {
            filled = self.outermost(count, stream);
        }
        match &self.rule {
            Rule::Groups(groups) => groups.parent(filled, stream),
            _ => row(&self.elites.rows.solution, self.layout().solution_dim, self.slot(filled)),
        }
    }

    /// Of the rows so far that have not failed.
    pub(crate) fn infeasible_share(&self) -> f64 {
        self.infeasible as f64 / (self.infeasible + self.offered).max(1) as f64
    }

    /// The solutions of `count` elites, drawn as `parent` does.
    pub fn parents(&self, count: usize, key: u64) -> Result<Vec<f64>> {
        ensure!(!self.is_empty(), "an empty archive has no parents");
        memory::require("the parents", count.saturating_mul(16 * self.layout().solution_dim))?;
        let mut stream = random::stream(key, 0);
        Ok((0..count).flat_map(|_| self.parent(&mut stream)).copied().collect())
    }

    /// Of a few of the `count` filled cells, the one farthest from the middle of the learned ranges.
    ///
    /// Learned cells are small while little is known, so a search would dwell on them and be slow to find more.
    /// Half of its parents are therefore drawn like this.
    #[cold]
    fn outermost(&self, count: usize, stream: &mut Stream) -> usize {
        const DRAWN: usize = 8;
        let Some(scale) = self.scale() else { return 0 };
        let distance = |filled: usize| {
            let measures = match &self.rule {
                Rule::Groups(groups) => groups.measures_in(filled),
                _ => row(&self.elites.rows.measures, scale.dim(), filled),
            };
            scale.distance_from_middle(measures)
        };
        let drawn = (0..DRAWN).map(|_| random::below(stream, count)).map(|filled| (filled, distance(filled)));
        drawn.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(filled, _)| filled)
    }
}
