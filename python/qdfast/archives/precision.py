"""Archives that round their solutions, objectives or measures to a narrower type of real."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from qdfast._base.checks import Array, Floats
from qdfast.storage import State

_PARTS = "solution", "objective", "measures"


class Precision:
    """A store always holds float64. So values are rounded on their way in, and converted on their way out."""

    def __init__(
        self, dtype: DTypeLike | None = None, each: tuple[DTypeLike | None, ...] = (None,) * 3
    ) -> None:
        """One `dtype` for all, or one for `each` of the solutions, objectives and measures."""
        if dtype is not None and any(own is not None for own in each):
            raise TypeError("give dtype= for all, or solution_dtype=, objective_dtype= and measures_dtype=")
        given = {
            part: _real_type(f"{part}_dtype", own) if dtype is None else _real_type("dtype", dtype)
            for part, own in zip(_PARTS, each, strict=True)
        }
        self.narrow = {part: own for part, own in given.items() if own != np.float64}

    @property
    def settings(self) -> State:
        return {f"{part}_dtype": own.name for part, own in self.narrow.items()}

    def converted(self, part: str, values: Array) -> Array:
        """A threshold has the type of the objective. What is too large becomes infinite, and so a failure."""
        if (own := self.narrow.get("objective" if part == "threshold" else part)) is None:
            return values
        with np.errstate(over="ignore"):
            return values.astype(own)

    def rounded(self, part: str, values: Floats) -> Floats:
        return self.converted(part, values).astype(np.float64, copy=False)


def _real_type(name: str, given: DTypeLike | None) -> np.dtype[Any]:
    try:
        found = np.dtype(given)
    except TypeError, ValueError:
        found = np.dtype(object)
    if found not in (np.float16, np.float32, np.float64):
        raise TypeError(
            f"{name} must be float64, float32 or float16, got {given!r}. A search takes whole numbers as "
            "qd.Integer in its bounds, and any objects with mutate="
        )
    return found
