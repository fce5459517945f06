"""Whole searches against pyribs and fcmaes-rust."""

from collections.abc import Iterator

import fcmaes_rust
import numpy as np
from ribs import archives, emitters
from ribs.schedulers import Scheduler
from scipy.spatial import KDTree

import qdfast as qd
from timing import Result, fastest, require, timed

UNIT = [(0, 1)] * 2
SPHERE = qd.problems.Sphere(100)


def gaussian_pair() -> tuple[qd.Search, Scheduler]:
    settings = {"solution_dim": 8, "dims": (64, 64), "ranges": UNIT, "qd_score_offset": -0.25}
    step, box = {"sigma": 0.1, "batch_size": 400}, {"bounds": qd.arm.BOUNDS, "x0": np.full(8, 0.5), "seed": 0}
    archive = archives.GridArchive(**settings, seed=0)
    theirs = Scheduler(archive, [emitters.GaussianEmitter(archive, **step, **box)])
    return qd.Search(qd.GridArchive(**settings), [qd.GaussianEmitter(**step)], **box), theirs


def require_close(ours: qd.Search, theirs: Scheduler, share: float) -> None:
    scores = ours.archive.stats.qd_score, theirs.archive.stats.qd_score
    require(abs(scores[0] / scores[1] - 1) < share, f"QD scores {scores}")


def numpy_sphere(solutions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    clipped = np.divide(5.12, solutions, out=solutions.copy(), where=np.abs(solutions) > 5.12)
    cost = np.square(solutions - 2.048).mean(axis=1) / 7.168**2
    return 100 * (1 - cost), clipped.reshape(len(solutions), 2, -1).sum(axis=2)


def whole_run(genes: int, batch_size: int, generations: int) -> Result:
    """Iso+line MAP-Elites, with one NumPy function on both sides."""
    grid = {"solution_dim": genes, "dims": (100, 100), "ranges": [(-2.56 * genes, 2.56 * genes)] * 2}
    step = {"iso_sigma": 0.5, "line_sigma": 0.2, "batch_size": batch_size}
    start = {"x0": np.zeros(genes), "seed": 0}

    def run_ours() -> qd.Search:
        search = qd.Search(qd.GridArchive(**grid), [qd.IsoLineEmitter(**step)], **start)
        return search.run(numpy_sphere, generations)

    def run_theirs() -> Scheduler:
        archive = archives.GridArchive(**grid, seed=0)
        scheduler = Scheduler(archive, [emitters.IsoLineEmitter(archive, **step, **start)])
        for _ in range(generations):
            scheduler.tell(*numpy_sphere(scheduler.ask()))
        return scheduler

    require_close(run_ours(), run_theirs(), 0.2)
    work = f"MAP-Elites, {genes:,} genes, {generations:,} batches of {batch_size}"
    return Result(work, "pyribs", None, *fastest(run_ours, run_theirs))


def map_elites() -> Iterator[Result]:
    for sizes in (10, 36, 2000), (8, 400, 500), (100, 540, 500), (1000, 540, 200):
        yield whole_run(*sizes)


def ask_tell() -> Iterator[Result]:
    rng, pair = np.random.default_rng(0), gaussian_pair()
    results = [(rng.random(400), rng.random((400, 2))) for _ in range(100)]
    rounds = [0, 0]

    def hundred(side: int) -> None:
        rounds[side] += 1
        for objective, measures in results:
            pair[side].ask()
            pair[side].tell(objective + rounds[side], measures)  # rising, so that elites keep being replaced

    hundred(0), hundred(1)
    require_close(*pair, 1e-3)
    yield Result(
        "ask + tell, 8 genes, batch 400",
        "pyribs",
        8,
        *(time / 100 for time in fastest(lambda: hundred(0), lambda: hundred(1))),
    )


MAE_GRID = {
    "solution_dim": 100,
    "dims": (100, 100),
    "ranges": SPHERE.ranges,
    "learning_rate": 0.01,
    "threshold_min": 0,
}


def our_cma_mae() -> qd.Search:
    return qd.Search(
        qd.GridArchive(**MAE_GRID),
        [qd.CMAEmitter(sigma=0.5, batch_size=36, instances=15)],
        x0=np.zeros(100),
        seed=0,
    )


def cma_mae() -> Iterator[Result]:
    archive, kept = (
        archives.GridArchive(**MAE_GRID, seed=0),
        archives.GridArchive(solution_dim=100, dims=(100, 100), ranges=SPHERE.ranges),
    )
    settings = {
        "x0": np.zeros(100),
        "sigma0": 0.5,
        "batch_size": 36,
        "ranker": "imp",
        "selection_rule": "mu",
        "restart_rule": "basic",
    }
    theirs = Scheduler(
        archive,
        [emitters.EvolutionStrategyEmitter(archive, **settings, seed=seed) for seed in range(15)],
        result_archive=kept,
    )
    ours = our_cma_mae()

    def run_theirs(generations: int = 50) -> None:
        for _ in range(generations):
            theirs.tell(*SPHERE(theirs.ask()))

    run_theirs(), ours.run(SPHERE, 50)
    scores = ours.archive.stats.qd_score, kept.stats.qd_score
    require(scores[0] > 0.8 * scores[1], f"QD scores {scores}")
    each, their_each = (time / 50 for time in fastest(lambda: ours.run(SPHERE, 50), run_theirs))
    yield Result("CMA-MAE on the sphere, a generation", "pyribs", 5, each, their_each)


def cvt() -> Iterator[Result]:
    points, box = np.random.default_rng(1).random((200_000, 6)), [(0, 1)] * 6  # neither side's own sample

    def error(centroids: np.ndarray) -> float:
        return np.square(KDTree(centroids).query(points)[0]).mean()

    theirs, pyribs = timed(lambda: archives.CVTArchive(solution_dim=8, centroids=1000, ranges=box, seed=0))
    build = lambda: qd.CVTArchive(solution_dim=8, centroids=1000, ranges=box)
    require(error(build().centroids) <= error(pyribs.centroids), "quantisation error")
    # fcmaes-rust does not show its centroids, so it gets pyribs' 100 samples a cell for a like error.
    rival = lambda: fcmaes_rust.Archive(
        8, np.zeros(8), np.ones(8), np.zeros(6), np.ones(6), 1000, 100, seed=0
    )
    ours, fcmaes = fastest(build, rival, rounds=2)
    yield Result(
        "Build a CVT of 1,000 cells, 6 measures",
        "pyribs" if theirs < fcmaes else "fcmaes-rust",
        5,
        ours,
        min(theirs, fcmaes),
    )


RACES = [map_elites, ask_tell, cma_mae, cvt]
