"""The choices of features that the "auto" form compares."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from qdfast._base.checks import Floats
from qdfast.meta.feature_map import FeatureMap

Selection = tuple[int, ...]
"""The feature of each measure."""

MOST_ENTRANTS = 120
"""In one race. These are all the pairs of 16 features."""
_MOST_MEASURES = 4


class Selections:
    """Without `dims`, a selection may have from two to four features."""

    def __init__(self, ranges: Floats, dims: Sequence[int] | None, hidden: int) -> None:
        self._ranges, self._hidden, self._count = ranges, hidden, len(ranges)
        self._is_size_free = dims is None
        self._size = min(2, self._count) if dims is None else len(dims)
        self._order_matters = dims is not None and len(set(dims)) > 1
        self.first: Selection = tuple(index % self._count for index in range(self._size))

    def map_of(self, selection: Selection) -> FeatureMap:
        genotype = (np.arange(self._count) == np.array(selection)[:, None]).ravel().astype(float)
        sizes = {"measure_dim": len(selection), "hidden": self._hidden}
        return FeatureMap("selection", genotype, ranges=self._ranges, **sizes)

    def opening(self, rng: np.random.Generator) -> list[Selection]:
        """All of the first one's size, or if they are too many, some that use the features evenly."""
        count, size = self._count, self._size
        if count < size:
            return [self.first]
        number = math.perm(count, size) if self._order_matters else math.comb(count, size)
        if number <= MOST_ENTRANTS:
            every = itertools.permutations if self._order_matters else itertools.combinations
            return sorted(every(range(count), size), key=max)  # a tight budget reaches the first features
        drawn = [self.first]
        while len(drawn) < MOST_ENTRANTS:
            drawn += map(tuple, rng.permutation(count)[count % size :].reshape(-1, size).tolist())
        return self._distinct(drawn)[:MOST_ENTRANTS]

    def neighbours(self, selection: Selection, rng: np.random.Generator) -> list[Selection]:
        """In random order: with a feature exchanged, and without `dims` also with fewer or more."""
        others = [each for each in rng.permutation(self._count).tolist() if each not in selection]
        others, places = others[:MOST_ENTRANTS], range(len(selection))
        near = [(*selection[:at], other, *selection[at + 1 :]) for other in others for at in places]
        if self._is_size_free:
            resized = [selection[:at] + selection[at + 1 :] for at in places]
            resized += [(*selection, other) for other in others]
            resized += [(*selection, *two) for two in zip(others[::2], others[1::2], strict=False)]
            near += [each for each in resized if 2 <= len(each) <= _MOST_MEASURES]
        return self._distinct([near[index] for index in rng.permutation(len(near))])

    def _distinct(self, selections: list[Selection]) -> list[Selection]:
        return list(
            dict.fromkeys(each if self._order_matters else tuple(sorted(each)) for each in selections)
        )
