"""Keeps an evolution strategy trying other integers: CMA-ES with margin (Hamano et al. 2022).

Left alone, a strategy soon samples so narrowly that every sample rounds to the same integer, and it never
learns of a better one.
"""

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.emitters.strategies import Strategy
from qdfast.space import Variables


class Margin:
    def __init__(self, variables: Variables, free: Array, unit: Floats, shape: tuple[int, int]) -> None:
        """The strategy has the `free` genes, each in its `unit`. `shape` is (instances, samples)."""
        self._places = np.flatnonzero(variables.is_discrete[free])
        genes = free[self._places]
        self._unit, (self._low, self._high) = unit[self._places], variables.ends[genes].T
        self._is_log = np.array([variables.variables[gene].log for gene in genes], bool)
        self._least_chance = 1 / (len(free) * shape[1])
        self.stretch = np.ones((shape[0], len(genes)))
        """How much wider than the strategy's own the samples of each such gene lie."""

    def widen(self, samples: Floats, mean: Floats) -> None:
        centre = mean[:, None, self._places]
        samples[..., self._places] = centre + self.stretch[:, None] * (samples[..., self._places] - centre)

    def correct(self, strategy: Strategy, earlier_mean: Floats) -> None:
        """After an update, give a sample the least chance of rounding to another integer than the mean."""
        # Unlike in the paper, the mean's step is stretched as its samples were, so that it follows them.
        before = earlier_mean[:, self._places]
        mean = (before + self.stretch * (strategy.mean[:, self._places] - before)) * self._unit
        own = np.maximum(strategy.deviations()[:, self._places] * self._unit, 1e-100)
        value = np.where(self._is_log, 10 ** mean.clip(-1, 12), mean).round().clip(self._low, self._high)
        lower, upper = (np.log10(edge, out=edge, where=self._is_log) for edge in (value - 0.5, value + 0.5))
        ends = np.select([value == self._low, value == self._high], [-1, 1])
        mean, deviation = with_margin(mean, own * self.stretch, (lower, upper), ends, self._least_chance)
        strategy.mean[:, self._places], self.stretch = mean / self._unit, deviation / own


def with_margin(
    mean: Floats, deviation: Floats, edges: tuple[Floats, Floats], ends: Array, least: float
) -> tuple[Floats, Floats]:
    """The new means and deviations. `ends` is -1 or 1 where the lower or the upper edge leads nowhere."""
    from scipy.special import ndtr, ndtri

    lower, upper = edges
    edge = np.where(ends < 0, upper, lower)
    near_edge = edge + ends * np.minimum(np.abs(mean - edge), -ndtri(least) * deviation)

    tails = ndtr(np.array([lower - mean, mean - upper]) / deviation)
    middle, raised = 1 - tails.sum(axis=0), np.maximum(tails, least / 2)
    total = middle + raised.sum(axis=0)
    # What the tails have gained is taken from all three parts, by how far each is above its least.
    raised += (1 - total) * (raised - least / 2) / (total - 3 * least / 2)
    below, above = -ndtri(raised.clip(1e-10, 0.5 - 1e-10))
    between = (lower * above + upper * below) / (below + above)
    return np.where(ends, near_edge, between), np.where(ends, deviation, (upper - lower) / (below + above))
