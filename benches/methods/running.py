"""Runs a recipe to its end for a score, or in both libraries side by side for a time."""

import json
import re
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import qdfast as qd
from methods import ours, theirs
from methods.fault import FaultyEmitter
from methods.recipes import RECIPES

FOLDER = Path(__file__).parents[2] / "runs" / "methods"
SIDES = {"qdfast": ours.Run, "pyribs": theirs.Run, "faulty": partial(ours.Run, cma_emitter=FaultyEmitter)}


def centroids_for(recipe, seed=0):
    """As published: k-means on 100,000 uniform points, anew for each seed only with two measures.

    Both libraries read the same file.
    """
    seed = seed if recipe.problem.measures == 2 else 0
    path = FOLDER / f"centroids-{recipe.problem.measures}-{seed}.npy"
    if recipe.cells == "cvt" and not path.exists():
        archive = qd.CVTArchive(
            solution_dim=1, centroids=10_000, ranges=recipe.problem.ranges, samples=100_000, seed=seed
        )
        FOLDER.mkdir(parents=True, exist_ok=True)
        np.save(path, archive.centroids)
    return path


def score(side, name, seed):
    """The QD score and the coverage. They are kept in a file, so that a stopped benchmark goes on."""
    if side == "qdfast" and name == "dds_kde_sklearn":  # both densities are one method here
        name = "dds"
    path, recipe = FOLDER / f"{side}-{re.sub(r'\W+', '_', name)}-{seed}.json", RECIPES[name]
    if not path.exists():
        qd.set_num_threads(1)
        with threadpool_limits(1):
            run = SIDES[side](recipe, seed, centroids_for(recipe, seed))
            for _ in range(recipe.generations):
                run.step(recipe.problem, recipe.problem.jacobian)
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([float(run.scored.stats.qd_score), float(run.scored.stats.coverage)]))
    return json.loads(path.read_text())


def own_times(name, rounds=5):
    """The mean seconds of a generation less the function, in qdfast and in pyribs. They take turns."""
    recipe, in_function = RECIPES[name], [0.0]

    def uncounted(function, solutions):
        started = time.perf_counter()
        result = function(solutions)
        in_function[0] += time.perf_counter() - started
        return result

    def seconds(run, generations):
        time.sleep(0.1)  # BLAS and OpenMP threads spin for a while after their work
        started, in_function[0] = time.perf_counter(), 0.0
        for _ in range(generations):
            run.step(partial(uncounted, recipe.problem), partial(uncounted, recipe.problem.jacobian))
        return (time.perf_counter() - started - in_function[0]) / generations

    runs = [SIDES[side](recipe, 0, centroids_for(recipe)) for side in ("qdfast", "pyribs")]
    generations = max(2, recipe.generations // 200)
    times = [[seconds(run, generations) for run in runs] for _ in range(1 + rounds)]
    return np.median(times[1:], axis=0)  # the first has pyribs' compiling
