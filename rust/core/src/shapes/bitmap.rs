//! A black-and-white image in packed bits.

use fearless_simd::{mask8x64, prelude::*, u8x64};

/// Each row starts a new word; bit `i` of a word is its `i`th pixel, and spare bits are 0.
pub(super) struct Bitmap {
    pub height: usize,
    pub width: usize,
    pub row_words: usize,
    pub words: Vec<u64>,
}

impl Bitmap {
    pub fn new(height: usize, width: usize) -> Self {
        let row_words = width.div_ceil(64);
        Self { height, width, row_words, words: vec![0; height * row_words] }
    }

    /// Rows that fill their words join up, and are handled as one.
    fn span(&self) -> (usize, usize) {
        let rows = if self.width.is_multiple_of(64) { self.height } else { 1 };
        (rows * self.width, rows * self.row_words)
    }

    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, pixels: &[u8]) {
        let (span, span_words) = self.span();
        for (row, words) in pixels.chunks_exact(span).zip(self.words.chunks_exact_mut(span_words)) {
            pack(simd, row, words);
        }
    }

    #[inline(always)]
    pub fn write<S: Simd>(&self, simd: S, pixels: &mut [u8]) {
        let (span, span_words) = self.span();
        for (row, words) in pixels.chunks_exact_mut(span).zip(self.words.chunks_exact(span_words)) {
            for (out, &word) in row.chunks_mut(64).zip(words) {
                let bytes =
                    mask8x64::from_bitmask(simd, word).select(u8x64::splat(simd, 1), u8x64::splat(simd, 0));
                match out.len() {
                    64 => bytes.store_slice(out),
                    rest => out.copy_from_slice(&bytes.as_slice()[..rest]),
                }
            }
        }
    }

    /// Inverts the pixels `start..end` of a row.
    pub fn flip(&mut self, row: usize, start: usize, end: usize) {
        for word in start / 64..end.div_ceil(64) {
            self.words[row * self.row_words + word] ^= from_column(start, word) ^ from_column(end, word);
        }
    }
}

/// The bits of a row's `word` that stand at or after `column`.
#[inline(always)]
pub(super) fn from_column(column: usize, word: usize) -> u64 {
    u64::MAX.unbounded_shl(column.saturating_sub(64 * word) as u32)
}

/// Sets a bit for each byte that is not 0.
#[inline(always)]
pub(crate) fn pack<S: Simd>(simd: S, bytes: &[u8], words: &mut [u64]) {
    let (whole, rest) = bytes.as_chunks::<64>();
    for (bytes, word) in whole.iter().zip(&mut *words) {
        *word = u8x64::load_array_ref(simd, bytes).simd_ne(0).to_bitmask();
    }
    if !rest.is_empty() {
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(rest);
        words[whole.len()] = u8x64::load_array(simd, padded).simd_ne(0).to_bitmask();
    }
}
