"""The connected parts of bitmaps, and their holes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qdfast import _core


class Topology(NamedTuple):
    """One entry for each bitmap."""

    parts: NDArray[np.uint32]
    holes: NDArray[np.uint32]
    smallest: NDArray[np.uint32]
    """The pixels in its smallest part or hole."""


def topology(bitmaps: NDArray[np.bool_]) -> Topology:
    """Pixels that touch at a corner belong to one part."""
    counts = np.empty((len(bitmaps), 3), np.uint32)
    _core.topology(np.ascontiguousarray(bitmaps).view(np.uint8), bitmaps.shape[1], bitmaps.shape[2], counts)
    return Topology(*counts.T)


def keep_solid(bitmaps: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The largest part of each bitmap, with its holes filled."""
    solid = bitmaps.copy()
    _core.keep_solid(solid.view(np.uint8), *solid.shape[1:])
    return solid
