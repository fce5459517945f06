"""Solutions as a model sees them."""

import numpy as np

from qdfast._base.checks import Floats
from qdfast.space import Choice, Space

_MOST_OPTIONS = 64
"""Further options of a choice share the columns of these."""


class Features:
    """First each number that can vary, from -1/2 to 1/2 across its `width`. Then a column for each option."""

    def __init__(self, space: Space, width: Floats) -> None:
        variables = space.variables.variables if space.variables else []
        options = {gene: len(each.texts) for gene, each in enumerate(variables) if isinstance(each, Choice)}
        is_number = space.bounds[:, 0] < space.bounds[:, 1]
        is_number[list(options)] = False
        self.space, self.width, self.numbers = space, width, np.flatnonzero(is_number)
        self.choices = list(options)
        self._columns = np.minimum(np.array(list(options.values()), int), _MOST_OPTIONS)
        self.dim = max(len(self.numbers) + int(self._columns.sum()), 1)

        low, high = space.bounds[self.numbers].T
        start = np.zeros(len(low)) if space.x0 is None else space.x0[self.numbers]
        is_boxed = np.isfinite(low) & np.isfinite(high)
        self._origin = np.add(low / 2, high / 2, out=start.clip(low, high), where=is_boxed)
        self._unit = width[self.numbers]
        self.low, self.high = (low - self._origin) / self._unit, (high - self._origin) / self._unit
        """The bounds of the numbers."""

    def encode(self, solutions: Floats) -> Floats:
        count = len(self.numbers)
        inputs = (solutions if count == self.space.dim else solutions.take(self.numbers, 1)) - self._origin
        inputs /= self._unit
        if count < self.dim:
            inputs = np.hstack([inputs, np.zeros((len(inputs), self.dim - count))])
        if self.choices:
            firsts = count + self._columns.cumsum() - self._columns
            places = firsts + solutions[:, self.choices].round().astype(int) % self._columns
            np.put_along_axis(inputs, places, 0.5, axis=1)
        return np.asarray(inputs)

    def with_numbers(self, solutions: Floats, inputs: Floats) -> Floats:
        """Valid solutions that have the choices of `solutions` and the numbers of `inputs`."""
        changed = solutions.copy()
        changed[:, self.numbers] = self._origin + self._unit * inputs[:, : len(self.numbers)]
        return self.space.clip(np.where(np.isfinite(changed), changed, solutions))
