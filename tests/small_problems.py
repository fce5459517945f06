"""Small problems and emitters, importable by worker processes."""

import copy
import os
from functools import partial

import numpy as np

import qdfast as qd

BOUNDS = [(-1, 1)] * 4
RANGES = [(-1, 1)] * 2


def bowl(solutions):
    return -np.square(solutions).sum(axis=1), solutions[:, :2]


def noisy_bowl(solution, seed):
    return np.random.default_rng(seed).normal() - solution @ solution, solution[:2], {"seed": seed}


def dying(solutions):
    os._exit(1)


def boxes(solutions, size=(20, 24)):
    """Centred rectangles, from their half height and half width."""
    rows, columns = (np.abs(np.linspace(-1, 1, side)) for side in size)
    return (rows[:, None] < solutions[:, 0, None, None]) & (columns < solutions[:, 1, None, None])


def area(bitmaps):
    return bitmaps.mean(axis=(1, 2))


class Shrinking(qd.Emitter):
    """Narrows its steps whenever a batch adds nothing new."""

    def __init__(self):
        self.sigma = np.array(2.0)

    def ask(self, archive, rng):
        return rng.normal(archive.sample_elites(7)["solution"], self.sigma)

    def tell(self, solution, objective, measures, added):
        if not len(solution) == len(added["status"]) == 7:
            raise ValueError("told of another emitter's rows")
        self.sigma = self.sigma * (1 if 2 in added["status"] else 0.9)

    def get_state(self):
        return {"sigma": self.sigma}

    def set_state(self, state):
        self.sigma = state["sigma"]


class BestPerCell(qd.CustomArchive):
    """A grid of cells with sides of 1/8, in Python."""

    def compete(self, pool, new):
        best_first = np.argsort(-pool["objective"], kind="stable")
        cells = np.minimum(np.floor(8 * pool["measures"][best_first]), 7)
        return best_first[np.unique(cells, axis=0, return_index=True)[1]]


ARCHIVES = {
    "grid": lambda **more: qd.GridArchive(solution_dim=4, dims=(12, 12), ranges=RANGES, **more),
    "annealed": lambda **more: ARCHIVES["grid"](learning_rate=0.1, threshold_min="auto", **more),
    "cvt": lambda **more: qd.CVTArchive(solution_dim=4, centroids=60, ranges=RANGES, **more),
    "voronoi": lambda **more: qd.VoronoiArchive(solution_dim=4, measure_dim=2, capacity=50, **more),
}


def mixed_search(kind="grid", seed=0, **more):
    """A search with every kind of emitter."""
    emitters = [
        qd.GaussianEmitter(batch_size=9),
        qd.CMAEmitter(batch_size=6, instances=2),
        Shrinking(),
        qd.IsoLineEmitter(batch_size=5),
        qd.CMAEmitter(batch_size=8, diagonal=True),
        qd.LatticeEmitter(batch_size=4),
    ]
    return qd.Search(ARCHIVES[kind](**more), emitters, bounds=BOUNDS, seed=seed)


def sloped_bowl(solutions):
    of_measures = np.broadcast_to(np.eye(2, solutions.shape[1]), (len(solutions), 2, solutions.shape[1]))
    return qd.Result(
        *bowl(solutions), jacobian=np.concatenate([-2 * solutions[:, None], of_measures], axis=1)
    )


class Remembering(qd.Ranker):
    """Seeks what is far from its instance's last batch."""

    def setup(self, archive, instances):
        self.last = np.zeros((instances, 1, archive.measure_dim))

    def scores(self, objective, measures, added):
        scores, self.last = np.linalg.norm(measures - self.last, axis=2), measures.mean(axis=1, keepdims=True)
        return scores


def _parts(archive, *emitters, scheduler=None):
    return lambda: {"archive": archive(), "emitters": list(map(copy.copy, emitters)), "scheduler": scheduler}


_FREE, _GRID = {"solution_dim": 4, "measure_dim": 2}, ARCHIVES["grid"]
_PROXIMITY = partial(
    qd.ProximityArchive, **_FREE, novelty_threshold=0.2, k_neighbors=3, local_competition=True
)
_SLIDING = partial(
    qd.SlidingBoundariesArchive, solution_dim=4, dims=(6, 6), ranges=RANGES, remap_frequency=30
)
_cma, _mega = (partial(kind, batch_size=8, instances=2) for kind in (qd.CMAEmitter, qd.GradientCMAEmitter))
_POOL = [_cma(ranking="direction", added_first=True), *[qd.IsoLineEmitter(batch_size=5)] * 2, _mega()]
EVERY_METHOD = {
    "lm-ma": _parts(ARCHIVES["annealed"], _cma(strategy="lm_ma", selection="filter")),
    "openai": _parts(_GRID, _cma(strategy="openai", restart=4)),
    "bandit": _parts(_GRID, *_POOL, scheduler=qd.BanditScheduler(num_active=2)),
    "novelty": _parts(_PROXIMITY, _cma(ranking="novelty"), _cma(ranking="competition", selection="filter")),
    "density": _parts(ARCHIVES["voronoi"], _cma(ranking=qd.DensityRanker(buffer_size=40))),
    "discount": _parts(ARCHIVES["cvt"], _cma(ranking="discount")),
    "own ranker": _parts(_GRID, _cma(ranking=Remembering())),
    "dns": _parts(
        partial(qd.DNSArchive, **_FREE, capacity=30), qd.IsoLineEmitter(batch_size=9, parents="isolated")
    ),
    "sliding": _parts(
        _SLIDING, qd.GaussianEmitter(batch_size=9, parents="better"), _cma(ranking="direction")
    ),
    "omg-mega": _parts(_GRID, qd.GradientEmitter(batch_size=9)),
    "og": _parts(
        _GRID,
        qd.GradientEmitter(batch_size=9, sigma=0.1, noise=0.2, measure_gradients=False, normalise=False),
    ),
    "cma-maega": _parts(ARCHIVES["annealed"], _mega(selection="filter"), _mega(optimizer="adam")),
}
"""Each gives the archive, the emitters and the scheduler of a search."""
