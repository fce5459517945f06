//! Connected parts, by union-find over the runs of each row.

use super::bitmap::{Bitmap, from_column};

const OPEN: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Run {
    row: u32,
    start: u32,
    end: u32,
    /// Leads to the part's first run in row-major order.
    parent: u32,
}

#[derive(Default)]
pub(super) struct Parts {
    runs: Vec<Run>,
    count: usize,
    /// Runs that join in a ring enclose a hole, so without a ring there is none.
    has_ring: bool,
    tally: Vec<u32>,
}

impl Parts {
    /// Finds the 8-connected parts of the set pixels, or the 4-connected parts of the others.
    #[inline(always)]
    fn label<const SET: bool>(&mut self, bitmap: &Bitmap) {
        self.runs.clear();
        (self.count, self.has_ring) = (0, false);
        let mut above = 0;
        for (row, words) in bitmap.words.chunks_exact(bitmap.row_words).enumerate() {
            let first = self.runs.len();
            for (at, &word) in words.iter().enumerate() {
                let mut bits = if SET { word } else { !word & !from_column(bitmap.width, at) };
                while bits != 0 {
                    // Adding the lowest set bit carries through its run.
                    let carried = bits.wrapping_add(bits.isolate_lowest_one());
                    let (start, end) =
                        (64 * at as u32 + bits.trailing_zeros(), 64 * at as u32 + carried.trailing_zeros());
                    bits &= carried;
                    let parent = self.runs.len() as u32;
                    match self.runs[first..].last_mut() {
                        Some(run) if run.end == start => run.end = end,
                        _ => self.runs.push(Run { row: row as u32, start, end, parent }),
                    }
                }
            }
            let reach = u32::from(SET);
            for run in first..self.runs.len() {
                let Run { start, end, .. } = self.runs[run];
                while above < first && self.runs[above].end + reach <= start {
                    above += 1;
                }
                self.count += 1;
                let mut touching = above;
                while touching < first && self.runs[touching].start < end + reach {
                    self.join(touching, run);
                    touching += 1;
                }
            }
            above = first;
        }
    }

    #[inline(always)]
    fn root(&mut self, mut run: usize) -> usize {
        loop {
            let parent = self.runs[run].parent as usize;
            let grandparent = self.runs[parent].parent;
            if grandparent as usize == parent {
                return parent;
            }
            self.runs[run].parent = grandparent;
            run = grandparent as usize;
        }
    }

    #[inline(always)]
    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.runs[a.max(b)].parent = a.min(b) as u32;
        self.count -= usize::from(a != b);
        self.has_ring |= a == b;
    }

    /// Sums `weight` over the runs of each part, at the index of its first run.
    fn tally(&mut self, weight: impl Fn(Run) -> u32) {
        self.tally.clear();
        self.tally.resize(self.runs.len(), 0);
        for run in 0..self.runs.len() {
            let root = self.root(run);
            self.runs[run].parent = root as u32;
            self.tally[root] = self.tally[root].saturating_add(weight(self.runs[run]));
        }
    }

    fn flip_parts(&self, bitmap: &mut Bitmap, chosen: impl Fn(usize) -> bool) {
        for run in self.runs.iter().filter(|run| chosen(run.parent as usize)) {
            bitmap.flip(run.row as usize, run.start as usize, run.end as usize);
        }
    }

    /// Labels the unset pixels, and tallies the area of each hole. What reaches the border tallies `OPEN`.
    fn tally_holes(&mut self, bitmap: &Bitmap) {
        self.label::<false>(bitmap);
        let (last_row, width) = (bitmap.height as u32 - 1, bitmap.width as u32);
        self.tally(|run| {
            let is_open = run.row == 0 || run.row == last_row || run.start == 0 || run.end == width;
            if is_open { OPEN } else { run.end - run.start }
        });
    }

    fn fill_holes(&mut self, bitmap: &mut Bitmap) {
        self.tally_holes(bitmap);
        self.flip_parts(bitmap, |root| self.tally[root] != OPEN);
    }

    /// The number of parts, the number of holes, and the area of the smallest among them all (or else 0).
    #[inline(always)]
    pub fn topology(&mut self, bitmap: &Bitmap) -> [u32; 3] {
        self.label::<true>(bitmap);
        self.tally(|run| run.end - run.start);
        let (parts, smallest_part) = self.count_and_smallest();
        self.tally_holes(bitmap);
        let (holes, smallest_hole) = self.count_and_smallest();
        [parts, holes, if parts == 0 { 0 } else { smallest_part.min(smallest_hole) }]
    }

    fn count_and_smallest(&self) -> (u32, u32) {
        let areas = self.tally.iter().filter(|&&area| area != 0 && area != OPEN);
        areas.fold((0, OPEN), |(count, smallest), &area| (count + 1, smallest.min(area)))
    }

    /// Leaves only the largest part, with its holes filled.
    #[inline(always)]
    pub fn keep_solid(&mut self, bitmap: &mut Bitmap) {
        self.label::<true>(bitmap);
        if self.count > 1 {
            self.tally(|run| run.end - run.start);
            let largest = (0..self.tally.len()).rev().max_by_key(|&root| self.tally[root]);
            self.flip_parts(bitmap, |root| Some(root) != largest);
        }
        if self.has_ring {
            self.fill_holes(bitmap);
        }
    }

    /// The first pixel (row, column) of each part that lies in no other's hole. May fill the holes.
    #[inline(always)]
    pub fn outer_starts(&mut self, bitmap: &mut Bitmap) -> impl Iterator<Item = (usize, usize)> + use<'_> {
        self.label::<true>(bitmap);
        if self.count > 1 && self.has_ring {
            self.fill_holes(bitmap);
            self.label::<true>(bitmap);
        }
        let roots = self.runs.iter().enumerate().filter(|(index, run)| run.parent as usize == *index);
        roots.take(self.count).map(|(_, run)| (run.row as usize, run.start as usize))
    }
}
