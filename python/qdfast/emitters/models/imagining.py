"""MAP-Elites on a model's predictions, as in SPHEN (Hagg et al. 2020)."""

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.archives.store import best_of_each
from qdfast.emitters.models.base import Layout
from qdfast.emitters.models.features import Features
from qdfast.emitters.models.mutants import mutants
from qdfast.emitters.models.outlook import Outlook
from qdfast.emitters.models.process import Processes
from qdfast.emitters.models.steering import steered

_REACH, _CLIMB = (0.05, 2.5), (0.01, 0.5)
_BELOW_ANY_GAIN = -1e3


class ImaginedMap:
    """It keeps the solution that the model thinks best for each cell, in the `capacity` most promising."""

    def __init__(
        self, model: Processes, layout: Layout, features: Features, outlook: Outlook, capacity: int
    ) -> None:
        self.model, self.layout, self.features, self.outlook = model, layout, features, outlook
        self._capacity = capacity
        self.solutions: Floats = np.empty((0, features.space.dim))
        self._cells: Array = np.empty(0, np.int64)
        self._merits: Floats = np.empty(0)

    def rate(self, solutions: Floats) -> tuple[Array, Floats]:
        """The cell of each, and what it would gain there. Those that break a limit come last."""
        means = self.model.predict(self.features.encode(solutions))
        cells = self.outlook.cells(means[:, self.layout.measures])
        gains = means[:, self.layout.objectives] @ self.outlook.weights - self.outlook.to_beat(cells)
        excess = means[:, self.layout.limits].clip(0).sum(axis=1)
        return cells, np.where(excess > 0, _BELOW_ANY_GAIN * (1 + excess), gains)

    def offer(self, solutions: Floats) -> None:
        cells, merits = map(
            np.concatenate, zip((self._cells, self._merits), self.rate(solutions), strict=True)
        )
        # Until a solution is feasible, little is known of the cells.
        kept = np.arange(len(cells)) if self.outlook.archive.empty else best_of_each(cells, merits)
        kept = kept[np.argsort(-merits[kept], kind="stable")[: self._capacity]]
        self.solutions = np.vstack([self.solutions, solutions])[kept]
        self._cells, self._merits = cells[kept], merits[kept]

    def evolve(self, count: int, rng: np.random.Generator) -> None:
        """A generation of so many mutants, and of some solutions that follow the model's slopes."""
        parents, mates = rng.choice(self.solutions, (2, count))
        children = mutants(self.features, parents, mates, rng)
        starts = np.vstack([parents[: count // 4], children[: count // 8]])
        guided = steered(self.model, self.layout, self.features, self.outlook, starts, _REACH, _CLIMB, rng)
        self.offer(np.vstack([children, guided]))
