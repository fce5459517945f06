"""Pure diversity."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks

MAX_ITEMS = _core.MAX_DIVERSITY_ITEMS
MAX_EXACT_ITEMS = _core.MAX_EXACT_DIVERSITY_ITEMS


def pure_diversity(
    items: ArrayLike,
    *,
    metric: Literal["minkowski", "hamming", "euclidean"] = "minkowski",
    p: float = 0.1,
    exact: bool = False,
) -> float:
    """How diverse a set is, by the linking procedure of Wang, Jin and Yao (2017).

    Args:
        items: At most 200,000, of any trailing shape. Images of only 0 and 255 count as bitmaps.
        metric: "hamming" is the share of entries that differ.
        p: The power of the Minkowski distance.
        exact: Take the maximum over all orders instead, for at most 20 items. The procedure gives less.
    """
    checks.choice("metric", metric, ("minkowski", "hamming", "euclidean"))
    power = checks.number("p", p, 0.01, 100)
    array = checks.numeric("items", items)
    if array.ndim == 0 or 0 in array.shape[1:]:
        raise ValueError(f"items must be a batch of non-empty items, got shape {array.shape}")
    count = checks.integer("the number of items", len(array), 0, MAX_EXACT_ITEMS if exact else MAX_ITEMS)
    dim = math.prod(array.shape[1:])
    checks.fits_memory("items", array.size)
    if array.dtype.kind == "b":
        rows = np.ascontiguousarray(array).view(np.uint8)
    elif (flags := checks.black_and_white(array, (0, 1, 255) if array.ndim > 2 else (0, 1))) is not None:
        rows = flags.view(np.uint8)
    else:
        return _core.pure_diversity(
            checks.finite("items", array, array.shape), dim, metric, power, bool(exact)
        )
    return _core.pure_diversity(rows.reshape(count, dim), dim, metric, power, bool(exact))
