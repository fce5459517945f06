"""The runs of the arm paper. Both of its studies draw on all of them."""

import time
from typing import cast, get_args

import numpy as np

from qdfast.experiments import arm_paper
from qdfast.experiments.studies.study import Run, seed_for, select
from qdfast.meta import Database, FeatureMap, MapKind
from qdfast.meta.database import PAPER_CAPACITY
from qdfast.problems import arm
from qdfast.storage import State

SOURCE = (
    'Bossens and Tarapore (2021), "On the use of feature-maps for improved quality-diversity meta-evolution"'
)
FORMS: tuple[str, ...] = get_args(MapKind)
REPEATS = {"quick": 3, "paper": 5}
BUDGETS = {"quick": 15_000_000, "paper": 100_000_000}
CURVE_POINTS = 100
COLOURS = {name: f"C{index}" for index, name in enumerate([*FORMS, *arm.SPACES, "random", "cover"])}
# Work is counted in database entries sent through a nonlinear map. These are its rough sums.
_MAPS_PER_EVALUATION = {"nonlinear": 1.4e-4, "selection": 0.8e-4, "linear": 0.9e-4}


def runs(preset: str, repeats: int, seed: int) -> list[Run]:
    budget, planned = BUDGETS[preset], []
    for repeat in range(repeats):
        for condition in *FORMS, *arm.SPACES, "random":
            name = f"{condition}-{repeat}"
            arguments = {"condition": condition, "budget": budget, "seed": seed_for(seed, name)}
            rebuilds = _MAPS_PER_EVALUATION.get(condition, 0) * min(PAPER_CAPACITY, budget / 20)
            planned.append(Run(name, make, arguments, budget * (rebuilds + 5)))
    return planned


def make(condition: str, budget: int, seed: int) -> State:
    if condition == "random":
        return arm_paper.score_poses(arm_paper.random_poses(seed), seed)
    if condition in arm.SPACES:
        return arm_paper.score_poses(
            arm_paper.map_arm(condition, budget, seed).archive.data("solution"), seed
        )
    system = arm_paper.evolve_arm(feature_map=cast(MapKind, condition), evaluations=budget, seed=seed)
    history, marks = system.history, np.linspace(0, budget, CURVE_POINTS + 1)
    result = arm_paper.score_poses(system.archive.data("solution"), seed)
    result["curve"] = np.interp(marks, history["evaluations"], history["meta_fitness"])
    if condition == "nonlinear":
        poses, evaluations = arm_paper.cover_poses(system.database, seed)
        result["cover"] = arm_paper.score_poses(poses, seed) | {"further_evaluations": evaluations}
    return result


def with_cover(results: list[State]) -> list[State]:
    """The results, and the cover repertoire of each nonlinear run as a condition of its own."""
    return results + [
        result["cover"] | {"condition": "cover"} for result in select(results, condition="nonlinear")
    ]


def probe(preset: str) -> float:
    rng, ranges = np.random.default_rng(0), arm.Problem("features").ranges
    database, poses = (
        Database(solution_dim=len(arm.BOUNDS), ranges=ranges),
        rng.random((500_000, len(arm.BOUNDS))),
    )
    database.add(poses, *arm.evaluate(poses)[:2])
    maps = [FeatureMap("nonlinear", ranges=ranges)] * 50
    started = time.perf_counter()
    database.build(maps, (8,) * 4)
    return (time.perf_counter() - started) / (len(maps) * len(database))
