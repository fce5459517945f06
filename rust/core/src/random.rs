//! Random streams named by a key, so that a draw depends on where it is used and on nothing before it.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

use crate::normal::Ziggurat;
use crate::{Result, parallel};

pub type Stream = Xoshiro256PlusPlus;

/// Mixes `part` into a key.
pub fn derive(key: u64, part: u64) -> u64 {
    let mix = |value| SplitMix64::seed_from_u64(value).next_u64();
    mix(mix(key) ^ part)
}

pub fn stream(key: u64, chunk: usize) -> Stream {
    Stream::seed_from_u64(derive(key, chunk as u64))
}

/// Uniform in `0..count`, with a bias below `count / 2^64`.
#[inline]
pub(crate) fn below(stream: &mut Stream, count: usize) -> usize {
    ((u128::from(stream.next_u64()) * count as u128) >> 64) as usize
}

/// Fills `out` with standard normal draws.
pub fn fill_normal(key: u64, out: &mut [f64]) -> Result<()> {
    let (nanos, normal) = (out.len() * 3, Ziggurat::get());
    parallel::for_each(out.chunks_mut(4096).enumerate(), nanos, |(chunk, out)| {
        let mut stream = stream(key, chunk);
        out.fill_with(|| normal.draw(&mut stream));
    })
}
