"""Benchmark problems. Each is an `evaluate` function that a search can also run inside Rust."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive
from qdfast.archives.measures import MAX_DIM

__all__ = ["Rastrigin", "Sphere"]


class NativeProblem:
    """A problem that the core evaluates."""

    ranges: list[tuple[float, float]]
    """The range of each measure."""

    def __init__(self, name: str, dim: int, *arguments: object) -> None:
        self._native, self._arguments = _core.Problem(name, dim), arguments
        self.solution_dim, self.measure_dim = self._native.sizes()

    def __call__(self, solutions: ArrayLike) -> tuple[Floats, Floats]:
        genes = checks.floats("solutions", solutions, (None, self.solution_dim))
        objective, measures = np.empty(len(genes)), np.empty((len(genes), self.measure_dim))
        self._native.evaluate(genes, objective, measures)
        return objective, measures

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def core_for(self, archive: Archive) -> _core.Problem | None:
        """The core's form of this problem, if its results fit the archive and no subclass changes them."""
        fits = self._native.sizes() == (archive.solution_dim, archive.measure_dim)
        is_unchanged = type(self).__call__ is NativeProblem.__call__
        return (
            self._native if fits and is_unchanged and archive.is_plain and not archive.extras.fields else None
        )


class _Projection(NativeProblem):
    def __init__(self, name: str, solution_dim: int) -> None:
        dim = checks.integer("solution_dim", solution_dim, 2, MAX_DIM)
        super().__init__(name, dim, dim)
        self.ranges = [(-2.56 * dim, 2.56 * dim)] * 2


class Sphere(_Projection):
    """The sphere with linear-projection measures (Fontaine et al. 2020), as in pyribs' benchmarks.

    The genes are unbounded; start at the origin. The objective is 100 at its best. The two measures are
    the sums of each half of the genes, within `ranges`.
    """

    def __init__(self, solution_dim: int) -> None:
        super().__init__("sphere", solution_dim)


class Rastrigin(_Projection):
    """`Sphere` with Rastrigin's function, which has many local optima."""

    def __init__(self, solution_dim: int) -> None:
        super().__init__("rastrigin", solution_dim)
