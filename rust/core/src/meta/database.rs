//! The store of past solutions that maps are rebuilt from: the k best distinct ones in each coarse bin.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::hash::{BuildHasher, Hasher};

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::{BLOCK, Line, narrow};
use crate::archive::{Batch, Layout, put_row, row};
use crate::error::{check_size, ensure};
use crate::{Error, Result, memory, parallel};

/// Sorts by objective, and the later slot first among equals. Three words save a quarter on millions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank([u32; 2], Reverse<u32>);

impl Rank {
    fn new(objective: f64, slot: usize) -> Self {
        let bits = (objective + 0.0).to_bits();
        let ordered = if objective < 0.0 { !bits } else { bits | 1 << 63 };
        Self([(ordered >> 32) as u32, ordered as u32], Reverse(slot as u32))
    }

    fn slot(self) -> usize {
        self.1.0 as usize
    }
}

/// Rows copied out of a [`Database`].
#[derive(Debug, Default, PartialEq)]
pub struct Entries {
    pub solution: Vec<f64>,
    pub objective: Vec<f64>,
    pub features: Vec<f64>,
}

pub struct Database {
    pub solution_dim: usize,
    pub feature_dim: usize,
    capacity: usize,
    /// The most entries in a bin: the paper's k.
    bin_size: usize,
    // Entries stand in numbered slots. An empty slot has a NaN objective.
    solution: Vec<f64>,
    pub(super) objective: Vec<f64>,
    pub(super) features: Vec<Line>,
    /// The lowest is used first, so that what happens next follows from the slots alone.
    empty_slots: BinaryHeap<Reverse<u32>>,
    /// Keyed by two bits a feature; the worst entry is on top.
    bins: HashMap<Box<[u64]>, BinaryHeap<Reverse<Rank>>>,
    /// Every entry, but only once k is 1.
    ranking: BTreeSet<Rank>,
    by_solution: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl Database {
    pub fn new(solution_dim: usize, feature_dim: usize, capacity: usize, bin_size: usize) -> Result<Self> {
        ensure!(
            solution_dim > 0 && feature_dim > 0 && bin_size > 0,
            "a database needs a gene, a feature and a bin"
        );
        ensure!((1..1 << 31).contains(&capacity), "capacity must be from 1 to the limit of 2^31");
        // Reserved at once, since growing would copy it; untouched pages cost nothing.
        let mut features = Vec::new();
        let lines = (capacity + 1).div_ceil(BLOCK).saturating_mul(feature_dim);
        features.try_reserve_exact(lines).map_err(|_| Error::OutOfMemory("the database"))?;
        Ok(Self {
            solution_dim,
            feature_dim,
            capacity,
            bin_size,
            solution: Vec::new(),
            objective: Vec::new(),
            features,
            empty_slots: BinaryHeap::new(),
            bins: HashMap::new(),
            ranking: BTreeSet::new(),
            by_solution: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
        })
    }

    pub fn len(&self) -> usize {
        self.by_solution.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The slots in use or emptied.
    pub fn slots(&self) -> usize {
        self.objective.len()
    }

    pub fn bin_size(&self) -> usize {
        self.bin_size
    }

    pub fn layout(&self) -> Layout {
        Layout::new(self.solution_dim, self.feature_dim, 0)
    }

    /// Offers each row that is finite and not yet there. Features are clipped to [0, 1].
    pub fn add(&mut self, solution: &[f64], objective: &[f64], features: &[f64]) -> Result<()> {
        let rows = Batch { solution, objective, measures: features, extra: &[] }.valid_rows(self.layout())?;
        self.reserve(rows.len())?;
        let mut bin = Vec::new();
        for (done, index) in rows.into_iter().enumerate() {
            if done % 65536 == 65535 {
                parallel::check_interrupt()?;
            }
            let (genes, features) =
                (row(solution, self.solution_dim, index), row(features, self.feature_dim, index));
            find_bin(features, &mut bin);
            let worst = self
                .bins
                .get(&bin[..])
                .filter(|ranks| ranks.len() >= self.bin_size)
                .and_then(BinaryHeap::peek);
            if worst.is_some_and(|worst| Rank::new(objective[index], 0).0 <= worst.0.0) {
                continue;
            }
            let stored = |&slot: &u32| row(&self.solution, self.solution_dim, slot as usize) == genes;
            if self.by_solution.find(hash(&self.hasher, genes), stored).is_some() {
                continue;
            }
            if worst.is_some() {
                self.drop_worst(&bin);
            }
            let slot = self.empty_slots.pop().map_or(self.slots(), |slot| slot.0 as usize);
            self.write(slot, genes, objective[index], features);
            self.register(slot, &bin);
            self.shrink();
        }
        Ok(())
    }

    /// Appends saved slots, empty ones included, as [`Self::entries`] gave them.
    pub fn restore(&mut self, solution: &[f64], objective: &[f64], features: &[f64]) -> Result<()> {
        check_size("solution", solution, objective.len(), self.solution_dim)?;
        check_size("features", features, objective.len(), self.feature_dim)?;
        ensure!(
            self.slots() + objective.len() <= self.capacity + 1,
            "the saved entries are over the capacity"
        );
        self.reserve(objective.len())?;
        let mut bin = Vec::new();
        for (index, &objective) in objective.iter().enumerate() {
            let (slot, features) = (self.slots(), row(features, self.feature_dim, index));
            ensure!(crate::simd::all_finite(features), "the saved features must be finite");
            self.write(slot, row(solution, self.solution_dim, index), objective, features);
            if objective.is_nan() {
                self.empty_slots.push(Reverse(slot as u32));
            } else {
                find_bin(features, &mut bin);
                self.register(slot, &bin);
            }
        }
        Ok(())
    }

    /// Copies slots that are below [`Self::slots`].
    pub fn entries(&self, slots: impl Iterator<Item = usize>) -> Entries {
        let mut entries = Entries::default();
        for slot in slots {
            entries.solution.extend_from_slice(row(&self.solution, self.solution_dim, slot));
            entries.objective.push(self.objective[slot]);
            let lines = row(&self.features, self.feature_dim, slot / BLOCK);
            entries.features.extend(lines.iter().map(|line| f64::from(line.0[slot % BLOCK])));
        }
        entries
    }

    fn reserve(&mut self, rows: usize) -> Result<()> {
        const WHAT: &str = "the database";
        let more = rows.min(self.capacity + 1 - self.slots());
        memory::reserve(WHAT, &mut self.solution, more * self.solution_dim)?;
        memory::reserve(WHAT, &mut self.objective, more)?;
        let hash_of = |&slot: &u32| hash(&self.hasher, row(&self.solution, self.solution_dim, slot as usize));
        self.by_solution.try_reserve(more, hash_of).map_err(|_| Error::OutOfMemory(WHAT))?;
        self.bins.try_reserve(more).map_err(|_| Error::OutOfMemory(WHAT))?;
        // The bins grow in small steps, and all entries are ranked when k falls to 1.
        let ranked = if self.bin_size > 1 && self.len() + rows > self.capacity { self.bins.len() } else { 0 };
        memory::require(WHAT, rows * (128 + self.feature_dim) + 64 * ranked)
    }

    fn write(&mut self, slot: usize, genes: &[f64], objective: f64, features: &[f64]) {
        put_row(&mut self.solution, slot, genes);
        put_row(&mut self.objective, slot, &[objective]);
        self.features.resize(self.slots().div_ceil(BLOCK) * self.feature_dim, Line::ZERO);
        for (line, &feature) in self.features[slot / BLOCK * self.feature_dim..].iter_mut().zip(features) {
            line.0[slot % BLOCK] = narrow(feature);
        }
    }

    fn register(&mut self, slot: usize, bin: &[u64]) {
        let rank = Rank::new(self.objective[slot], slot);
        match self.bins.get_mut(bin) {
            Some(ranks) => ranks.push(Reverse(rank)),
            None => drop(self.bins.insert(bin.into(), vec![Reverse(rank)].into())),
        }
        if self.bin_size == 1 {
            self.ranking.insert(rank);
        }
        let hash_of = |&slot: &u32| hash(&self.hasher, row(&self.solution, self.solution_dim, slot as usize));
        self.by_solution.insert_unique(hash_of(&(slot as u32)), slot as u32, hash_of);
    }

    fn drop_worst(&mut self, bin: &[u64]) {
        let Some(ranks) = self.bins.get_mut(bin) else { return };
        let worst = ranks.pop();
        if ranks.is_empty() {
            self.bins.remove(bin);
        }
        if let Some(Reverse(rank)) = worst {
            self.vacate(rank);
        }
    }

    fn vacate(&mut self, rank: Rank) {
        let slot = rank.slot();
        let hash = hash(&self.hasher, row(&self.solution, self.solution_dim, slot));
        if let Ok(entry) = self.by_solution.find_entry(hash, |&other| other as usize == slot) {
            entry.remove();
        }
        self.ranking.remove(&rank);
        self.objective[slot] = f64::NAN;
        self.empty_slots.push(Reverse(slot as u32));
    }

    /// While over capacity, every full bin loses its worst and k falls. From k = 1 the worst of all goes.
    fn shrink(&mut self) {
        while self.len() > self.capacity && self.bin_size > 1 {
            // Values of k that no bin reaches would remove nothing.
            let fullest = self.bins.values().map(BinaryHeap::len).max().unwrap_or(1);
            self.bin_size = (fullest - 1).max(1);
            let full = self.bins.values_mut().filter(|ranks| ranks.len() > self.bin_size);
            for Reverse(rank) in full.filter_map(BinaryHeap::pop).collect::<Vec<_>>() {
                self.vacate(rank);
            }
            if self.bin_size == 1 {
                self.ranking = self.bins.values().flatten().map(|rank| rank.0).collect();
            }
        }
        if let Some(worst) = self.ranking.first().filter(|_| self.len() > self.capacity) {
            let mut bin = Vec::new();
            find_bin(&self.entries(std::iter::once(worst.slot())).features, &mut bin);
            self.drop_worst(&bin);
        }
    }
}

/// Cuts each feature, as it is stored, into thirds.
fn find_bin(features: &[f64], bin: &mut Vec<u64>) {
    let third = |feature| u64::from(narrow(feature) >= 1.0 / 3.0) + u64::from(narrow(feature) >= 2.0 / 3.0);
    bin.clear();
    bin.extend(
        features
            .chunks(32)
            .map(|features| features.iter().fold(0, |key, &feature| key << 2 | third(feature))),
    );
}

fn hash(builder: &DefaultHashBuilder, genes: &[f64]) -> u64 {
    let mut hasher = builder.build_hasher();
    // Adding zero makes -0 hash as +0, which it equals.
    genes.iter().for_each(|gene| hasher.write_u64((gene + 0.0).to_bits()));
    hasher.finish()
}
