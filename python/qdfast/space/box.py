"""The solutions that a search may try."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.space.forms import Variables
from qdfast.space.variables import Variable, is_described

Limits = ArrayLike | Sequence[Variable | Sequence[float | None] | None] | Mapping[str, Any]
"""`bounds` or `ranges`: a pair or a variable for each gene or measure, in a list or by name."""


class Space:
    """What an emitter is told about the solutions of its search.

    `bounds` has a (low, high) row for each of the `dim` genes, with infinity for an open side. `is_boxed`
    says that no side is open. A gene whose low equals its high is fixed.
    `x0` is the solution to start around, or None.

    Named variables are genes in the order of `names`, which is alphabetical. A variable on a log scale is
    its logarithm to base ten, and a choice is the number of its option.
    """

    def __init__(
        self, dim: int, bounds: Limits | None = None, x0: ArrayLike | Mapping[str, Any] | None = None
    ) -> None:
        self.variables = Variables(bounds) if is_described(bounds) else None
        self.names = self.variables.gene_names if self.variables else []
        if self.variables and len(self.variables.bounds) != dim:
            raise ValueError(f"bounds has {len(self.variables.bounds)} variables, but solution_dim is {dim}")
        pairs = np.tile([-np.inf, np.inf], (dim, 1)) if bounds is None else bounds
        self.dim, self.bounds = (
            dim,
            checks.bounds(self.variables.bounds if self.variables else pairs, dim, open_ended=True),
        )
        self.is_boxed = bool(np.isfinite(self.bounds).all())
        self._low, self._high = self.bounds.T.copy()
        self.x0 = None if x0 is None else self._row("x0", x0)

    def clip(self, solutions: Floats) -> Floats:
        """A copy in which each gene is within its bounds, and each integer and choice is a whole number."""
        clipped = np.asarray(np.minimum(np.maximum(solutions, self._low), self._high))
        return self.variables.snap(clipped) if self.variables else clipped

    def rounded(self, solutions: Floats, narrow_type: np.dtype[Any]) -> Floats:
        """To the nearest values of a narrower type of real, or the next ones if those are out of bounds."""
        with np.errstate(over="ignore"):
            near = solutions.astype(narrow_type)
            np.nextafter(near, -np.inf, out=near, where=near > self._high)
            np.nextafter(near, np.inf, out=near, where=near < self._low)
        return near.astype(np.float64)

    def rows(self, what: str, solutions: Any) -> Floats:
        """The genes of one or more valid solutions, given as the user's function would get them."""
        return checks.within(
            what, self.variables.rows(what, solutions) if self.variables else solutions, self.bounds
        )

    def _row(self, what: str, solution: Any) -> Floats:
        if self.variables:
            return np.asarray(self.rows(what, [solution])[0])
        return checks.within(what, solution, self.bounds, single=True)
