"""The arm paper's settings, through the entry points that any problem uses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qdfast import arm
from qdfast.algorithms import meta_evolve
from qdfast.archives import GridArchive
from qdfast.checks import Floats
from qdfast.emitters import LatticeEmitter
from qdfast.meta import MetaEvolution, select_cover
from qdfast.meta.evolution import FINAL_DRAWS
from qdfast.search import Search

CELLS = 4096
COVER_POOL = 300_000
COVER_OBJECTIVE = -0.03
"""About the mean objective of the paper's repertoire, so that the two compare fairly."""
_START = 2000
_MUTATION = LatticeEmitter(steps=40, rate=0.125, batch_size=400)


def evolve_arm(**options: Any) -> MetaEvolution:
    """`meta_evolve` on the arm."""
    problem = arm.Problem("features")
    settings = {"ranges": problem.ranges, "emitters": [_MUTATION], "initial": _START}
    return meta_evolve(problem, arm.meta_fitness, bounds=arm.BOUNDS, **settings, **options)


def map_arm(space: str, evaluations: int, seed: int) -> Search:
    """MAP-Elites on the arm with a hand-made space of measures."""
    problem = arm.Problem(space)
    archive = GridArchive(solution_dim=problem.solution_dim, dims=arm.SPACES[space], ranges=problem.ranges)
    search = Search(archive, [_MUTATION], bounds=arm.BOUNDS, initial=_START, seed=seed)
    return search.run(problem, 1 + max(0, evaluations - _START) // _MUTATION.batch_size)


def random_poses(seed: int) -> Floats:
    """As many valid lattice poses as a map has cells."""
    steps = _MUTATION.steps
    poses: Floats = np.random.default_rng(seed).integers(steps + 1, size=(3 * CELLS, len(arm.BOUNDS))) / steps
    return poses[arm.evaluate(poses).valid][:CELLS]


def cover_poses(pool: Mapping[str, Floats], size: int = CELLS) -> Floats:
    """The poses that cover the training damages best while their mean objective meets `COVER_OBJECTIVE`."""
    targets, objective = arm.reached_targets(pool["solution"], arm.TRAINING_DAMAGES), pool["objective"]

    def pick(log_weight: float) -> NDArray[np.int64]:
        return select_cover(targets, objective, size=size, weight=2**log_weight)

    low, high = -2.0, 8.0
    for _ in range(7):
        middle = (low + high) / 2
        low, high = (low, middle) if objective[pick(middle)].mean() >= COVER_OBJECTIVE else (middle, high)
    return pool["solution"][pick(high)]


def mean_meta_fitness(poses: Floats, seed: int) -> float:
    rng = np.random.default_rng(seed)
    return float(np.mean([arm.meta_fitness({"solution": poses}, rng)[0] for _ in range(FINAL_DRAWS)]))
