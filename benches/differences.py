"""Which of our differences from the authors' program decides whether latent search is the fitter?

python benches/differences.py nothing grey_measures --seeds 3

Each row runs parameter search (PS) and latent search (LS) from a Sobol sample with a latent size of 16, as
the expansion study does. The first row has qdfast's choices, and each other row switches to the authors'.
The rows `training` and `everything` train as the paper does. At its width of 4 they need a GPU.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy import stats

import qdfast as qd
from qdfast._base.allocator import keep_freed_memory
from qdfast.experiments.studies import vae_runs
from qdfast.images.parts import keep_solid
from qdfast.space import sobol
from reference.shapes import outlines
from timing import print_table

CAPACITY, BATCH, GENERATIONS, LATENT_DIM, SIDE = 512, 32, 1024, 16, 64


class Authors(NamedTuple):
    """The topics in which a row follows the authors."""

    drawing: bool = False
    centre: bool = False
    bound: bool = False
    grey_measures: bool = False
    training: bool = False


ROWS = {
    "nothing": Authors(),
    **{topic: Authors(**{topic: True}) for topic in Authors._fields},
    "all_but_training": Authors(*[True] * (len(Authors._fields) - 1)),
    "everything": Authors(*[True] * len(Authors._fields)),
}


def snapped_drawings(genes: np.ndarray) -> np.ndarray:
    """The outline is moved to whole pixels, and then filled by the even-odd rule."""
    x, y = np.moveaxis(np.ceil(outlines(genes, SIDE) - 31.5) + 31, 2, 0)
    next_x, next_y = np.roll(x, -1, axis=1), np.roll(y, -1, axis=1)
    rows = np.arange(SIDE)[:, None]
    shape, row, edge = np.nonzero((y[:, None] <= rows) != (next_y[:, None] <= rows))
    at = shape, edge
    crossing = x[at] + (row - y[at]) * (next_x[at] - x[at]) / (next_y[at] - y[at])
    crossings = np.zeros((len(genes), SIDE, SIDE + 1), np.uint8)
    np.add.at(crossings, (shape, row, np.ceil(crossing).clip(0, SIDE).astype(int)), 1)
    return keep_solid(crossings.cumsum(axis=2)[..., :SIDE] % 2 == 1)


def symmetry_about_the_area(bitmaps: np.ndarray) -> np.ndarray:
    """The centre is the area's, rounded to a pixel. The outline's first half is paired with its second."""
    scores = np.full(len(bitmaps), np.nan)
    for index, bitmap in enumerate(bitmaps.view(np.uint8)):
        contours, _ = cv2.findContours(bitmap, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        walks = [contour for contour in contours if len(contour) >= 5]
        if len(walks) == 1:
            moments = cv2.moments(bitmap)
            centre = np.rint(np.array([moments["m10"], moments["m01"]]) / moments["m00"])
            points = (walks[0][:, 0] - centre).view(complex).ravel()
            first, second = np.resize(points, (2, (len(points) + 1) // 2))
            longer = np.maximum(np.maximum(abs(first), abs(second)), 1e-9)
            scores[index] = 1 / (1 + np.mean(abs(first + second) / longer))
    return scores


def search(authors: Authors, vae: qd.VAE, is_latent: bool, seed: int) -> float:
    """Voronoi-Elites written out, so that each choice can be switched. Returns the summed objective."""
    draw = snapped_drawings if authors.drawing else qd.shapes.rasterize
    score = symmetry_about_the_area if authors.centre else qd.shapes.symmetry
    low, high = np.transpose([(-3, 3)] * LATENT_DIM if is_latent else qd.shapes.BOUNDS)
    start = sobol_start(seed)
    solutions = vae.encode(draw(start)).clip(low, high) if is_latent else start
    archive = qd.VoronoiArchive(solution_dim=len(low), measure_dim=LATENT_DIM, capacity=CAPACITY)
    rng = np.random.default_rng(seed)
    for _ in range(GENERATIONS + 1):
        if is_latent:
            grey = vae.decode(solutions)
            bitmaps = grey > vae_runs.THRESHOLD * grey.max(axis=(1, 2), keepdims=True)
            encoded = grey if authors.grey_measures else keep_solid(bitmaps)
        else:
            bitmaps = encoded = draw(solutions)
        archive.add(solutions, score(bitmaps), vae.measures(encoded))
        solutions = rng.normal(archive.sample_elites(BATCH, rng=rng)["solution"], 0.1 * (high - low))
        solutions = (np.where(solutions < low, high, solutions) if authors.bound else solutions).clip(
            low, high
        )
    return float(archive.data("objective").sum())


@cache
def trained(has_authors_drawing: bool, has_authors_training: bool, width: int, seed: int) -> qd.VAE:
    images = (snapped_drawings if has_authors_drawing else qd.shapes.rasterize)(sobol_start(seed))
    if has_authors_training:
        return vae_runs.trained(images, LATENT_DIM, seed, width, "auto", preset="paper", epochs=500)
    return vae_runs.trained(images, LATENT_DIM, seed, 1, "auto", preset="fast", epochs=50)


def sobol_start(seed: int) -> np.ndarray:
    return sobol(np.array(qd.shapes.BOUNDS), CAPACITY, seed)


def summed_objectives(rows: list[str], width: int, seed: int) -> list[list[float]]:
    """Of PS and of LS, for each row. Rows share a VAE where they can."""
    keep_freed_memory()
    qd.set_num_threads(1)
    sums = []
    for name in rows:
        authors = ROWS[name]
        vae = trained(authors.drawing, authors.training, width, seed)
        sums.append([search(authors, vae, is_latent, seed) for is_latent in (False, True)])
        print(f"seed {seed}, {name}: PS {sums[-1][0]:.1f}, LS {sums[-1][1]:.1f}", file=sys.stderr)
    return sums


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=f"some of: {', '.join(ROWS)}")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--width", type=int, default=4, help="of the VAE under the authors' training")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    one_seed = partial(summed_objectives, options.rows, options.width)
    with ProcessPoolExecutor(options.workers) as pool:
        sums = np.array(list(pool.map(one_seed, range(options.seeds))))
    rows = []
    for name, (parameter, latent) in zip(options.rows, sums.transpose(1, 2, 0), strict=True):
        lead, p = latent - parameter, stats.ttest_rel(latent, parameter).pvalue
        means = [
            f"{parameter.mean():.0f}",
            f"{latent.mean():.0f}",
            f"{lead.mean():+.1f} ± {lead.std(ddof=1):.1f}",
        ]
        rows.append([name, *means, f"p = {p:.2g}"])
    print_table(["Switched to the authors' choice", "PS", "LS", "LS - PS", "Paired t-test"], rows)


if __name__ == "__main__":
    main()
