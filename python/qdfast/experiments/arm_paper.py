"""The arm paper's settings, through the entry points that any problem uses."""

from functools import cache
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Floats
from qdfast.algorithms.systems import MetaOptions, meta_evolve
from qdfast.archives import GridArchive
from qdfast.emitters import LatticeEmitter
from qdfast.meta import Database, MetaEvolution, select_cover
from qdfast.meta.plan import FINAL_DRAWS
from qdfast.problems import arm
from qdfast.search import Search
from qdfast.storage import State

CELLS = 4096
COVER_ROUNDS = 12
COVER_OBJECTIVE = -0.0305
"""About the mean objective of the paper's repertoire, so that the two compare fairly."""
_COVER_POOL = 60_000
_START = 2000
_MUTATION = LatticeEmitter(steps=40, rate=0.125, batch_size=400)


def evolve_arm(*, evaluations: int, **options: Unpack[MetaOptions]) -> MetaEvolution:
    """`meta_evolve` on the arm, with the paper's method."""
    problem = arm.Problem("features")
    options = MetaOptions(feature_map="nonlinear", emitters=[_MUTATION], initial=_START) | options
    return meta_evolve(
        problem,
        arm.meta_fitness,
        bounds=arm.BOUNDS,
        ranges=problem.ranges,
        evaluations=evaluations,
        whole_generations=True,
        **options,
    )


def map_arm(space: str, evaluations: int, seed: int) -> Search:
    """MAP-Elites on the arm with a hand-made space of measures."""
    problem = arm.Problem(space)
    archive = GridArchive(solution_dim=problem.solution_dim, dims=arm.SPACES[space], ranges=problem.ranges)
    search = Search(archive, [_MUTATION], bounds=arm.BOUNDS, initial=_START, keep_trials=False, seed=seed)
    return search.run(problem, 1 + max(0, evaluations - _START) // _MUTATION.batch_size)


def random_poses(seed: int) -> Floats:
    """As many valid lattice poses as a map has cells."""
    steps = _MUTATION.steps
    poses: Floats = np.random.default_rng(seed).integers(steps + 1, size=(3 * CELLS, len(arm.BOUNDS))) / steps
    return poses[arm.evaluate(poses).valid][:CELLS]


def cover_poses(database: Database, seed: int, rounds: int = COVER_ROUNDS) -> tuple[Floats, int]:
    """Poses that cover the training damages while their mean objective meets `COVER_OBJECTIVE`.

    The first choice is from the database, which holds few of the bent poses that severe damage needs. So
    each of the `rounds` chooses again, from the last choice and its mutations. Also returns the
    evaluations that this took, each damaged pose counting as one.
    """
    rng, steps = np.random.default_rng(seed), _MUTATION.steps
    pool = database.data(at_most=_COVER_POOL)["solution"]
    poses, tried = _choose(pool), len(pool)
    for _ in range(rounds):
        children = np.repeat(poses, 10, axis=0)
        children += rng.normal(0, 0.08, children.shape) * (rng.random(children.shape) < 0.4)
        pool = np.unique(np.vstack([poses, np.rint(steps * children.clip(0, 1)) / steps]), axis=0)
        poses, tried = _choose(pool), tried + len(pool)
    return poses, tried * len(arm.TRAINING_DAMAGES)


def mean_meta_fitness(poses: Floats, seed: int) -> float:
    rng = np.random.default_rng(seed)
    return float(np.mean([arm.meta_fitness({"solution": poses}, rng)[0] for _ in range(FINAL_DRAWS)]))


def score_poses(poses: Floats, seed: int) -> State:
    """How a repertoire does on the meta-fitness, the damage test and the objective."""
    coverage = arm.coverage(poses)
    return {
        "meta_fitness": mean_meta_fitness(poses, seed),
        "elites": len(poses),
        "mean_objective": arm.evaluate(poses).objective.mean(),
        "coverage": coverage.mean(),
        "coverage_undamaged": arm.coverage(poses, [arm.Damage(0)])[0],
        "coverage_by_offset": coverage.reshape(-1, len(arm.BOUNDS)).mean(axis=1),
    }


def _choose(pool: Floats) -> Floats:
    """Greedy cover, at the least weight on the objective that meets `COVER_OBJECTIVE`."""
    targets, objective = arm.reached_targets(pool, arm.TRAINING_DAMAGES), arm.evaluate(pool).objective

    @cache
    def pick(log_weight: float) -> NDArray[np.int64]:
        return select_cover(targets, objective, size=CELLS, weight=2**log_weight)

    low, high = -2.0, 8.0
    for _ in range(7):
        middle = (low + high) / 2
        low, high = (low, middle) if objective[pick(middle)].mean() >= COVER_OBJECTIVE else (middle, high)
    return pool[pick(high)]
