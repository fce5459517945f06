//! The log of a search's evaluations.

use std::sync::Mutex;

use bytemuck::cast_slice;
use memmap2::MmapMut;

use crate::archive::Batch;
use crate::{Error, Result};

/// The first block is small, so that a short search pays for no huge page.
const FIRST_BLOCK: usize = 128 << 10;
const BLOCK: usize = 2 << 20;
/// The blocks of earlier searches, since even huge pages are slow to come by in a virtual machine.
static SPARE_BLOCKS: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());
const MOST_SPARE_BLOCKS: usize = 10;

/// Bytes that only grow. Faulting in small pages would slow a cheap search by a quarter, so it asks for huge ones.
#[derive(Default)]
struct Tape {
    blocks: Vec<MmapMut>,
    len: usize,
}

impl Drop for Tape {
    fn drop(&mut self) {
        // It never waits, since a forked process may have inherited a lock that is held.
        if let Ok(mut spare) = SPARE_BLOCKS.try_lock() {
            let room = MOST_SPARE_BLOCKS - spare.len();
            spare.extend(self.blocks.drain(..).skip(1).take(room));
        }
    }
}

impl Tape {
    fn capacity(&self) -> usize {
        self.blocks.len().checked_sub(1).map_or(0, |later| FIRST_BLOCK + later * BLOCK)
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        while self.capacity() < self.len + more {
            let block = if self.blocks.is_empty() { MmapMut::map_anon(FIRST_BLOCK) } else { huge_block() };
            self.blocks.push(block.map_err(|_| Error::OutOfMemory("the trials"))?);
        }
        Ok(())
    }

    fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let later = self.len.checked_sub(FIRST_BLOCK);
            let (block, start) = later.map_or((0, self.len), |later| (1 + later / BLOCK, later % BLOCK));
            let free = &mut self.blocks[block][start..];
            let count = free.len().min(bytes.len());
            free[..count].copy_from_slice(&bytes[..count]);
            (bytes, self.len) = (&bytes[count..], self.len + count);
        }
    }
}

/// The solutions, objectives, measures and extra fields of a search's first rows, each as one column of bytes.
#[derive(Default)]
pub struct Trials {
    columns: [Tape; 4],
    pub rows: usize,
    /// It takes no batch that would bring it past this size.
    pub most_bytes: usize,
}

impl Trials {
    /// Begins with a batch of this many rows, even if that is past the limit.
    pub fn of(batch: Batch, rows: usize, most_bytes: usize) -> Result<Self> {
        let mut trials = Self { most_bytes: usize::MAX, ..Self::default() };
        trials.reserve(batch)?;
        trials.push(batch, rows);
        Ok(Self { most_bytes, ..trials })
    }

    /// Makes room for a batch, and returns whether it is within the limit.
    pub fn reserve(&mut self, batch: Batch) -> Result<bool> {
        let columns = as_bytes(batch);
        let sizes = self.columns.iter().zip(columns).map(|(tape, bytes)| tape.len + bytes.len());
        if sizes.sum::<usize>() > self.most_bytes {
            return Ok(false);
        }
        self.columns.iter_mut().zip(columns).try_for_each(|(tape, bytes)| tape.reserve(bytes.len()))?;
        Ok(true)
    }

    /// Takes a batch of this many rows, for which `reserve` has made room.
    pub fn push(&mut self, batch: Batch, rows: usize) {
        self.columns.iter_mut().zip(as_bytes(batch)).for_each(|(tape, bytes)| tape.push(bytes));
        self.rows += rows;
    }

    pub fn sizes(&self) -> [usize; 4] {
        self.columns.each_ref().map(|tape| tape.len)
    }

    /// Fills `out` with the first bytes of a column.
    pub fn read(&self, column: usize, mut out: &mut [u8]) {
        for block in self.columns.get(column).iter().flat_map(|tape| &tape.blocks) {
            let (now, later) = out.split_at_mut(block.len().min(out.len()));
            now.copy_from_slice(&block[..now.len()]);
            out = later;
        }
    }
}

fn huge_block() -> std::io::Result<MmapMut> {
    if let Some(spare) = SPARE_BLOCKS.try_lock().ok().and_then(|mut spare| spare.pop()) {
        return Ok(spare);
    }
    let block = MmapMut::map_anon(BLOCK)?;
    #[cfg(target_os = "linux")]
    block.advise(memmap2::Advice::HugePage).ok();
    Ok(block)
}

fn as_bytes(batch: Batch<'_>) -> [&[u8]; 4] {
    [cast_slice(batch.solution), cast_slice(batch.objective), cast_slice(batch.measures), batch.extra]
}
