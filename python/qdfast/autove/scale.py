"""The scale on which arrays are learned and compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.storage import State

_MOST_QUANTITIES = 32
"""So many columns may each have their own unit. More are samples of one quantity, as in a spectrum."""
_FARTHEST = 1e6


@dataclass(frozen=True)
class Scale:
    """Gives the training arrays a mean of 0 and a spread of 1, so that their units do not matter."""

    mean: Floats
    spread: Floats
    """One for each column."""
    limits: Floats
    """The lowest and the highest value of each column."""

    @classmethod
    def of(cls, arrays: Array, *, is_image: bool = False) -> Self:
        columns = arrays.shape[-1]
        has_units = (
            arrays.ndim <= 3 and columns <= _MOST_QUANTITIES and arrays.dtype.kind != "b" and not is_image
        )
        pooled = tuple(range(arrays.ndim - has_units))
        largest = np.abs(arrays).max(pooled) + np.finfo(float).tiny
        shrunk = arrays / largest  # so that no square overflows
        spread = np.sqrt(np.square(shrunk - shrunk.mean(axis=0)).mean(pooled))
        # A column that varies only by rounding must not be blown up.
        spread = np.full(columns, np.where(spread > 1e-12, spread * largest, largest + 1))
        limits = [np.full(columns, extreme(arrays, pooled), float) for extreme in (np.min, np.max)]
        return cls(shrunk.mean(axis=0) * largest, spread, np.array(limits))

    @classmethod
    def from_state(cls, state: State, shape: tuple[int, ...]) -> Self:
        shapes = {"mean": shape, "spread": shape[-1:], "limits": (2, shape[-1])}
        return cls(**{name: checks.finite(name, state[name], each).copy() for name, each in shapes.items()})

    def apply(self, arrays: Array) -> NDArray[np.float32]:
        return ((arrays - self.mean) / self.spread).clip(-_FARTHEST, _FARTHEST).astype(np.float32)

    def undo(self, scaled: NDArray[np.float32]) -> Floats:
        """Values stay within the limits, so that a spectrum, say, stays positive."""
        return np.asarray((scaled * self.spread + self.mean).clip(*self.limits))
