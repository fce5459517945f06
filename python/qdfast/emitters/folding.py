"""Maps an evolution strategy's unbounded samples to solutions within the bounds."""

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.space import Space


class Folding:
    """A strategy works on the genes that are not fixed, in units of their sigmas.

    A sample past a bound is mirrored back. A plain mirror would put a kink where the optimum often lies, and
    slow the strategy down. So within a margin of each bound the map bends into a parabola whose vertex is on
    the bound, as in pycma's bound transformation. Integers and choices are left to be rounded instead.
    """

    def __init__(self, space: Space, sigma: Floats) -> None:
        self._bounds, self.free = space.bounds, np.flatnonzero(space.bounds[:, 0] < space.bounds[:, 1])
        self.dim, self.unit = len(self.free), sigma[self.free]
        self._low, self._high = space.bounds[self.free].T.copy()
        self._is_bounded = bool(np.isfinite(space.bounds[self.free]).any())
        self.widths = (self._high - self._low) / self.unit
        self.margin = self.unit * np.minimum(1 / 2, self.widths / 20)
        if space.variables:
            is_discrete = space.variables.is_discrete[self.free]
            self._low[is_discrete], self._high[is_discrete] = -np.inf, np.inf

    def solutions(self, samples: Floats) -> Floats:
        """It overwrites the samples."""
        samples *= self.unit
        if self._is_bounded:
            places, values, low, high, margin = self._near_bounds(samples)
            is_low, period = values < low + margin, 2 * (high - low + 2 * margin)
            # From the mirror on its own side, then from the nearer of the two.
            depth = np.abs(values - np.where(is_low, low - margin, high + margin)) % period
            depth = np.minimum(depth, period - depth)
            has_crossed, depth = depth > period / 4, np.minimum(depth, period / 2 - depth)
            inside = np.divide(depth * (depth / 4), margin, out=depth - margin, where=depth < 2 * margin)
            samples.put(places, np.where(is_low != has_crossed, low + inside, high - inside))
        if self.dim == len(self._bounds):
            return samples
        solutions = np.tile(self._bounds[:, 0], (len(samples), 1))
        solutions[:, self.free] = samples
        return solutions

    def samples(self, solutions: Floats) -> Floats:
        """The inverse of `solutions`, for those within the bounds."""
        values = solutions[:, self.free].clip(self._low, self._high)
        places, near, low, high, margin = self._near_bounds(values)
        beyond = margin * (1 - 2 * np.sqrt(np.minimum(near - low, high - near) / margin))
        values.put(places, np.where(near < low + margin, low - beyond, high + beyond))
        return np.asarray(values / self.unit)

    def _near_bounds(self, values: Floats) -> tuple[Array, ...]:
        """The flat places of the values in a margin or beyond it, then those values, bounds and margins."""
        places = np.flatnonzero((values < self._low + self.margin) | (values > self._high - self.margin))
        genes = places % self.dim
        return places, values.take(places), self._low[genes], self._high[genes], self.margin[genes]
