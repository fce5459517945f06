"""A network's weights, with what Adam keeps to train them."""

from itertools import pairwise

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast.emitters.adam import adam_step


class Weights:
    """All layers lie in one float32 array, so that a step is one pass over it."""

    def __init__(self, shapes: list[tuple[int, int]]) -> None:
        self._shapes = shapes
        self._ends = np.cumsum([0, *(rows * columns for rows, columns in shapes)]).tolist()
        self.values, self.gradient = np.zeros((2, self._ends[-1]), np.float32)
        self.moments, self.steps = np.zeros((2, self._ends[-1]), np.float32), 0

    def layers(self, flat: Array) -> list[Array]:
        """A view of each layer's part of the `values` or the `gradient`."""
        spans = zip(pairwise(self._ends), self._shapes, strict=True)
        return [flat[start:stop].reshape(shape) for (start, stop), shape in spans]

    def descend(self, rate: float, **adam_settings: float) -> None:
        self.steps += 1
        self.values -= adam_step(self.moments, self.gradient, self.steps, rate, **adam_settings)

    def get_state(self) -> dict[str, Array]:
        return {"weights": np.vstack([self.values, self.moments]), "steps": np.array(self.steps)}

    def set_state(self, state: dict[str, Array]) -> None:
        saved = checks.finite("weights", state["weights"], (3, len(self.values)))
        self.values[:], self.moments[:] = saved[0], saved[1:]
        self.steps = checks.integer("steps", state["steps"].item(), 0)
