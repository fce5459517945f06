"""Small problems and emitters, importable by worker processes."""

import os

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
