//! Turns a shortage of memory into an error. Left to itself, a failed allocation aborts the process.
//!
//! A kernel asks for all that it will need before it changes anything.

use crate::{Error, Result};

/// The allocator serves this much from what it already holds.
const NEGLIGIBLE_BYTES: usize = 64 << 10;
/// What must be left after a lasting growth, for the small allocations that nobody checks.
const HEADROOM_BYTES: usize = 2 << 20;

/// Checks that about `bytes` can be had, with a margin for a rough estimate.
pub fn require(what: &'static str, bytes: usize) -> Result<()> {
    try_out(what, bytes.saturating_add(bytes / 4))
}

pub(crate) fn filled<T: Clone>(what: &'static str, value: T, count: usize) -> Result<Vec<T>> {
    try_out(what, count.saturating_mul(size_of::<T>()))?;
    Ok(vec![value; count])
}

/// Reserves and releases a block. No page of it is touched.
fn try_out(what: &'static str, bytes: usize) -> Result<()> {
    if bytes > NEGLIGIBLE_BYTES {
        let mut trial = Vec::<u8>::new();
        trial.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory(what))?;
        std::hint::black_box(&mut trial);
    }
    Ok(())
}

/// Makes room for `more` values in a vector that lasts.
pub(crate) fn reserve<T>(what: &'static str, values: &mut Vec<T>, more: usize) -> Result<()> {
    if values.capacity() - values.len() >= more {
        return Ok(());
    }
    values.try_reserve(more).map_err(|_| Error::OutOfMemory(what))?;
    if values.capacity() * size_of::<T>() > HEADROOM_BYTES { require(what, HEADROOM_BYTES) } else { Ok(()) }
}
