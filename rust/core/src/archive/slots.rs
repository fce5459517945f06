//! Which slot holds each cell's elite.

use hashbrown::HashMap;

use crate::{Error, Result, memory};

/// Up to this many cells a plain table is faster, and its untouched pages take no memory.
const MAX_DENSE: i64 = 1 << 20;

#[derive(Clone)]
pub(super) enum Slots {
    /// Each entry is one above its slot, so that zeroed memory means empty.
    Dense(Vec<u32>),
    Sparse(HashMap<i64, usize>),
}

impl Slots {
    pub fn new(cells: i64) -> Result<Self> {
        if cells > MAX_DENSE {
            return Ok(Self::Sparse(HashMap::new()));
        }
        memory::filled("the cells", 0, cells as usize).map(Self::Dense)
    }

    pub fn reserve(&mut self, more: usize) -> Result<()> {
        match self {
            Self::Dense(_) => Ok(()),
            Self::Sparse(map) => map.try_reserve(more).map_err(|_| Error::OutOfMemory("the cells")),
        }
    }

    #[inline]
    pub fn get(&self, cell: i64) -> Option<usize> {
        match self {
            Self::Dense(table) => (table[cell as usize] as usize).checked_sub(1),
            Self::Sparse(map) => map.get(&cell).copied(),
        }
    }

    /// The cell's slot, which becomes `next` if it had none.
    #[inline]
    pub fn claim(&mut self, cell: i64, next: usize) -> usize {
        match self {
            Self::Dense(table) => {
                let entry = &mut table[cell as usize];
                if *entry == 0 {
                    *entry = next as u32 + 1;
                }
                *entry as usize - 1
            }
            Self::Sparse(map) => *map.entry(cell).or_insert(next),
        }
    }
}
