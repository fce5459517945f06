"""Chooses a repertoire that reaches many targets under many conditions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast import _core
from qdfast._base import checks


def select_cover(
    targets: ArrayLike, objective: ArrayLike, *, size: int, weight: float = 0.0, decay: float = 0.4
) -> NDArray[np.int64]:
    """Greedily pick up to `size` rows of a pool, and return their numbers in the order picked.

    A row's gain is weight x objective plus the worth of the (condition, target) pairs that it reaches.
    A pair is worth 1 at first, and `decay` times as much each time it is reached again.

    Args:
        targets: Shape (n, conditions): the number of the target that each solution reaches under each
            condition, or -1 for none.
        objective: Shape (n,). Rows where it is not finite are never picked.
    """
    reached = checks.shaped("targets", checks.numeric("targets", targets), (None, None))
    if reached.dtype.kind == "b" or (reached.dtype.kind == "f" and (reached != reached.round()).any()):
        raise TypeError("targets must be whole numbers, with -1 for no target")
    checks.integer("the highest of the targets", int(reached.max(initial=0).clip(max=2**62)), 0, 2**31 - 1)
    checks.integer("the lowest of the targets", int(reached.min(initial=0).clip(min=-(2**62))), -1)
    scores = checks.floats("objective", objective, (len(reached),))
    with np.errstate(invalid="ignore", over="ignore"):
        bonus = checks.number("weight", weight, 0) * scores
    size, decay = checks.integer("size", size), checks.number("decay", decay, 0, 1)
    return _core.select_cover(np.ascontiguousarray(reached, np.int32), reached.shape[1], bonus, size, decay)
