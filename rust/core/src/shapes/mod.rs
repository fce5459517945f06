//! The spline shapes of Hagg et al. 2021. Batches of images hold one byte a pixel.

mod bitmap;
mod parts;
mod spline;
mod symmetry;

pub(crate) use bitmap::pack;
pub use spline::GENES;

use crate::error::{check_size, count_rows, ensure};
use crate::simd::vectorized;
use crate::{Result, memory, parallel};
use bitmap::Bitmap;
use parts::Parts;

pub const MAX_SIDE: usize = 8192;

/// Checks an image size, and gives its pixels and the images in one task.
fn plan(height: usize, width: usize) -> Result<(usize, usize)> {
    ensure!(
        (1..=MAX_SIDE).contains(&height) && (1..=MAX_SIDE).contains(&width),
        "an image of {height} x {width} is outside the limit of 1 to {MAX_SIDE} pixels a side"
    );
    memory::require("working on an image", 2 * height * width)?;
    Ok((height * width, ((1 << 17) / (height * width)).clamp(1, 32)))
}

/// Draws each solution's spline, keeps its largest part and fills the holes.
pub fn rasterize(solutions: &[f64], resolution: usize, images: &mut [u8]) -> Result<()> {
    let (pixels, chunk) = plan(resolution, resolution)?;
    let count = count_rows("solutions", solutions, GENES)?;
    check_size("images", images, count, pixels)?;
    parallel::fold(
        solutions.chunks(chunk * GENES).zip(images.chunks_mut(chunk * pixels)),
        count * (800 + pixels / 4),
        || (Bitmap::new(resolution, resolution), Parts::default(), Vec::new()),
        |(bitmap, parts, winding), (solutions, images)| {
            vectorized!(simd => for (genes, image) in solutions.as_chunks::<GENES>().0.iter().zip(images.chunks_exact_mut(pixels)) {
                spline::draw(simd, genes, winding, bitmap);
                parts.keep_solid(bitmap);
                bitmap.write(simd, image);
            });
        },
    )
    .map(drop)
}

/// Keeps the largest 8-connected part of each image, the first on a tie, and fills its holes.
pub fn keep_solid(images: &mut [u8], height: usize, width: usize) -> Result<()> {
    let (pixels, chunk) = plan(height, width)?;
    let nanos = count_rows("images", images, pixels)? * pixels / 4;
    let init = || (Bitmap::new(height, width), Parts::default());
    parallel::fold(images.chunks_mut(chunk * pixels), nanos, init, |(bitmap, parts), images| {
        vectorized!(simd => for image in images.chunks_exact_mut(pixels) {
            bitmap.read(simd, image);
            parts.keep_solid(bitmap);
            bitmap.write(simd, image);
        });
    })
    .map(drop)
}

/// For each image: its 8-connected parts, its holes, and the pixels in the smallest of either.
///
/// ```
/// let mut ring = [0; 3];
/// qdfast_core::shapes::topology(&[1, 1, 1, 1, 0, 1, 1, 1, 1], 3, 3, &mut ring).unwrap();
/// assert_eq!(ring, [1, 1, 1]);
/// ```
pub fn topology(images: &[u8], height: usize, width: usize, counts: &mut [u32]) -> Result<()> {
    let (pixels, chunk) = plan(height, width)?;
    check_size("images", images, count_rows("counts", counts, 3)?, pixels)?;
    parallel::fold(
        images.chunks(chunk * pixels).zip(counts.chunks_mut(chunk * 3)),
        images.len() / 3,
        || (Bitmap::new(height, width), Parts::default()),
        |(bitmap, parts), (images, counts)| {
            vectorized!(simd => for (image, row) in images.chunks_exact(pixels).zip(counts.as_chunks_mut::<3>().0) {
                bitmap.read(simd, image);
                *row = parts.topology(bitmap);
            });
        },
    )
    .map(drop)
}

/// Scores the point symmetry of each image's outline: 1 at best, NaN unless there is exactly one outline.
///
/// ```
/// let mut score = [0.0];
/// qdfast_core::shapes::symmetry(&[1; 12], 3, 4, &mut score).unwrap();
/// assert_eq!(score, [1.0]);
/// ```
pub fn symmetry(images: &[u8], height: usize, width: usize, scores: &mut [f64]) -> Result<()> {
    let (pixels, chunk) = plan(height, width)?;
    check_size("images", images, scores.len(), pixels)?;
    parallel::fold(
        images.chunks(chunk * pixels).zip(scores.chunks_mut(chunk)),
        images.len() / 3,
        || (Bitmap::new(height, width), symmetry::Tracer::default()),
        |(bitmap, tracer), (images, scores)| {
            vectorized!(simd => for (image, score) in images.chunks_exact(pixels).zip(scores) {
                bitmap.read(simd, image);
                *score = tracer.score(simd, bitmap);
            });
        },
    )
    .map(drop)
}
