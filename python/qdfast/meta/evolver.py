"""CMA-ES over the weights of a feature map."""

import math

import numpy as np

from qdfast import _core
from qdfast._base.checks import Floats
from qdfast.emitters.strategies import CMA, MOST_FULL_GENES
from qdfast.meta.feature_map import FeatureMap
from qdfast.storage import State

_HALF_RANGE = 1.5
"""A point is in units of a third of the genes' range, about its middle."""


class MapEvolver:
    def __init__(self, middle: FeatureMap, population: int, *, has_control_gene: bool) -> None:
        self.start_map, self._population, self._weights = middle, population, len(middle.genotype)
        genes = self._weights + has_control_gene
        self._cma = CMA(1, genes, population, diagonal=genes > 2 * MOST_FULL_GENES)
        self.best: tuple[float, Floats] | None = None
        """The highest score so far, and its point."""

    @property
    def result_map(self) -> FeatureMap:
        return self.map_at(self._cma.mean[0])

    @property
    def best_map(self) -> FeatureMap:
        return self.map_at(self.best[1]) if self.best else self.result_map

    def forget_scores(self) -> None:
        self.best = None

    def map_at(self, point: Floats) -> FeatureMap:
        low, high = self.start_map.gene_range
        return self.start_map.with_genotype(_genes_at(point[: self._weights], low, high))

    def control_gene_at(self, point: Floats) -> float:
        return float(_genes_at(point[-1:], 0, 1)[0])

    def sample(self, key: int) -> Floats:
        noise = np.empty((1, self._population, self._cma.dim))
        _core.fill_normal(key, noise)
        return np.asarray(self._cma.sample(noise).clip(-_HALF_RANGE, _HALF_RANGE)[0])

    def update(self, points: Floats, scores: Floats) -> None:
        order = np.argsort(-scores, kind="stable")  # NaN sorts last
        self._cma.update(self._cma.noise_of(points[None]), order[None])
        self._cma.restart(stalled := self._cma.stalled(), self._cma.mean[stalled])
        if scores[order[0]] > (self.best[0] if self.best else -math.inf):
            self.best = float(scores[order[0]]), points[order[0]]

    def get_state(self) -> State:
        return {"cma": self._cma.get_state(), "best": self.best}

    def set_state(self, state: State) -> None:
        self._cma.set_state(state["cma"])
        self.best = state["best"] and (float(state["best"][0]), state["best"][1])


def _genes_at(point: Floats, low: float, high: float) -> Floats:
    return np.asarray(((low + high) / 2 + point * (high - low) / 3).clip(low, high))
