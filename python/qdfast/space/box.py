"""The solutions that a search may try."""

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Floats


class Space:
    """What an emitter is told about the solutions of its search.

    `bounds` has a (low, high) row for each of the `dim` genes, with infinity for an open side. `is_boxed`
    says that no side is open. A gene whose low equals its high is fixed.
    `x0` is the solution to start around, or None.
    """

    def __init__(self, dim: int, bounds: ArrayLike | None = None, x0: ArrayLike | None = None) -> None:
        pairs = np.tile([-np.inf, np.inf], (dim, 1)) if bounds is None else bounds
        self.dim, self.bounds = dim, checks.bounds(pairs, dim, open_ended=True)
        self.is_boxed = bool(np.isfinite(self.bounds).all())
        self._low, self._high = self.bounds.T.copy()
        self.x0 = None if x0 is None else checks.within("x0", x0, self.bounds, single=True)

    def clip(self, solutions: Floats) -> Floats:
        """A copy in which each gene outside its bounds is moved onto them."""
        return np.asarray(np.minimum(np.maximum(solutions, self._low), self._high))
