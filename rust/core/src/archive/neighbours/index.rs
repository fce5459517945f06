//! Nearest neighbours among points that come and move.
//!
//! A large tree is built now and then, and a small one has the points that have changed since. Ties go to the
//! lowest number, so no answer depends on when a tree was built.

use crate::archive::elites::{put_row, row};
use crate::archive::kd_tree::{KdTree, Nearest};
use crate::{Result, memory, parallel};

#[derive(Clone)]
pub(super) struct Index {
    pub dim: usize,
    pub points: Vec<f64>,
    settled: Option<KdTree>,
    is_changed: Vec<bool>,
    changed: Vec<usize>,
}

impl Index {
    pub fn new(dim: usize) -> Self {
        Self::of(Vec::new(), dim)
    }

    pub fn of(points: Vec<f64>, dim: usize) -> Self {
        let count = points.len() / dim;
        Self { dim, points, settled: None, is_changed: vec![true; count], changed: (0..count).collect() }
    }

    pub fn reserve(&mut self, more: usize) -> Result<()> {
        memory::reserve("the distances", &mut self.points, more * self.dim)?;
        memory::reserve("the distances", &mut self.is_changed, more)?;
        memory::reserve("the distances", &mut self.changed, more)
    }

    /// Moves a point, or adds the next one.
    pub fn put(&mut self, number: usize, point: &[f64]) {
        put_row(&mut self.points, number, point);
        if self.is_changed.get(number) != Some(&true) {
            put_row(&mut self.is_changed, number, &[true]);
            self.changed.push(number);
        }
    }

    /// Gives `answer` the number of each query and the `wanted` points, nearest first, that `counts` for it.
    pub fn ask<Answer: Clone + Default + Send>(
        &mut self,
        queries: &[f64],
        wanted: Nearest,
        counts: impl Fn(usize, usize) -> bool + Sync,
        answer: impl Fn(usize, &[(f64, usize)]) -> Answer + Sync,
    ) -> Result<Vec<Answer>> {
        const CHUNK: usize = 32;
        let (dim, asked) = (self.dim, queries.len() / self.dim);
        let recent = self.build_trees(asked)?;
        let nanos = self
            .settled
            .iter()
            .chain(&recent)
            .map(|tree| tree.nanos(asked) + 40 * wanted.count * asked)
            .sum();
        let mut answers = memory::filled("a batch", Answer::default(), asked)?;
        let tasks = answers.chunks_mut(CHUNK).zip((0..).step_by(CHUNK));
        let search = |nearest: &mut Nearest, (answers, first): (&mut [Answer], usize)| {
            for (out, query) in answers.iter_mut().zip(first..) {
                let point = row(queries, dim, query);
                nearest.found.clear();
                if let Some(tree) = &self.settled {
                    let is_wanted = |&number: &usize| !self.is_changed[number] && counts(query, number);
                    tree.gather(point, nearest, |number| Some(number).filter(is_wanted));
                }
                if let Some(tree) = &recent {
                    tree.gather(point, nearest, |at| {
                        Some(self.changed[at]).filter(|&own| counts(query, own))
                    });
                }
                *out = answer(query, &nearest.found);
            }
        };
        parallel::fold(tasks, nanos, || wanted.clone(), search)?;
        Ok(answers)
    }

    /// Returns the tree of the changed points, unless it was time to settle them all.
    fn build_trees(&mut self, queries: usize) -> Result<Option<KdTree>> {
        let (count, changed) = (self.is_changed.len(), self.changed.len());
        if changed == 0 {
            return Ok(None);
        }
        // At about this size, all the small trees so far have cost as much as a large one.
        if changed * changed > count * queries.min(64) || changed == count {
            memory::require("the distances", count * (24 * self.dim + 16))?;
            self.settled = Some(KdTree::new(&self.points, self.dim));
            self.changed.drain(..).for_each(|number| self.is_changed[number] = false);
            return Ok(None);
        }
        memory::require("the distances", changed * (32 * self.dim + 16))?;
        let points: Vec<_> =
            self.changed.iter().flat_map(|&at| row(&self.points, self.dim, at)).copied().collect();
        Ok(Some(KdTree::new(&points, self.dim)))
    }
}
