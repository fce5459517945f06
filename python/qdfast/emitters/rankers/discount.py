"""Discount Model Search (Tjanaka et al. 2026)."""

from collections.abc import Sequence

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, CellArchive
from qdfast.emitters.models.outlook import poor_and_spread
from qdfast.emitters.models.perceptron import Perceptron
from qdfast.emitters.rankers.base import (
    LearningRanker,
    Scores,
    places,
    refuse_several_objectives,
)
from qdfast.emitters.results import Results

_FIRST_POINTS = 1000
_SPREADS_BELOW = 2
"""Nearer, the search shuns new cells whose objectives are worse. Farther, it is slow to turn to quality."""
_FAR = 1e6
"""In widths of the objective's range. Outliers are drawn in to it, so that they fit a float32."""


class DiscountRanker(LearningRanker):
    """CMA-MAE's ranking, with a neural network of the measures in place of a threshold for each cell.

    A sample's score is its objective less that "discount", which rises wherever samples beat it. The network
    also tells samples in one cell apart, so it suits many measures, whose cells are large.

    Args:
        learning_rate: How far the discount moves towards the objectives that beat it.
        objective_range: The (low, high) that useful objectives lie between. Discounts start at the worse end.
            By default it follows the elites.
        empty_points: So many empty cells are held at that end in each generation.
    """

    kind = "discount"
    fixed = ("learning_rate", "objective_range", "empty_points")

    def __init__(
        self,
        *,
        learning_rate: float = 0.1,
        objective_range: Sequence[float] | None = None,
        empty_points: int = 100,
    ) -> None:
        self.learning_rate = checks.number("learning_rate", learning_rate, 0, 1)
        ends = (
            None
            if objective_range is None
            else checks.finite("objective_range", objective_range, (2,)).tolist()
        )
        if ends and not 0 < ends[1] - ends[0] < np.inf:
            raise ValueError(f"objective_range must be a (low, high) with low < high, got {objective_range}")
        self.objective_range = ends
        self.empty_points = checks.integer("empty_points", empty_points, 1, 1_000_000)

    def setup(self, archive: Archive, instances: int) -> None:
        refuse_several_objectives('ranking="discount"', archive)
        if not isinstance(cells := archive.like_real, CellArchive) or cells.noisy:
            raise TypeError('ranking="discount" needs a grid or CVT archive, without noisy=True')
        self._archive, self._network = cells, Perceptron(archive.measure_dim)

    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        merits = self._merits(objective)
        return merits - self._network.predict(self._inputs(measures)).reshape(merits.shape)

    def observe(self, results: Results, rng: np.random.Generator) -> None:
        if not self._network.weights.steps:
            self._network.start(rng)
            if len(centres := self._empty_centres(_FIRST_POINTS, rng)):
                self._network.train(centres, np.zeros(len(centres)), rng)
        inputs, centres = self._inputs(results.measures), self._empty_centres(self.empty_points, rng)
        discounts = self._network.predict(inputs)
        targets = discounts + self.learning_rate * (self._merits(results.objective) - discounts).clip(0)
        self._network.train(np.vstack([inputs, centres]), np.append(targets, np.zeros(len(centres))), rng)

    def get_state(self) -> dict[str, Array]:
        return self._network.weights.get_state()

    def set_state(self, state: dict[str, Array]) -> None:
        self._network.weights.set_state(state)

    def _merits(self, objective: Floats) -> Floats:
        """The objectives, on a scale from 0 at the worse end of their range to 1 at the better."""
        archive = self._archive
        if self.objective_range:
            worst, best = np.sort(archive.objective_form.signs[0] * np.array(self.objective_range))
        elif archive.empty:
            worst, best = 0, 1
        else:
            poor, spread = poor_and_spread(archive.store.fields(["objective"], None)["objective"][:, None])
            worst, best = poor[0] - _SPREADS_BELOW * spread[0], poor[0] + spread[0]
        with np.errstate(all="ignore"):
            merits = (objective - worst) / (best - worst if best > worst else 1)
        return np.asarray(np.nan_to_num(merits).clip(-_FAR, _FAR))

    def _inputs(self, measures: Floats) -> Floats:
        """From -1 to 1 within the ranges. The entries of a direction get about that size too."""
        archive = self._archive
        rows = places(archive, measures).reshape(-1, archive.measure_dim)
        return np.asarray(
            rows * np.sqrt(rows.shape[1]) if archive.measure_form.is_cosine else 2 * rows.clip(-1, 2) - 1
        )

    def _empty_centres(self, count: int, rng: np.random.Generator) -> Floats:
        archive = self._archive
        filled = archive.store.fields(["index"], None)["index"]
        if archive.cells > 8 * (len(filled) + count):  # most are empty, and may be too many to list
            drawn = rng.integers(archive.cells, size=2 * count)
            empty = drawn[~np.isin(drawn, filled)]
        else:
            empty = np.flatnonzero(np.bincount(filled, minlength=archive.cells) == 0)
            empty = rng.choice(empty, min(count, len(empty)), replace=False)
        return self._inputs(archive.centres(empty[:count]))
