"""The solutions that a search may try."""

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Floats


class Space:
    """What an emitter is told about the solutions of its search.

    `bounds` has a (low, high) row for each of the `dim` genes, with infinity for an open side. `is_boxed`
    says that no side is open. `x0` is the solution to start around, or None.
    """

    def __init__(self, dim: int, bounds: ArrayLike | None = None, x0: ArrayLike | None = None) -> None:
        pairs = np.tile([-np.inf, np.inf], (dim, 1)) if bounds is None else bounds
        self.dim, self.bounds = dim, checks.intervals("bounds", pairs, dim, open_ended=True)
        self.is_boxed = bool(np.isfinite(self.bounds).all())
        self._is_bounded, (self._low, self._high) = np.isfinite(self.bounds).any(), self.bounds.T.copy()
        self.x0 = None if x0 is None else checks.within("x0", x0, self.bounds, single=True)

    def clip(self, solutions: Floats) -> Floats:
        """A copy in which each gene outside its bounds is moved onto them."""
        return np.asarray(np.minimum(np.maximum(solutions, self._low), self._high))

    def mirror(self, solutions: Floats) -> Floats:
        """Reflect each gene outside its bounds back into them, in place, as often as it takes."""
        if not self._is_bounded:
            return solutions
        rows, genes = np.nonzero((solutions < self._low) | (solutions > self._high))
        outside, low, high = solutions[rows, genes], self._low[genes], self._high[genes]
        wall = np.where(outside < low, low, high)
        beyond = np.abs(outside - wall) % (2 * (high - low))
        inward = np.minimum(beyond, 2 * (high - low) - beyond)
        solutions[rows, genes] = np.where(outside < low, wall + inward, wall - inward).clip(low, high)
        return solutions
