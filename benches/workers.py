"""How busy the workers are when evaluations are uneven, and what asking ahead costs in quality."""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from distributed import Client

import qdfast as qd
from timing import print_table, timed

WORKERS, EVALUATIONS, QUICK_SECONDS = 6, 1536, 0.1
Duration = Callable[[np.random.Generator], float]


def one_in_ten(rng: np.random.Generator) -> float:
    return QUICK_SECONDS * (15 if rng.random() < 0.1 else 1)


def log_uniform(rng: np.random.Generator) -> float:
    """Like the training times of models of many sizes."""
    return QUICK_SECONDS / 5 * 50 ** rng.random()


class Uneven:
    """Sleeps, so that six workers need no six cores, and notes for how long."""

    def __init__(self, duration: Duration, log: Path) -> None:
        self.duration, self.log = duration, log

    def __call__(self, solution: np.ndarray, seed: int) -> tuple[float, np.ndarray]:
        seconds, _ = timed(lambda: time.sleep(self.duration(np.random.default_rng(seed))))
        with self.log.open("a") as log:
            print(seconds, file=log)
        return -solution.var(), solution[:2]


def busy_share(
    algorithm: Callable, batch_size: int, duration: Duration = one_in_ten, **running: object
) -> str:
    """Of the whole call, with the workers' start and a checkpoint."""
    with tempfile.TemporaryDirectory() as folder:
        function = Uneven(duration, Path(folder, "log"))
        problem = {"bounds": [(0, 1)] * 6, "ranges": [(0, 1)] * 2, "evaluations": EVALUATIONS, "seed": 0}
        running |= {"batch_size": batch_size, "workers": WORKERS, "checkpoint": Path(folder, "run.npz")}
        seconds, _ = timed(lambda: algorithm(qd.one_at_a_time(function), **problem, **running))
        return f"{np.loadtxt(function.log).sum() / (WORKERS * seconds):.0%}"


def busy_shares() -> Iterator[list[str]]:
    def both_sizes(name: str, algorithm: Callable = qd.map_elites, **more: object) -> list[str]:
        return [name, *(busy_share(algorithm, size, **more) for size in (6, 256))]

    yield both_sizes("`map_elites`, `workers=6`")
    yield both_sizes("`cma_me`, `workers=6`", qd.cma_me)
    yield both_sizes("`map_elites`, times spread over a factor of 50", duration=log_uniform)
    with ProcessPoolExecutor(WORKERS) as pool:
        yield both_sizes("`map_elites` on a `ProcessPoolExecutor`", executor=pool)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with Client(n_workers=WORKERS, **local) as client:
        yield both_sizes("`map_elites` on Dask", executor=client.get_executor(pure=False))
    yield both_sizes("`map_elites`, `asynchronous=False`", asynchronous=False)


def qualities() -> Iterator[list[str]]:
    """The QD score with two batches open, as a share of that with one batch of 256. Medians of nine seeds."""
    sphere = qd.problems.Sphere(20)
    problem = {"x0": np.zeros(20), "sigma": 0.5, "ranges": sphere.ranges}
    with ThreadPoolExecutor(1) as pool:
        for algorithm, batch_size in itertools.product((qd.map_elites, qd.cma_me, qd.cma_mae), (256, 128)):
            ahead = {"executor": pool, "workers": 1, "chunk_size": 256, "batch_size": batch_size}
            shares = (
                median_score(algorithm, sphere, **problem, **ahead, evaluations=budget)
                / median_score(algorithm, sphere, **problem, evaluations=budget)
                for budget in (5120, 20_480, 102_400)
            )
            yield [f"`{algorithm.__name__}`, batches of {batch_size}", *(f"{share:.0%}" for share in shares)]


def median_score(algorithm: Callable, evaluate: Callable, **settings: object) -> float:
    return np.median([algorithm(evaluate, **settings, seed=seed).archive.stats.qd_score for seed in range(9)])


if __name__ == "__main__":
    print_table(
        ["QD score with workers, against without", "5,120 evaluations", "20,480", "102,400"], qualities()
    )
    print_table(["Six workers are busy", "Batches of 6", "Batches of 256"], busy_shares())
