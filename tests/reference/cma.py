"""The evaluations that CMA-ES needs on 10 genes with a condition of 1e6: ours, and pycma's as the oracle."""

import cma
import numpy as np

import qdfast as qd
from qdfast.emitters.strategies.cma import CMA

TARGET = 1e-8
BOUNDS = 0, 3
MOST_GENERATIONS = 3000
FUNCTIONS = {
    "ellipsoid": lambda x: np.square(x) @ np.logspace(0, 6, 10),
    "cigar": lambda x: np.square(x) @ np.array([1] + [1e6] * 9),
}


def our_evaluations(function, seed, *, diagonal=False):
    rng, strategy = np.random.default_rng(seed), CMA(1, 10, 10, diagonal=diagonal)
    for generation in range(1, MOST_GENERATIONS):
        noise = rng.standard_normal((1, 10, 10))
        costs = function(1 + 0.5 * strategy.sample(noise))
        if costs.min() < TARGET:
            return 10 * generation
        strategy.update(noise, costs.argsort())
    return np.inf


def pycma_evaluations(function, seed, *, diagonal=False, bounds=(None, None)):
    rng = np.random.default_rng(seed)
    options = {"popsize": 10, "CMA_active": False, "CMA_diagonal": diagonal, "verbose": -9, "seed": np.nan}
    strategy = cma.CMAEvolutionStrategy(
        np.ones(10),
        0.5,
        options | {"bounds": list(bounds), "randn": lambda *shape: rng.standard_normal(shape)},
    )
    for generation in range(1, MOST_GENERATIONS):
        solutions = strategy.ask()
        costs = function(np.array(solutions))
        if costs.min() < TARGET:
            return 10 * generation
        strategy.tell(solutions, costs.tolist())
    return np.inf


def on_bounds(x):
    """Within `BOUNDS`, five of the ten genes are best on their bound, where the slope is not 0."""
    return np.square(x - np.repeat([-1, 1.5], 5)).sum(axis=-1) - 5


def ours_on_bounds(seed):
    archive = qd.GridArchive(solution_dim=10, dims=[1], ranges=[(0, 1)])
    emitter = qd.CMAEmitter(sigma=0.5, batch_size=10, ranking="objective")
    search = qd.Search(archive, [emitter], bounds=[BOUNDS] * 10, x0=np.ones(10), seed=seed)
    search.run(
        lambda x: (-on_bounds(x), 0 * x[:, 0]),
        MOST_GENERATIONS,
        callback=lambda _: archive.stats.obj_max > -TARGET,
    )
    return search.evaluations


def pycma_on_bounds(seed):
    return pycma_evaluations(on_bounds, seed, bounds=BOUNDS)
