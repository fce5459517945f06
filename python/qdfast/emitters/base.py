"""The two sorts of emitter: those written in Python, and the settings of built-in ones."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.storage import State

MAX_BATCH = 10_000_000

Sigma = float | list[float] | None


class Emitter(ABC):
    """Subclass this to write an emitter. Only `ask` is required."""

    needs_elites: ClassVar[bool] = True
    """If set, the emitter is not asked while the archive is empty."""

    @abstractmethod
    def ask(self, archive: Archive, rng: np.random.Generator) -> ArrayLike:
        """A batch of solutions, which the search clips to its bounds. Draw from `rng` to be repeatable."""

    def tell(self, solution: Floats, objective: Floats, measures: Floats, added: dict[str, Array]) -> None:  # noqa: B027
        """Learn how that batch did. `added` holds each row's "status" and "value"."""

    def get_state(self) -> dict[str, Array]:
        """What a checkpoint must keep, as arrays."""
        return {}

    def set_state(self, state: dict[str, Array]) -> None:  # noqa: B027
        """Take back what `get_state` gave."""


class BuiltIn(ABC):
    """Holds settings only, so one object can serve any number of searches."""

    kind: ClassVar[str]
    """Names the class in files, so it never changes."""

    def __init__(self, batch_size: int) -> None:
        self.batch_size = checks.integer("batch_size", batch_size, 1, MAX_BATCH)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
        )

    @property
    def rows(self) -> int:
        """The solutions that it gives in a generation."""
        return self.batch_size

    @property
    def settings(self) -> State:
        return {"kind": self.kind, **vars(self)}

    @abstractmethod
    def bind(self, archive: Archive, bounds: Floats, x0: Floats | None) -> _core.Variation | Emitter:
        """The working emitter for one search."""

    def snap(self, solutions: Floats, bounds: Floats) -> Floats:
        """Move a uniform starting sample onto the solutions that this emitter can reach."""
        return solutions


def check_sigma(name: str, value: ArrayLike | None) -> Sigma:
    if value is None:
        return None
    array = checks.numeric(name, value)
    array = checks.finite(name, array, (None,) if array.ndim else ())
    if not (array > 0).all():
        raise ValueError(f"{name} must be above 0, got {array.min()}")
    sigma: Sigma = array.tolist()
    return sigma


def per_gene(name: str, sigma: Sigma, bounds: Floats, default_share: float) -> Floats:
    """One sigma a gene. Without a given one, a share of each gene's range."""
    if sigma is not None:
        return checks.floats(
            name, [sigma] * len(bounds) if isinstance(sigma, float) else sigma, (len(bounds),)
        )
    if not np.isfinite(bounds).all():
        raise ValueError(f"{name} must be given, since there are no finite bounds to take it from")
    return default_share * (bounds[:, 1] - bounds[:, 0])
