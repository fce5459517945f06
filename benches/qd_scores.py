"""QD scores on the sphere benchmark beside those that pyribs publishes, and CMA-ES beside pycma."""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import qdfast as qd
from reference.cma import FUNCTIONS, our_evaluations, ours_on_bounds, pycma_evaluations, pycma_on_bounds
from timing import print_table

SPHERE = qd.problems.Sphere(100)
GAUSSIAN, CMA = (
    qd.GaussianEmitter(sigma=0.5, batch_size=540),
    qd.CMAEmitter(sigma=0.5, batch_size=36, instances=15),
)
GRID = partial(qd.GridArchive, dims=(100, 100))
ALGORITHMS = {
    "MAP-Elites": (GRID, GAUSSIAN, 416_112),
    "MAP-Elites (line)": (GRID, qd.IsoLineEmitter(iso_sigma=0.5, line_sigma=0.2, batch_size=540), 491_014),
    "CVT MAP-Elites": (partial(qd.CVTArchive, centroids=10_000), GAUSSIAN, 416_350),
    "CMA-ME": (GRID, CMA, 498_464),
    "CMA-MAE": (partial(GRID, learning_rate=0.01, threshold_min=0), CMA, 633_369),
}


def run(name: str, seed: int) -> tuple[float, float, float]:
    make, emitter, _ = ALGORITHMS[name]
    search = qd.Search(
        make(solution_dim=100, ranges=SPHERE.ranges, seed=seed), [emitter], x0=np.zeros(100), seed=seed
    )
    history = search.run(SPHERE, 10_000).history
    return history["qd_score"][-1], history["coverage"][-1], history["qd_score"][1999]


def scores(seeds: int) -> Iterator[list[str]]:
    with ProcessPoolExecutor(initializer=qd.set_num_threads, initargs=(1,)) as pool:
        results = {name: pool.map(partial(run, name), range(seeds)) for name in ALGORITHMS}
        for name, (*_, published) in ALGORITHMS.items():
            final, coverage, early = np.transpose(list(results[name]))
            beside = f"{published:,}", f"{final.mean() / published - 1:+.1%}"
            yield [
                name,
                f"{final.mean():,.0f} ± {final.std(ddof=1):,.0f}",
                *beside,
                f"{coverage.mean():.1%}",
                f"{early.mean():,.0f}",
            ]


def evaluations() -> Iterator[list[str]]:
    pairs = {
        name: (partial(our_evaluations, function), partial(pycma_evaluations, function))
        for name, function in FUNCTIONS.items()
    }
    for name, pair in (
        pairs | {"sphere, with five genes best on a bound": (ours_on_bounds, pycma_on_bounds)}
    ).items():
        ours, theirs = (np.median([count(seed) for seed in range(1, 16)]) for count in pair)
        yield [name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    header = [
        "Algorithm",
        "QD score, mean ± SD",
        "pyribs",
        "Difference",
        "Coverage",
        "After 2,000 generations",
    ]
    print_table(header, scores(parser.parse_args().seeds))
    print_table(["Median evaluations to 1e-8", "qdfast", "pycma", "Ratio"], evaluations())
