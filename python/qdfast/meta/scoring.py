"""Calls the user's meta-fitness."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import GridArchive
from qdfast.search.evaluation.jobs import Columns, Job

MetaFitness = Callable[..., Any]

META_FITNESS = "meta_fitness"
"""The task of scoring a map. Its job has one row, which is the whole map."""
_FIELDS = ("solution", "objective", "measures", "features")


class MapScorer:
    def __init__(self, function: MetaFitness) -> None:
        checks.function("meta_fitness", function)
        self._function, self.is_random = function, users_code.asks_for(function, "rng")

    def __call__(self, solutions: Floats, seeds: Array, **elites: Array) -> Columns:
        rng = {"rng": np.random.default_rng(int(seeds[0]))} if self.is_random else {}
        result = users_code.call(self._function, {name: elites[name][0] for name in _FIELDS}, **rng)
        raw, cost = result if isinstance(result, tuple) and len(result) == 2 else (result, 0)
        return {
            "objective": np.array([checks.score("the result of meta_fitness", raw)]),
            "cost": np.array([checks.integer("the cost of meta_fitness", cost, 0)]),
        }


def score_of(results: Columns) -> float:
    """NaN for any failure."""
    score = float(results["objective"][0])
    return score if math.isfinite(score) else math.nan


def cost_of(results: Columns) -> int:
    return int(results["cost"][0]) if "cost" in results else 0


def scoring_job(number: int) -> Job:
    job = Job(number, np.zeros((1, 1)))
    job.task = META_FITNESS
    return job


def scoring_arguments(job: Job, archive: GridArchive, key: int) -> Columns:
    elites = {name: column[None] for name, column in archive.data(_FIELDS).items()}
    return elites | {"solutions": job.solutions, "seeds": np.array([key], np.uint64)}
